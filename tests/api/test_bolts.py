"""Tuples, emitting, options and hooks, as a bolt's author meets them."""

import json
import logging
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from urllib.parse import quote_plus

import pytest
from pydantic import BaseModel

from boltkit import Bolt, Duration, Reject, Retry, Spout
from boltkit.api.secrets import Secrets
from boltkit.errors import UsageError
from boltkit.testing import Harness, TaskHalted


def bolt(process, outputs=("out",), **members):
    return type("Subject", (Bolt,), {"outputs": outputs, "process": process, **members})


def outs(t, stream=None):
    return [row["out"] for row in t.output(stream)]


def test_any_name_can_be_a_field():
    def process(self, tup):
        first, *_ = tup
        self.emit(
            [[tup.id, tup.count, tup.index, tup["from"], tup["user-id"], tup["_fields"], tup[-1], first, len(tup)]]
        )

    t = Harness(bolt(process))
    t.send({"id": 1, "count": 2, "index": 3, "from": 4, "user-id": 5, "_fields": 6, "__class__": 7})
    assert outs(t) == [[1, 2, 3, 4, 5, 6, 7, 1, 7]]


def test_emit_takes_lists_tuples_dicts_and_the_input():
    def process(self, tup):
        for values in ([1, 2], (1, 2), {"b": 2, "a": 1}, tup):
            self.emit(values)
        self.emit(["x"], stream="alerts")

    t = Harness(bolt(process, {"default": ["a", "b"], "alerts": ["why"]}))
    t.send({"a": 1, "b": 2})
    assert t.output() == [{"a": 1, "b": 2}] * 4
    assert t.output("alerts") == [{"why": "x"}]


def test_emit_copies_at_once():
    def process(self, tup):
        values = [[]]
        for number in range(2):
            values[0].append(number)
            self.emit(values)

    t = Harness(bolt(process))
    t.send({"a": 1})
    assert outs(t) == [[0], [0, 1]]


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda self: self.emit("word"), r"emit\(\[value\]\)"),
        (lambda self: self.emit([1, 2]), "2 values"),
        (lambda self: self.emit({"otu": 1}), "Did you mean 'out'"),
        (lambda self: self.emit({}), "no value for out"),
        (lambda self: self.emit([1], stream="defualt"), "Did you mean 'default'"),
        (lambda self: self.emit([object()]), "boltkit.register"),
        (lambda self: self.emit([[bytearray()]]), "bytes"),
        (lambda self: self.emit([nested(101)]), "nested at most 100"),
        (lambda self: self.emit([1], time=datetime(2026, 1, 1)), "no time zone"),  # noqa: DTZ001
    ],
)
def test_a_bad_emit_fails_the_test_and_says_why(call, message):
    t = Harness(bolt(lambda self, tup: call(self)))
    with pytest.raises((TypeError, ValueError), match=message):
        t.send({"a": 1})


def test_input_names_the_sender_and_has_a_stable_id():
    def process(self, tup):
        self.cache.setdefault("ids", []).append(self.input.id)
        if len(self.cache["ids"]) == 1:
            raise ValueError
        self.emit([[*self.input[:3], self.now, self.task, self.cache["ids"]]])

    t = Harness(bolt(process), inputs=["a", "b.late"], retries=1)
    t.send({"x": 1}, at="2030-01-01T10:00:00Z", to="b.late")
    t.send({"y": 1}, at="2030-01-01T09:00:00Z")
    ten, nine = (datetime(2030, 1, 1, hour, tzinfo=UTC) for hour in (10, 9))
    first, second = outs(t)
    assert (first[:5], second[:5]) == (["b", "late", ten, ten, 0], ["a", "default", nine, ten, 0])
    ids = second[5]
    assert ids[0] == ids[1] != ids[2]


class Configured(Bolt):
    outputs = ["out"]

    class Options(BaseModel):
        limit: int
        within: Duration = timedelta(minutes=1)
        table: Path = Path("table.csv")
        token: str = ""

    def process(self, tup):
        self.log.warning("using %s", self.options.token)
        if tup.fail:
            raise ValueError(f"refused {self.options.token!r}")
        self.emit([[self.options.limit, self.options.within.seconds, str(self.options.table), self.options.token]])


def test_options_are_typed():
    t = Harness(Configured, options={"limit": "5", "within": "1m30s"})
    t.send({"fail": False})
    assert outs(t) == [[5, 90, str(Path.cwd() / "table.csv"), ""]]
    with pytest.raises(UsageError, match="Did you mean 'limit'"):
        Harness(Configured, options={"limt": 5})


def test_a_secret_reaches_the_bolt_but_no_log_or_dead_letter(caplog):
    options = {"limit": 1, "token": "${secret:api-key}"}
    t = Harness(Configured, options=options, secrets={"api-key": "hunter2\\"}, allow_errors=True)
    with caplog.at_level(logging.WARNING):
        t.send({"fail": False}, {"fail": True})
    assert outs(t)[0][3] == "hunter2\\"
    shown = caplog.text + repr(t.dead_letters)
    assert "hunter2" not in shown
    assert "using ${secret:api-key}" in shown
    assert "refused '${secret:api-key}'" in shown


@pytest.mark.parametrize("spell", [str, repr, quote_plus, json.dumps, partial(json.dumps, ensure_ascii=False)])
def test_a_secret_is_hidden_however_a_message_escapes_it(spell):
    secrets = Secrets({"KEY": 'hunter2"é\\'})
    assert secrets.redact(spell(secrets.read("key"))).strip("\"'") == "${secret:key}"


@pytest.mark.parametrize("before", [b"", b"a", b"me"])
def test_a_secret_is_hidden_in_base64(before):
    secrets = Secrets({"KEY": "hunter22"})
    shown = secrets.redact(b64encode(before + secrets.read("key").encode() + b"!").decode())
    assert "${secret:key}" in shown and len(shown) <= len("${secret:key}") + 8


def test_open_runs_for_each_instance_and_close_at_the_end():
    calls = []
    hooks = {"open": lambda self: calls.append("open"), "close": lambda self: calls.append("close")}
    with Harness(bolt(lambda self, tup: calls.append(tup.n), **hooks)) as t:
        t.send({"n": 1})
        t.send({"n": 2})
        t.restart()
        t.send({"n": 3})
    assert calls == ["open", 1, 2, "open", 3, "close"]


def test_an_error_in_open_halts():
    t = Harness(bolt(lambda self, tup: None, open=lambda self: self.emit([1])), allow_errors=True)
    with pytest.raises(TaskHalted, match="cannot be called in open"):
        t.send({"n": 1})
    assert t.dead_letters == []


class Flusher(Bolt):
    outputs = ["out"]

    def process(self, tup):
        self.task_state["n"] = self.task_state.get("n", 0) + 1

    def on_tick(self):
        self.emit([(self.now.minute, self.task_state.pop("n", 0))])


def test_ticks_keep_their_beat_through_a_restart_and_come_once_more_at_the_end():
    t = Harness(Flusher, tick="5m")
    t.send({"a": 1}, {"a": 1}, at="2026-01-01T10:01:00Z")
    t.advance("299s")
    assert outs(t) == []
    t.restart()
    t.advance("6m")
    t.send({"a": 1})
    t.finish()
    t.finish()
    t.advance("1h")
    assert outs(t) == [(6, 2), (11, 0), (11, 1)]


def test_retry_waits_and_keeps_the_order():
    down = [True]

    def process(self, tup):
        self.state["n"] = self.state.get("n", 0) + 1
        if tup.n == 2 and down:
            raise Retry("the database is down", after="30s")
        self.emit([(tup.n, self.state["n"])])

    t = Harness(bolt(process), key=[])
    t.send({"n": 1}, {"n": 2}, {"n": 3})
    t.advance("10m")
    down.clear()
    t.advance("29s")
    assert outs(t) == [(1, 1)]
    t.advance("1s")
    assert (outs(t), t.dead_letters) == ([(1, 1), (2, 2), (3, 3)], [])


class Pages(Spout):
    outputs = ["out"]

    def next_tuple(self):
        page = self.state["page"] = self.state.get("page", 0) + 1
        if page == 2:
            raise Reject("page 2 is torn")
        self.emit([page])
        if page == 6:
            self.finish()
        return page % 3 != 0

    def on_commit(self):
        self.log.warning("safe up to %s", self.state["page"])


def test_a_spout_is_polled_until_it_finishes(caplog):
    t = Harness(Pages, every="10s")
    assert outs(t) == [1, 3]
    t.restart()
    t.advance("9s")
    assert outs(t) == [1, 3]
    t.advance("1h")
    assert outs(t) == [1, 3, 4, 5, 6]
    assert [letter["error"] for letter in t.dead_letters] == ["page 2 is torn"]
    assert caplog.messages == ["safe up to 3", "safe up to 6"]


def test_a_test_can_stand_in_for_a_polled_spout(project):
    t = Harness(
        project(
            "{name: t, spouts: {feed: {use: 'bolts:Feed'}}}",
            """
            class Feed(Spout):
                outputs = ["when"]
                def next_tuple(self):
                    raise AssertionError("polled")
            """,
        )
    )
    t.send({"when": datetime(2026, 1, 1, tzinfo=UTC)})
    assert t.output("feed") == [{"when": datetime(2026, 1, 1, tzinfo=UTC)}]


def test_event_time_and_the_watermark_reach_a_bolt(project):
    t = Harness(
        project(
            """
            name: t
            spouts:
              s: {use: eventhub, with: {hub: h, format: csv, fields: [at], event_time: at, lag: 1m}}
            bolts:
              b: {use: "bolts:Times", inputs: s}
            """,
            """
            class Times(Bolt):
                outputs = ["time", "watermark"]
                def process(self, tup):
                    self.emit([self.input.time.year, self.watermark and self.watermark.minute])
            """,
        )
    )
    for at in ("2020-01-01T00:10:00Z", "2999-01-01T00:30:00Z", "2021-01-01T00:20:00Z"):
        t.send({"at": at})
    assert [tuple(row.values()) for row in t.output("b")] == [(2020, None), (2999, 9), (2021, 9)]


def test_options_are_there_for_init():
    class Early(Configured):
        def __init__(self):
            self.twice = 2 * self.options.limit

        def process(self, tup):
            self.emit([self.twice])

    t = Harness(Early, options={"limit": 4})
    t.send({"a": 1})
    assert outs(t) == [8]
