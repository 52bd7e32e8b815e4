"""The everyday types of Python's library and of NumPy, and data frames, in tuples and state."""

from collections import Counter, defaultdict, deque
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from boltkit import Bolt
from boltkit.data.column import Column
from boltkit.data.keys import key_encoder
from boltkit.data.typed_json import tagged, untagged
from boltkit.data.values import decode, encode
from boltkit.errors import UnsupportedValue
from boltkit.jsonlines import json_line
from boltkit.testing import Harness

SHOWN = [
    (Counter("aab"), '{"a":2,"b":1}'),
    (defaultdict(list, {1: [2]}), '{"1":[2]}'),
    (defaultdict(Counter, a=Counter("x")), '{"a":{"x":1}}'),
    (deque([1, (2,)], maxlen=2), "[1,[2]]"),
    (time(1, 2, 3, 4), '"01:02:03.000004"'),
    (time(1, 30, fold=1, tzinfo=ZoneInfo("Europe/London")), '"01:30:00"'),
    (timedelta(days=-1, microseconds=500_000), "-86399.5"),
    (np.arange(6, dtype=">i2").reshape(2, 3).T, "[[0,3],[1,4],[2,5]]"),
    (np.array([0.5, np.nan], np.float32), "[0.5,null]"),
    (np.zeros((0, 2)), "[]"),
    (np.array(["é", "bc"]), '["é","bc"]'),
    (np.array(["2026-01-02"], "datetime64[D]"), '["2026-01-02"]'),
    (np.float32(0.25), "0.25"),
    (np.uint64(2**64 - 1), str(2**64 - 1)),
    (np.True_, "true"),
    (np.str_(""), '""'),
]


@pytest.mark.parametrize(("value", "shown"), SHOWN, ids=repr)
def test_it_comes_back_as_it_went_in_and_has_a_form_in_json(value, shown):
    assert repr(decode(encode([value]))) == repr(untagged(tagged([value]))) == repr([value])
    assert json_line([value]).decode() == f"[{shown}]\n"


@pytest.mark.parametrize(
    ("value", "cause"), [(defaultdict(lambda: 1), "its default is one of"), (np.array([{}]), r"tolist\(\)")]
)
def test_what_could_not_come_back_is_refused(value, cause):
    with pytest.raises(UnsupportedValue, match=cause):
        encode(value)


def test_a_key_is_that_of_the_plain_value():
    for value, plain in [(np.int8(1), 1), (np.float64(2), 2), (np.str_("a"), "a"), (np.array([1, 2]), (1, 2))]:
        assert key_encoder()(value) == key_encoder()(plain)


def test_changes_in_place_last_through_restarts_and_a_failure_undoes_its_own():
    class Learn(Bolt):
        outputs, queryable = ["total", "weights"], True

        def process(self, tup):
            state = self.state
            weights = state.setdefault("weights", np.zeros(2))
            state.setdefault("alias", weights)
            weights += tup.n
            state.setdefault("seen", Counter())[tup.n] += 1
            state.setdefault("last", deque(maxlen=2)).append(tup.n)
            state.setdefault("odd", defaultdict(list))[tup.n % 2].append(1 / tup.n)
            self.emit([state["alias"].sum(), weights])

    t = Harness(Learn, key=["key"], allow_errors=True)
    for numbers in ([1, 0, 2], [2]):
        t.send(*({"key": "a", "n": n} for n in numbers))
        t.restart()
    assert [(row["total"], list(row["weights"])) for row in t.output()] == [(2, [1, 1]), (6, [3, 3]), (10, [5, 5])]
    assert {type(row["total"]) for row in t.output()} == {float}
    state = t.query("a")
    assert (state["seen"], state["last"], state["odd"]) == ({1: 1, 2: 2}, deque([2, 2]), {1: [1], 0: [0.5, 0.5]})


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_a_batch_goes_through_a_data_frame(library):
    class Through(Bolt):
        outputs = ["n", "text", "at", "took"]

        def process_batch(self, tuples):
            frame = getattr(tuples, f"to_{library}")()
            self.emit_batch(frame)
            self.emit_batch([frame[name] for name in self.outputs])

    rows = [
        {"n": 1, "text": "a", "at": datetime(2026, 1, 2, 3, tzinfo=UTC), "took": timedelta(seconds=1.5)},
        {"n": 2, "text": None, "at": None, "took": None},
    ]
    t = Harness(Through)
    t.send(*rows)
    assert t.output() == rows * 2
    assert list(map(type, t.output()[0].values())) == [int, str, datetime, timedelta]


@pytest.mark.parametrize(
    ("library", "column"),
    [
        ("pandas", [2**60 + 1, None, 3]),
        ("pandas", [2**70 + 1, None]),
        ("polars", [2**60 + 1, None, 3]),
        ("polars", [1, "a", 2.5]),
        ("polars", ["a", {"b": 1}]),
    ],
)
def test_a_value_in_a_data_frame_is_not_changed_by_its_neighbours(library, column):
    class Through(Bolt):
        outputs = ["value"]

        def process_batch(self, tuples):
            self.emit_batch(getattr(tuples, f"to_{library}")())

    t = Harness(Through)
    t.send(*({"value": value} for value in column))
    assert repr([row["value"] for row in t.output()]) == repr(column)


@pytest.mark.parametrize("array", [np.array([5], "m8[ns]"), np.array([5], "M8[ns]"), np.array([[5]], "M8[ns]")])
def test_times_in_nanoseconds_are_not_sent_as_numbers(array):
    with pytest.raises(TypeError, match="as numbers"):
        Column.of_given(array)


def test_another_type_of_pandas_is_named():
    pandas = pytest.importorskip("pandas")
    with pytest.raises(UnsupportedValue, match="type Interval"):
        Column.of_given(pandas.cut(pandas.Series([1, 2]), 2))


def test_a_deep_nest_does_not_overflow_the_stack():
    value = deque()
    for _ in range(240):
        value = deque([value])
    value, depth = decode(encode(value)), 0
    while value:
        value, depth = value[0], depth + 1
    assert depth == 240
