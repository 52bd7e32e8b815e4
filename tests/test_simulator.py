import os
import subprocess
import sys
from collections import Counter
from random import Random
from typing import get_args

import pytest

from boltkit.data.batch import RecordBatch
from boltkit.data.row import NO_MARK
from boltkit.engine.checkpoint.checkpointer import Checkpointer
from boltkit.engine.checkpoint.status import Phase
from boltkit.engine.control import clock
from boltkit.engine.executor.timers import Due
from boltkit.engine.input import inbox
from boltkit.engine.input.reader import PartitionReader
from boltkit.engine.memory import MemoryStore
from boltkit.engine.output.emitter import Emitter
from boltkit.engine.ports import Address, Ports
from boltkit.engine.state.spaces import TIMERS
from boltkit.engine.task import Task
from boltkit.engine.wire.outbox import Outbox
from boltkit.errors import Outage
from boltkit.operate.rebalance import repartition
from boltkit.operate.rebalance.freeze import Freezer
from boltkit.plan import GroupingName, Hub
from boltkit.testing.faults import Faults, Rates
from boltkit.testing.simulator import Failure, simulate
from boltkit.testing.simulator.__main__ import main
from boltkit.testing.simulator.oracle import Violation
from boltkit.testing.simulator.probe import Probe
from boltkit.testing.simulator.run import REBALANCE_EVERY
from boltkit.testing.simulator.scenario import Upsets
from boltkit.times import latest
from boltkit.windows.time_windows import TimeWindows

EXPECTED = {
    *Rates._fields,
    *Upsets._fields,
    *(f"grouping_{name}" for name in get_args(GroupingName)),
    *(f"dead_{trouble}" for trouble in ("raise", "flaky", "reject", "unsupported", "poison")),
    *("gap_read", "repeated_frame", "mid_frame_commit", "self_signal", "wait", "tick", "one_tuple_at_a_time"),
    *("segment", "several_segments", "compaction", "spill", "sweep", "expired_key"),
    "state_read_on_demand",
    *(f"window_{kind}" for kind in ("tumbling", "hopping", "sliding", "snapshot", "session", "count")),
    *(f"join_{kind}" for kind in ("inner", "left", "outer", "asof", "window")),
    *("chained_windows", "corrected_window", "top", "in_order", "timers", "dead_timer", "dead_poison_timer"),
    *("late_stream", "dead_late", "marked_by_idleness", "closed_by_idleness", "kept_after_the_end"),
    *("from_2_to_5", "from_5_to_1", "rename", "removal", "cancel", "operator_killed", "two_operators", "stale_owner"),
    *("fused", "fused_backlog", "newly_fused", "unfused", "backfill"),
}


@pytest.mark.slow
@pytest.mark.timeout(900)  # a minute of CPU, which a busy machine stretches several times
@pytest.mark.parametrize("first", [0, *(pytest.param(first, marks=pytest.mark.heavy) for first in (250, 500, 750))])
def test_seeds_pass_and_meet_every_fault_and_path(first):
    seen = sum((simulate(seed).seen for seed in range(first, first + 250)), Counter())
    assert EXPECTED - seen.keys() == set()


@pytest.mark.slow
@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_a_seed_gives_the_same_run_in_any_process(hash_seed):
    script = "from boltkit.testing.simulator import simulate; print(*(simulate(n).trace for n in range(10)))"
    environment = os.environ | {"PYTHONHASHSEED": hash_seed}
    traces = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()
    assert traces == [simulate(seed).trace for seed in range(10)]
    assert len(set(traces)) == 10


@pytest.mark.heavy
def test_the_backlog_of_a_very_long_storm_is_not_taken_for_a_livelock():
    assert simulate(2434).seen["pause"] > 3_000


def test_a_command_whose_file_is_two_moves_old_may_be_refused():
    assert simulate(6619).seen["rename"]


def without_etag_check(monkeypatch):
    put = MemoryStore.put

    def overwrite(self, name, data, etag=None, metadata=None):
        present = self.get(name)
        return put(self, name, data, present and present.etag, metadata)

    monkeypatch.setattr(MemoryStore, "put", overwrite)


def without_deduplication(monkeypatch):
    monkeypatch.setattr(inbox, "is_repeat", lambda frame, mark, epoch: False)


def without_gap_read(monkeypatch):
    def from_the_batch(self, position, batch, limit):
        # A source spout's signal comes with no batch, so that read stays.
        return [each for each in batch if each.sequence >= position] or self._log.read(self._address, position, limit)

    monkeypatch.setattr(PartitionReader, "next_events", from_the_batch)


def without_redelivery(monkeypatch):
    read = Checkpointer.__init__

    def forgetful(self, *arguments):
        read(self, *arguments)
        self.current = self.current._replace(outbox=self.current.outbox._replace(events=Outbox().events))

    monkeypatch.setattr(Checkpointer, "__init__", forgetful)


def with_the_watermark_ahead_of_its_results(monkeypatch):
    def hasty(self, index):
        return self.after if index >= self.count else self.before._replace(watermark_us=self.after.watermark_us)

    monkeypatch.setattr(Due, "progress", hasty)


def without_marks(monkeypatch):
    dated = Emitter._dated

    def unmarked(self, batch, times_us):
        return RecordBatch(dated(self, batch, times_us).metadata._replace(mark=NO_MARK), batch.columns)

    monkeypatch.setattr(Emitter, "_dated", unmarked)


def without_waiting_for_every_sender(monkeypatch):
    monkeypatch.setattr(
        inbox, "lowest_heard_us", lambda senders, _: latest(*(m.watermark_us for m in senders.values()))
    )


def without_idleness(monkeypatch):
    monkeypatch.setattr(clock, "idle_advances", lambda *_: ())


@pytest.mark.slow
@pytest.mark.parametrize(
    "mutate",
    [
        *(without_etag_check, without_deduplication, without_gap_read, without_redelivery),
        *(with_the_watermark_ahead_of_its_results, without_marks, without_waiting_for_every_sender, without_idleness),
    ],
)
def test_a_broken_engine_is_caught(mutate, monkeypatch):
    mutate(monkeypatch)
    # Not just by the engine's own halts, and not by the mutant crashing.
    assert any(isinstance(cause, Violation) and "halted" not in str(cause) for cause in causes_of_failure(range(200)))


def without_the_fence(monkeypatch):
    read = Checkpointer.__init__

    def heedless(self, plan, *arguments):
        read(self, plan, *arguments)
        status = self.current.status
        if sys._getframe(1).f_code is Task._load.__code__ and status.ownership == (plan.epoch, Phase.FROZEN):
            self.current = self.current.with_status(status.thawed())

    monkeypatch.setattr(Checkpointer, "__init__", heedless)


def with_timers_left_behind(monkeypatch):
    homes = repartition._homes

    def staying(before, after, name, task):
        return [task % after.parallelism] if name[:1] == TIMERS else homes(before, after, name, task)

    monkeypatch.setattr(repartition, "_homes", staying)


def freezing_before_all_frames_are_taken(monkeypatch):
    monkeypatch.setattr(Freezer, "_has_taken", lambda *_: ())


def never_releasing_kept_windows(monkeypatch):
    release = TimeWindows._release
    monkeypatch.setattr(TimeWindows, "_release", lambda self, time_us: release(self, time_us - self._keep_us))
    monkeypatch.setattr(TimeWindows, "_free_later", lambda self: None)


@pytest.mark.slow
@pytest.mark.parametrize("mutate", [without_the_fence, with_timers_left_behind, freezing_before_all_frames_are_taken])
def test_a_broken_rebalance_is_caught(mutate, monkeypatch):
    mutate(monkeypatch)
    known = [149] * (mutate is with_timers_left_behind)  # few seeds catch that one, so this saves the search
    causes = causes_of_failure([*known, *range(REBALANCE_EVERY - 1, 1_000, REBALANCE_EVERY)])
    assert any(isinstance(cause, Violation) and "halted" not in str(cause) for cause in causes)


def test_a_window_that_outstays_its_keep_is_caught(monkeypatch):
    never_releasing_kept_windows(monkeypatch)
    assert any("still holds" in str(cause) for cause in causes_of_failure(range(200)))


def causes_of_failure(seeds):
    for seed in seeds:
        try:
            simulate(seed)
        except Failure as failure:
            yield failure.__cause__


def run_command(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["simulator", *arguments])
    return main()


def test_a_failure_says_how_to_replay_it(monkeypatch, capsys):
    without_deduplication(monkeypatch)
    assert run_command(monkeypatch, "--seeds", "0:10") == 1
    *_, replay = (line for line in capsys.readouterr().out.splitlines() if line.startswith("Replay it with"))
    assert run_command(monkeypatch, *replay.split()[-2:]) == 1
    assert replay in capsys.readouterr().out


def test_processes_share_the_seeds():
    command = [sys.executable, "-m", "boltkit.testing.simulator", "--seeds", "5:15", "--processes", "2"]
    assert subprocess.check_output(command, text=True).endswith("10 of 10 seeds passed\n")


@pytest.mark.parametrize("seeds", ["7", "5:5", "a:b"])
def test_bad_seeds_are_refused(seeds, monkeypatch, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_command(monkeypatch, "--seeds", seeds)
    assert "such as 0:1000" in capsys.readouterr().err


def test_a_late_write_lands_only_if_its_etag_still_holds():
    probe = Probe(lambda: 0)
    probe.log.create(Hub("hub"), 1)
    faults = Faults(Random(0), Rates(late_write=1, late_send=1))
    ports, address = faults.wrap(Ports(probe.log, probe.store, lambda: 0, str)), Address(Hub("hub"), 0)
    for name in ("contested", "free"):
        with pytest.raises(Outage):
            ports.store.put(name, b"late")
    with pytest.raises(Outage):
        ports.log.append({address: [b"late"]})
    assert (ports.store.list(""), ports.log.read(address, 0, 9)) == ({}, [])
    probe.store.put("contested", b"first")
    while faults.in_flight:
        faults.land_one()
    assert [ports.store.get(name).data for name in ("contested", "free")] == [b"first", b"late"]
    assert [event.body for event in ports.log.read(address, 0, 9)] == [b"late"]
