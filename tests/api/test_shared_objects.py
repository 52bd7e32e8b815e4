"""An object under two names in state stays one object, or is an error, wherever the commits fall."""

import json
from collections import deque
from dataclasses import dataclass
from enum import Enum

import pytest

from boltkit import Bolt, WindowedBolt, register
from boltkit.data import values
from boltkit.data.sharing import linked
from boltkit.data.typed_json import tagged, untagged
from boltkit.testing import Harness


@register
@dataclass
class Visit:
    clicks: list


@register
class Shade(Enum):
    RED = 1


class Recent(deque):
    pass


register(Recent, encode=list, decode=Recent)

# How to hold the list, and how to find it again.
PLACES = {
    "list": (lambda clicks: [clicks], lambda held: held[0]),
    "tuple": (lambda clicks: (1, (clicks,)), lambda held: held[1][0]),
    "dict": (lambda clicks: {("a", 1): clicks}, lambda held: held["a", 1]),
    "dataclass": (Visit, lambda held: held.clicks),
    "own codec": (lambda clicks: Recent([clicks]), lambda held: held[0]),
}


def run(bolt, size, count=12, **settings):
    t = Harness(bolt, key=["k"], allow_errors=True, **settings)
    for start in range(0, count, size):
        t.send(*[{"k": n % 2, "n": n} for n in range(start, start + size)])
        t.restart()
    return [row["seen"] for row in t.output()], [letter["error"] for letter in t.dead_letters]


@pytest.mark.parametrize("size", [1, 3, 12])
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("settings", [{}, {"state_ttl": "1h"}, {"concurrency": 4}], ids=str)
def test_within_a_key_it_stays_one(place, size, settings):
    hold, find = PLACES[place]

    class Clicks(Bolt):
        outputs = ["seen"]

        def process(self, tup):
            if not self.state:
                self.state["current"] = clicks = []
                self.state["held"] = self.state["again"] = hold(clicks)
            self.state["current"].append(tup.n)
            self.emit([[len(find(self.state[name])) for name in ("held", "again")]])

    class Awaiting(Clicks):
        async def process(self, tup):
            Clicks.process(self, tup)

    expected = [[n // 2 + 1] * 2 for n in range(12)]
    assert run(Awaiting if "concurrency" in settings else Clicks, size, **settings) == (expected, [])


@pytest.mark.parametrize("place", PLACES)
def test_an_export_keeps_it_one(place):
    hold, find = PLACES[place]
    clicks = [1]
    held = hold(clicks)
    state = untagged(json.loads(json.dumps(tagged(linked({"current": clicks, "held": held, "again": held})))))
    state = values.decode(values.encode(linked(state)))
    assert state["current"] == [1]
    assert find(state["held"]) is state["current"]
    assert place == "tuple" or state["again"] is state["held"]


@pytest.mark.parametrize("size", [1, 3, 12])
def test_between_a_key_and_its_task_it_fails_that_tuple(size):
    class Both(Bolt):
        outputs = ["seen"]

        def process(self, tup):
            self.state["shade"] = self.task_state["shade"] = Shade.RED
            if tup.n == 4:
                self.state["list"] = self.task_state["list"] = []
            self.emit([tup.n])

    seen, (error,) = run(Both, size)
    assert seen == [n for n in range(12) if n != 4]
    assert "One list is kept in the state of two keys, or of a key and its task" in error


@pytest.mark.parametrize("size", [1, 12])
def test_a_constant_that_each_key_starts_from_is_no_error(size):
    start = ["a"]

    class Starts(Bolt):
        outputs = ["seen"]

        def process(self, tup):
            self.state["tags"] = [*self.state["tags"], tup.n] if self.state else start
            self.emit([len(self.state["tags"])])

    assert run(Starts, size) == ([n // 2 + 1 for n in range(12)], [])


def test_a_window_may_change_and_keep_the_values_that_it_is_handed():
    class Keeps(WindowedBolt):
        outputs = ["seen"]

        def process_window(self, window):
            self.state["last"] = window.tuples[0].items
            self.state["last"].append("seen")
            self.emit([self.state["last"]])

    t = Harness(Keeps, options={"window": {"hopping": "2m", "every": "1m"}})
    t.send({"items": [1]})
    t.finish()
    assert t.output() == [{"seen": [1, "seen"]}] * 2
