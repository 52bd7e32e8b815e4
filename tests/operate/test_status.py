import random
from datetime import date
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID

import pytest

from boltkit import Retry
from boltkit.cli.consoles import out
from boltkit.cli.monitor.status import Place, show
from boltkit.engine.limits import Limits
from boltkit.operate.dead_letters import Filter, drop, selected
from boltkit.operate.lifecycle import activation
from boltkit.operate.rebalance.record import Record
from boltkit.operate.state.spellings import keys_spelt
from boltkit.operate.status.read import read_status
from boltkit.plan import Edge, Timing
from boltkit.times import HOUR, MILLISECOND, MINUTE, SECOND
from tests.engine.rig import SOURCE, Count, Rig, component


def status(rig, running=True, started_us=0):
    return read_status(SimpleNamespace(plan=rig.plan, ports=rig.ports, is_running=running), started_us)


def kinds(found):
    assert found.healthy == (not found.problems)
    return [problem.kind for problem in found.problems]


class Picky(Count):
    def process(self, tup):
        if tup.word == "down":
            raise Retry("the database is down")
        if tup.word.startswith("bad"):
            raise ValueError(tup.word)
        super().process(tup)


def slow_rig(cost_us, **bolt):
    """Each tuple costs the middle component that much of the rig's time."""

    class Slow(Count):
        def process(self, tup):
            rig.now_us += cost_us
            super().process(tup)

    last = component("last", "bolt", ["word", "n"], inputs=[Edge(source="bolt", grouping="fields", fields=["word"])])
    rig = Rig(bolt=bolt, classes={"bolt": Slow, "last": Count}, more=[last])
    return rig


def test_figures_agree_with_what_was_sent():
    rig = slow_rig(10 * MILLISECOND)
    for second in range(10):
        rig.send(*(f"w{second}-{at}" for at in range(25)))
        rig.run()
        rig.now_us += 750 * MILLISECOND
    rig.pass_on("a", "b")
    rig.send("c", "d", "e")
    rig.run("spout")
    found = status(rig)
    spout, bolt, _ = found.components
    assert (spout.emitted, spout.streams, bolt.received, bolt.emitted) == (255, {"default": 255}, 250, 250)
    assert (bolt.received_per_s, bolt.busy, bolt.backlog_events, bolt.backlog_tuples) == (25, 0.25, 3, 5)
    assert 250 <= bolt.latency_ms["p50"] <= bolt.latency_ms["p99"] <= 300
    assert bolt.state_bytes > 250 and not spout.state_bytes
    assert (kinds(found), found.bottleneck, found.hot_keys) == ([], None, [])
    rig.run()
    rig.now_us += HOUR
    assert status(rig).components[1].received_per_s == 0


def test_the_watermark_delay_is_shown_where_it_matters():
    rig, untimed = Rig(spout={"timing": Timing(lag_us=SECOND)}, bolt={"timing": Timing(step_us=SECOND)}), Rig()
    for each in (rig, untimed):
        each.send("a")
        each.run()
        each.now_us += 4 * SECOND
    assert [each.watermark_delay_s for each in status(rig).components] == pytest.approx([5, 5], abs=0.01)
    assert [each.watermark_delay_s for each in status(untimed).components] == [None, None]


def test_no_segment_is_read():
    rig = Rig(classes={"bolt": Picky}, limits=Limits(inline_state_bytes=10))
    rig.send(*map(str, range(500)), "bad", "down")
    rig.run()
    assert rig.store.list("segments/")
    asked, get, listing = [], rig.store.get, rig.store.list
    rig.store.get = lambda name: asked.append(name) or get(name)
    rig.store.list = lambda prefix: asked.append(prefix) or listing(prefix)
    assert status(rig).components[1].state_bytes > 500
    assert sorted(asked) == [
        "dead-letters/",
        "heads/",
        "heads/.rebalance",
        "heads/.restore",
        "heads/.switch",
        "heads/bolt/0",
    ]


def test_dead_letters_count_until_they_are_dropped():
    rig = Rig(classes={"bolt": Picky})
    rig.send("bad1", "ok", "bad2")
    rig.run()
    found = status(rig)
    assert kinds(found) == ["dead letters"]
    (task,) = found.components[1].tasks
    assert (task.dead_letters, task.last_error) == (2, "ValueError: bad2")
    drop(rig.store, selected(rig.store, rig.plan, Filter()))
    assert kinds(status(rig)) == []


@pytest.mark.parametrize(("word", "kind", "cause"), [("bad", "halted", "ValueError"), ("down", "waiting", "database")])
def test_a_stopped_task_says_why_until_new_code_is_due(word, kind, cause):
    rig = Rig(bolt={"on_error": "halt"}, classes={"bolt": Picky})
    rig.send(word)
    rig.run()
    for running in (True, False):
        found = status(rig, running)
        assert kinds(found) == [kind] and cause in found.components[1].tasks[0].reason
    rig.restart(revision="fixed")
    assert status(rig).components[1].condition == "starting"


def test_only_old_work_in_a_running_topology_is_stuck():
    rig = Rig()
    rig.send("a")
    rig.run()
    rig.now_us += HOUR
    rig.pass_on("b")
    assert kinds(status(rig)) == []
    rig.now_us += 3 * MINUTE
    assert [each.text for each in status(rig).problems] == ["bolt/0 stuck: It has had work and made no commit for 3m"]
    assert kinds(status(rig, started_us=rig.now_us - SECOND)) == []
    stopped = status(rig, running=False)
    assert (kinds(stopped), stopped.components[1].condition, stopped.components[1].busy) == ([], "stopped", None)


def test_a_paused_or_held_back_spout_is_not_stuck():
    paused = Rig()
    activation.deactivate(paused.ports)
    paused.minutes()
    held = Rig(max_pending=1)
    held.pass_on("a", "b")
    for rig in (paused, held):
        rig.send("c")
        rig.now_us += HOUR
    assert (status(paused).paused, status(paused).components[0].condition, kinds(status(paused))) == (
        True,
        "paused",
        [],
    )
    assert [each.condition for each in status(held).components] == ["held back", "stuck"]


def test_a_recreated_hub_and_an_unfinished_rebalance_are_problems():
    rig = Rig()
    rig.pass_on("a")
    rig.now_us += SECOND
    del rig.log._hubs[SOURCE.name]
    rig.log.create(SOURCE, 1)
    Record(rig.plan, rig.plan, "i", []).saved(rig.store)
    assert kinds(status(rig)) == ["hub recreated", "rebalance"]


def loaded(words, **bolt):
    rig = slow_rig(20 * MILLISECOND, **bolt)
    rig.pass_on(*words)
    rig.run("bolt")
    rig.pass_on(*words[:9])
    return rig


def test_the_bottleneck_is_the_busy_component_that_is_behind():
    rig = loaded([str(at) for at in range(200)])
    found = status(rig).bottleneck
    assert (found.component, found.command, found.operands) == ("bolt", ("rebalance",), ("bolt=2",))
    assert "bolt/0 has a backlog of 9 events and is busy 100%" in found.text
    assert status(rig, running=False).bottleneck is None
    rig.run()
    assert status(rig).bottleneck is None


def test_more_tasks_are_no_cure_for_a_hot_key():
    found = status(loaded([str(at) if at % 5 == 4 else "the" for at in range(200)]))
    hot = found.hot_keys[0]
    assert (hot.component, hot.key, hot.share) == ("bolt", '"the"', 0.8)
    assert not found.bottleneck.command and "hot key" in found.bottleneck.advice


@pytest.mark.parametrize(("tasks", "cost_us"), [(1, 20 * MILLISECOND), (2, 0), (4, MILLISECOND)])
def test_a_key_of_one_large_block_is_named_with_advice_though_nothing_is_behind(tasks, cost_us):
    rig, rng = slow_rig(cost_us, parallelism=tasks), random.Random(tasks)  # its tasks take turns
    rig.send(*("the" if rng.random() < 0.7 else str(at) for at in range(9_000)))
    rig.run()
    found = status(rig, running=False)
    assert [(each.key, each.share) for each in found.hot_keys if each.component == "bolt"] == [
        ('"the"', pytest.approx(0.7, abs=0.05))
    ]
    with out.capture() as captured:
        show(found, False, Place("app", None, None))
    assert all(words in captured.get() for words in ('Hot key: "the"', "`aggregate` that combines", "`partial_key`"))


def hot_key_of(key, secrets=()):
    class Rekey(Count):
        def process(self, tup):
            self.emit([key, 1])

    last = component("last", "bolt", ["word", "n"], inputs=[Edge(source="bolt", grouping="fields", fields=["word"])])
    rig = Rig(classes={"bolt": Rekey, "last": Count}, more=[last])
    for name in secrets:
        rig.config.secrets.read(name)
    rig.send(*map(str, range(200)))
    rig.run()
    [hot] = status(rig).hot_keys
    return hot.key


@pytest.mark.parametrize("key", ["Café", 1.5, date(2026, 3, 1), UUID(int=7), b"\xff", ["north", Decimal("0.1")]])
def test_a_hot_key_is_spelt_so_that_its_state_can_be_looked_up(key):
    assert keys_spelt(hot_key_of(key), 1)[0] == key


@pytest.mark.parametrize("secret", ["4711", "pä55", "it's"])
def test_a_short_secret_in_a_hot_key_of_bytes_is_hidden(monkeypatch, secret):
    monkeypatch.setenv("PIN", secret)
    assert hot_key_of(f'"{secret}"'.encode(), ["pin"]) == """b'"${secret:pin}"'"""


def test_a_hot_key_that_is_a_huge_number_is_shown():
    assert hot_key_of(10**5_000).startswith('{"$int": "0x')


@pytest.mark.parametrize("words", [["the"] * 20, list("abcdefgh") * 150], ids=["few samples", "even keys"])
def test_no_key_is_hot_without_cause(words):
    rig = Rig(bolt={"parallelism": 4})
    rig.pass_on(*words)
    rig.run()
    assert status(rig).hot_keys == []


def test_the_text_fits_80_columns_and_cannot_drive_the_terminal(monkeypatch):
    rig = Rig(bolt={"parallelism": 2, "timing": Timing(step_us=SECOND)}, classes={"bolt": Picky})
    rig.send(*map(str, range(12_000)), "bad\x1b[2J[bold]")
    rig.run()
    rig.pass_on("a")
    monkeypatch.setattr(out, "_width", 80)

    def text(all_tasks):
        with out.capture() as captured:
            show(status(rig), all_tasks, Place("app", "my state", None))
        return captured.get()

    brief = text(False)
    assert max(map(len, brief.splitlines())) <= 80
    assert "12.0k" in brief and "\x1b[2J" not in brief and r"ValueError: bad\x1b[2J[bold]" in brief
    assert "boltkit dead-letters list app --state 'my state'" in brief
    assert (brief.count("\n  /"), text(True).count("\n  /")) == (1, 3)
