"""Following a stream, sending records, and reading, exporting and importing state, in memory."""

import json
import math
import random
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest

from boltkit import register
from boltkit.data import values
from boltkit.data.keys import task_of_key
from boltkit.data.typed_json import tagged, untagged
from boltkit.engine.config import WorkerConfig
from boltkit.errors import UsageError
from boltkit.jsonlines import json_line
from boltkit.operate.rebalance.plan import Changes
from boltkit.operate.rebalance.steps import rebalance
from boltkit.operate.send import RecordSender
from boltkit.operate.state import lookup
from boltkit.operate.state.export import Export
from boltkit.operate.state.load import Import
from boltkit.operate.state.spellings import keys_spelt
from boltkit.operate.status.tail import Follower
from tests.operate.cutting import BOLTS, TOPOLOGY, World, expected, written
from tests.operate.mending import Mending

KEEPER = (
    BOLTS
    + """
from datetime import timedelta

class Keeper(Count):
    def process(self, tup):
        super().process(tup)
        self.part(self.state["n"])["seen"] = (1, 2)
        self.part(self.input.time)["at"] = True
        self.set_timer("later", after=timedelta(days=1), clock="wall")

    def on_timer(self, timer):
        self.emit([self.key, -self.state["n"]])

class Own(Count):
    def process(self, tup):
        self.task_state["n"] = self.task_state.get("n", 0) + 1
"""
)


@register
@dataclass
class Exported:
    at: tuple


def world_of(folder, *changes, records=0):
    topology = TOPOLOGY
    for old, new in changes:
        assert old in topology
        topology = topology.replace(old, new)
    world = World(written(folder, topology, KEEPER), folder, random.Random(0))
    world.send(records)
    world.settle()
    return world


def exported(world, name="count"):
    return [json_line(line) for line in Export(world.ports, world.plan.components[name]).lines()]


def put(world, lines, name="count"):
    Import(world, world.plan.components[name], world.config, "in.jsonl", lines).run()


def test_a_follower_shows_or_counts_each_tuple_once_and_reads_only_checkpoints_that_moved(tmp_path):
    world = world_of(tmp_path, records=30)
    follower, earlier = Follower(world.store, "count", "default", last=4), world.output("count")
    first = follower.poll()
    assert (len(first.tuples), first.missed) == (4, 0)
    assert {(row["k"], row["n"]) for row in first.tuples} < set(earlier)
    for records in (20, 500):
        world.send(records)
        world.settle()
        news, truth = follower.poll(), world.output("count")
        shown = {(row["k"], row["n"]) for row in news.tuples}
        assert shown <= set(truth)
        assert len(shown) == len(news.tuples) == len(truth) - news.missed
        assert bool(news.missed) == (records == 500)
    world.store.get = None
    assert follower.poll() == ([], 0)


def test_a_follower_begins_with_every_task_and_repeats_nothing_after_a_resize(tmp_path):
    world = world_of(tmp_path, records=60)
    follower = Follower(world.store, "count", "default", last=3)
    assert {task_of_key(row["k"], 3) for row in follower.poll().tuples} == {0, 1, 2}
    rebalance(world, Changes({"count": 2}), WorkerConfig(tmp_path))
    assert follower.poll() == ([], 0)
    world.output("count")
    world.send(50)
    world.settle()
    news = follower.poll()
    assert (sorted((row["k"], row["n"]) for row in news.tuples), news.missed) == (sorted(world.output("count")), 0)


@pytest.mark.parametrize(
    ("text", "fields", "key"),
    [
        ("2026-03-01T09:00:00+01:00", 1, datetime(2026, 3, 1, 8, tzinfo=UTC)),
        ('"1.10"', 1, Decimal("1.1")),
        ('["2026-03-01", {"$bytes": "/w=="}]', 2, [date(2026, 3, 1), b"\xff"]),
        ('"Café"', 1, "Café"),
        ('"tis', 1, '"tis'),
        ('{"$date": "never"}', 1, '{"$date": "never"}'),
    ],
)
def test_a_key_may_be_spelt_as_any_command_prints_it(text, fields, key):
    assert key in keys_spelt(text, fields)


def test_every_type_survives_as_json():
    london = datetime(2026, 10, 25, 1, 30, tzinfo=ZoneInfo("Europe/London"), fold=1)
    times = [london, datetime.fromisoformat("2026-01-01"), datetime(2026, 1, 1, tzinfo=UTC), date(2026, 1, 1)]
    times.append(datetime(2026, 1, 1, 0, 0, 0, 5, timezone(timedelta(hours=-3))))
    numbers = [1, 1.0, -0.0, 1e22, True, 2**64, -(10**5_000), math.inf, math.nan, Decimal("1.50")]
    others = [None, "é\ud800", b"\xff", UUID(int=5), (), {1, (2, "a")}, {1: 2, (3,): 4}, {"$date": "x"}, {}]
    for value in [*times, *numbers, *others, Exported((london,)), {"all": [*times, *numbers, *others]}]:
        assert values.encode(untagged(json.loads(json_line(tagged(value))))) == values.encode(value)
    plain = {"a": [1, 2.5, "x", None, {"$b": 1, "c": False}]}
    assert tagged(plain) == plain


def test_open_windows_move_to_another_parallelism(tmp_path):
    first = world_of(tmp_path, records=50)
    second = world_of(tmp_path, ("2\n    with", "5\n    with"))
    put(second, exported(first, "windows"), "windows")
    second.send(10, from_s=100)
    second.settle()
    rows = first.output("windows") + second.output("windows")
    assert sorted(rows) == expected(first.sent)["windows"]


def test_an_import_puts_back_parts_and_timers_and_a_line_changes_only_what_it_names(tmp_path):
    world = world_of(tmp_path, ("bolts:Count", "bolts:Keeper"), records=20)
    lines, (then,) = exported(world), lookup(world.plan, world.ports, "count", "a")
    assert len(then.parts) > 1
    world.send(60)
    world.settle()
    assert lookup(world.plan, world.ports, "count", "a")[0].parts != then.parts
    put(world, lines)
    put(world, [b'\xef\xbb\xbf{"key": "a", "state": {"n": 500}}\r\n', b"\r\n"])
    assert lookup(world.plan, world.ports, "count", "a") == [then._replace(state={"n": 500})]
    world.output("count")
    world.now_us += 2 * 86_400_000_000
    world.settle()
    assert ("a", -500) in world.output("count")


def test_both_states_of_a_partial_key_are_found_and_moved(tmp_path):
    partial = ("fields: [k]}", "grouping: partial_key, fields: [k]}")
    first, second = world_of(tmp_path, partial, records=150), world_of(tmp_path, partial, (": 3}", ": 5}"))
    put(second, exported(first))
    for world in (first, second):
        counts = [each.state["n"] for each in lookup(world.plan, world.ports, "count", "a")]
        assert (len(counts), sum(counts)) == (2, sum(key == "a" for key, _ in first.sent))


def test_task_state_goes_to_the_same_tasks_or_is_refused(tmp_path):
    own = ("bolts:Count", "bolts:Own")
    lines, same = exported(world_of(tmp_path, own, records=30)), world_of(tmp_path, own)
    put(same, lines)
    assert exported(same) == lines
    assert len(lines) > 2
    with pytest.raises(UsageError, match=r"move_task_state.* or delete the lines"):
        put(world_of(tmp_path, own, (": 3}", ": 2}")), lines)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"key": "b", "state": ', "Not valid JSON"),
        ('{"key": "b"}'.encode("utf-16"), "not UTF-8"),
        (b"[1]", "as an object"),
        (b'{"key": "b", "stat": {}}', "stat: Extra"),
        (b'{"key": "b", "state": 5}', "state: .*dictionary"),
        (b'{"key": "b"}', "sets nothing"),
        (b'{"key": "a", "state": {}}', "earlier line"),
        (b'{"key": "b", "state": {"x": {"$decimal": "much"}}}', r"is no \$decimal"),
        (b'{"key": "b", "state": {"x": {"$dat": "2026"}}}', r"Did you mean '\$date'"),
        (b'{"key": "b", "timers": [{"name": "t", "time": "2026-01-01T00:00:00Z"}]}', "no on_timer"),
        (b'{"boltkit_state": 1, "tasks": 1, "state_shape": "dedupe"}', "kept for dedupe"),
        (b'{"boltkit_state": 2}', "Upgrade boltkit"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_line_is_named_and_nothing_is_imported(tmp_path, line, cause):
    world = World(written(tmp_path), tmp_path, random.Random(0))
    with pytest.raises(UsageError, match=rf"in\.jsonl:2: .*{cause}"):
        put(world, [b'{"key": "a", "state": {"n": 1}}', line])
    assert not world.store.list("")


CSV = {"format": "csv", "fields": {"k": "str", "n": "int"}}


@pytest.mark.parametrize(
    ("use", "options", "more"),
    [
        ("eventhub", {"hub": "in"}, ()),
        ("eventhub", {"hub": "in", "properties": {"region": "str"}}, (None,)),
        ("iothub", {"hub": "in", "connection_string": "${secret:iot}"}, (None,)),
        ("http", {}, ()),
        ("drpc", {}, ()),
        ("queue", {"account": "elsewhere", "queue": "jobs"}, ()),
        ("bolts:Polled", {}, ()),
    ],
)
def test_built_in_spouts_take_records_and_files_with_their_own_columns(tmp_path, monkeypatch, use, options, more):
    monkeypatch.setenv("BOLTKIT_SECRET_IOT", "unused")
    code = """
        from boltkit.connectors.polled import PolledRecordSpout
        from boltkit.records.options import RecordOptions

        class Polled(PolledRecordSpout):
            Options = RecordOptions

            def next_tuple(self):
                pass
    """
    world = Mending(tmp_path, {"use": use, "with": CSV | options}, code=code)
    sending = RecordSender(world, world.plan.components["source"], 0, tmp_path)
    sending.add_records([b"a,1"])
    sending.add_file("in.csv", [b"\xef\xbb\xbfn;k\r\n2;b\r\n\r\nmany;c\r\n4;d"])
    assert sending.run() == 4
    assert world.output("source") == [("a", 1, *more), ("b", 2, *more), ("d", 4, *more)]
    (letter,) = world.letters()
    assert letter.subject.origin == f"{sending.origin}in.csv line 4"


def test_a_users_polled_spout_takes_json_objects(tmp_path):
    code = "class Mine(Spout):\n    outputs = ['k']\n    def next_tuple(self):\n        pass\n"
    world = Mending(tmp_path, {"use": "bolts:Mine"}, code=code)
    sending = RecordSender(world, world.plan.components["source"], 0, tmp_path)
    sending.add_records([b'{"k": 1}', b"oops"])
    sending.add_file("in.json", [b'[{"k": 2},\n {"k": 3}]'])
    sending.run()
    assert (world.output("source"), len(world.letters())) == ([(1,), (2,), (3,)], 1)


def test_a_users_polled_spout_says_that_other_json_is_not_an_object(tmp_path):
    code = "class Mine(Spout):\n    outputs = ['k']\n    def next_tuple(self):\n        pass\n"
    world = Mending(tmp_path, {"use": "bolts:Mine"}, code=code)
    sending = RecordSender(world, world.plan.components["source"], 0, tmp_path)
    sending.add_records([b"5", b'"a"', b"null", b'[{"k": 1}]'])
    sending.run()
    assert world.output("source") == []
    assert [letter.error.partition(".")[0] for letter in world.letters()] == ["Not a JSON object"] * 4
