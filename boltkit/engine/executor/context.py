"""The engine, as one open instance of a component sees it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import repeat
from typing import Any, NamedTuple, NoReturn

from boltkit.api.context import Partitions, Placement
from boltkit.api.java_values import conversion_for
from boltkit.api.loading import load_module
from boltkit.api.timing import AFTER_INPUT_US
from boltkit.api.tuples import Delivery, Emit, Input, Tuple
from boltkit.api.union import all_fields
from boltkit.data import values
from boltkit.data.batch import RecordBatch
from boltkit.data.keys import hashable
from boltkit.data.row import (
    REPLAYED,
    SENT,
    STREAM,
    VALUES,
    Row,
    root_lineage,
    root_row,
    row_id,
    row_mark_us,
    row_order,
    row_partition,
    row_time_us,
)
from boltkit.engine.checkpoint.key_sampler import KeySampler
from boltkit.engine.checkpoint.model import Checkpoint
from boltkit.engine.checkpoint.progress import Progress
from boltkit.engine.config import WorkerConfig
from boltkit.engine.executor.batch_view import BatchView, states_in
from boltkit.engine.executor.instances import make_instance
from boltkit.engine.executor.lateness import LateStream, late_letter
from boltkit.engine.executor.later_changes import LaterChanges
from boltkit.engine.output.emitter import Emitter
from boltkit.engine.output.key_kinds import KeyKinds
from boltkit.engine.state.backend import NO_STATE, State, StateDict, no_key, overwrite
from boltkit.engine.state.mapping import States
from boltkit.engine.state.timers import TimerService
from boltkit.engine.wire import replies
from boltkit.engine.wire.dead_letters import DeadLetter, Subject, tuple_subject
from boltkit.engine.wire.schema import Schema, tuples_in
from boltkit.errors import Halt
from boltkit.plan import DEFAULT_STREAM, Component, Plan
from boltkit.times import EARLIEST_US, from_us, latest


class Scope(NamedTuple):
    """What a call of the component is about. Each kind of call fills in its own part."""

    schemas: Sequence[Schema] = ()  # of the tuples, by stream
    batch: BatchView | None = None
    timer_key: tuple[Any] | None = None  # holds the key of the timer that is firing, which may itself be None
    watermark_us: tuple[int | None] | None = None  # holds the watermark that the call sees, if that is not the task's
    is_last: bool = False  # a tick or timer at the end of finite input
    key: tuple[Any] | None = None  # holds the current tuple's key, where that is known without its row
    origin: Callable[[], str] | None = None  # where a spout is reading
    partitions: Partitions | None = None  # of a spout's poll
    rejected_rows: dict[int, str] | None = None  # a sink adds to it, by version
    is_flush: bool = False  # a timer that fires early because its sink is about to move


_NO_SCOPE = Scope()


class Context:
    def __init__(
        self, plan: Plan, component: Component, task: int, config: WorkerConfig, state: State, checkpoint: Checkpoint
    ) -> None:
        self.component, self.task, self.config, self.state = component, task, config, state
        self.released_us = checkpoint.progress.released_us
        self.resumed, self.incarnation = checkpoint.has_run, checkpoint.incarnation
        self.placement, self.identity = Placement(plan, component), (plan.name, component.name)
        for module in plan.type_modules:
            load_module(module, config.folder)
        self.emitter = Emitter(plan, component, config, task)
        self.timers = TimerService(state, config.limits.timers_in_memory)
        self.key_sampler = KeySampler()
        self._is_feed, feed_key = component.name in component.row_keys, component.row_keys.get(component.name, ())
        self._feed_key_at = [component.outputs[DEFAULT_STREAM].index(field) for field in feed_key]
        self.later_changes = LaterChanges(state, notes_every_row=self._is_feed) if component.row_keys else None
        emit = self._emit_change if self._is_feed else self.emitter.emit
        self.emit: Callable[..., None] = self._emit_anchored if component.anchors else emit

        # Of the slice, of its present step, and of the present call.
        self.slice_began_us = 0
        self.stride: int | None = None  # the most items between commits, while one is suspected of killing the process
        self.cutover_us: int | None = None  # of a sink, after a warm-up
        self.is_watching = self.has_finished = False
        self._watermark_us: int | None = None
        self._is_after_input = False
        self._key_kinds: KeyKinds = {}
        self._scope = _NO_SCOPE
        self._waiting_state: Any = NO_STATE

        self._anchor, self._input_fields = self.emitter.anchor, all_fields(component.input_fields)
        self._untimed = plan.untimed_files(component.name) if component.timing.step_us else []
        self.from_java = conversion_for(plan, component)
        self._late = LateStream(plan, component, self.emitter)
        self.instance: Any = make_instance(plan, self)

    # What the executor does with it.

    @property
    def takes_columns(self) -> bool:
        return bool(self.instance.takes_columns and not (self.component.timing.order or self._is_feed))

    def begin_slice(self, progress: Progress, now_us: int, stride: int | None, cutover_us: int | None) -> None:
        self.stride, self.cutover_us, self.is_watching = stride, cutover_us, False
        self.slice_began_us = now_us
        self.emitter.begin(progress, now_us)

    def begin_step(self, before: Progress, after: Progress, now_us: int) -> None:
        self.state.set_time(now_us)
        self._watermark_us = latest(before.watermark_us, before.horizon_us)
        self._is_after_input, self._key_kinds = before.horizon_us is not None, after.key_kinds
        self.has_finished = False

    def watch_calls(self) -> None:
        """For the rest of the slice, note whether each tuple's call asks for any state."""
        self.is_watching = True

    def savepoint(self) -> None:
        """Raises if any state holds an unsupported value."""
        self.timers.store_waiting()
        self.state.savepoint()
        self.timers.savepoint()

    def enter(self, scope: Scope, row: Row | None = None) -> "Context":
        """For a `with` block around a call. `row` is the anchor of its emits."""
        self._scope = scope
        if row is not None:
            self._anchor.turn_to_row(row)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exc_info: object) -> None:
        self._scope = _NO_SCOPE
        self._give_state(NO_STATE)

    @contextmanager
    def enter_batch(
        self, batch: RecordBatch, schemas: Sequence[Schema], origin: Callable[[], str] | None = None
    ) -> Iterator[BatchView]:
        floor_us = AFTER_INPUT_US if self._is_after_input else self._watermark_us
        view = BatchView(batch, schemas, self._input_fields, self.emitter, self.state, floor_us, self._give_state)
        try:
            with self.enter(Scope(schemas, view, origin=origin)):
                yield view
        finally:
            self._anchor.leave()

    def call(self, hook: Callable[..., Any], *arguments: Any, state: Any = NO_STATE) -> Any:
        """Call a bolt's hook with a key's state. Assigning to `self.state` has the effect of changing it in place."""
        bolt = self.instance
        bolt.state = state
        result = hook(*arguments)
        if bolt.state is not state:
            overwrite(state, bolt.state)
        bolt.state = NO_STATE
        return result

    def process(self, hook: Callable[[Tuple], None], tup: Tuple, state: Any) -> None:
        """Call it for one tuple. If a watched call raises before it asks for state, there is nothing to undo."""
        if not self.is_watching:
            self.call(hook, tup, state=state)
            return
        bolt, self._waiting_state = self.instance, state
        del bolt.state  # so that the first use of it asks `current_state`
        self.state.watch()
        hook(tup)
        if bolt.state is not state:
            overwrite(state, bolt.state)
        self.state.expose()

    def process_each(self, batch: RecordBatch, schemas: Sequence[Schema]) -> None:
        """Call the bolt for each tuple of a batch. Afterwards the anchor's `place` says which tuple was the last."""
        bolt, holds = self.instance, self.component.timing.order is not None
        if holds and self._can_hold_together(batch):
            self.timers.hold_all(batch, schemas)
            self._anchor.turn_within(batch, batch.count - 1)
            return
        hook = self._hold if holds else bolt.process
        # A held tuple meets its state only when its turn comes.
        states = repeat(NO_STATE) if holds else states_in(batch, schemas, self.state)
        tuples = tuples_in(batch, schemas)
        with self.enter(Scope(schemas)):
            if self.is_watching:
                for _, tup, state in zip(self._anchor.each(batch), tuples, states, strict=False):
                    self.process(hook, tup, state)
            else:
                self._anchor.enter(batch)
                self._anchor.turn_to(0)
                self._anchor.process_each(bolt, hook, tuples, states, overwrite)

    def prefetch(self, batch: RecordBatch, schemas: Sequence[Schema]) -> None:
        """Where state is read on demand, read that of the batch's keys together."""
        for stream in () if self.state.stored.tree.is_whole else batch.columns:
            if key_at := schemas[stream].key_at:
                keys = batch.keys_of(stream, key_at)
                with suppress(TypeError):  # as in `states_in`
                    self.state.fetch(dict.fromkeys(keys) if batch.has_plain_keys(stream, key_at) else keys)

    def dead_letter(self, subject: Subject, error: str, traceback: str = "", attempts: int = 1) -> None:
        if self.later_changes:
            subject = subject._replace(version=self.later_changes.version_for_letter())
        letter = DeadLetter(self.component.name, self.task, self.state.now_us, error, traceback, attempts, subject)
        self.emitter.dead_letter(letter)

    # What the component does with it: see `boltkit.api.context`.

    def emit_batch(self, columns: Any, counts: Iterable[int] | None, stream: str, times: Any) -> None:
        if self._scope.batch is None:
            raise RuntimeError("emit_batch can be called only in process_batch")
        self._scope.batch.emit_columns(columns, counts, stream, times)

    def emit_for(self, delivery: Delivery, emits: Iterable[Emit]) -> None:
        current = self._row()
        self._anchor.turn_to_row([0, *delivery.receipt, None])
        try:
            for emit in emits:
                self.emitter.emit(*emit)
        except Exception:
            self.emitter.retract()
            raise
        finally:
            self._anchor.turn_to_row(current)

    def reject(self, record: Any, why: str, note: Any = None) -> None:
        why, origin = self.config.show(why), self._scope.origin() if self._scope.origin else self.component.name
        if self.component.on_error == "halt":
            raise Halt(f"{origin}: {why}")
        row = self._row()
        row[VALUES] = (row[VALUES] or 0) + 1  # a spout's input has no values, so the place counts its bad records
        subject = Subject(
            "record",
            f"{row_id(row)}/{row[VALUES]}",
            origin,
            values.encode(record),
            time_us=row_time_us(row),
            note=b"" if note is None else values.encode(note),
            is_test=row_mark_us(row) == SENT,
        )
        self.dead_letter(subject, why)

    def reject_at(self, event: int, record: Any, why: str, note: Any) -> None:
        self._anchor.turn_to(event)
        self.reject(record, why, note)

    def reject_row(self, version: int, why: str) -> None:
        if self._scope.rejected_rows is None:
            raise RuntimeError("reject can be called only in write and pass_over")
        self._scope.rejected_rows[version] = why

    def reject_delivery(self, delivery: Delivery, why: str, attempts: int) -> None:
        data = values.encode([0, *delivery.receipt, delivery.values])
        subject = tuple_subject(data, list(delivery.fields), delivery.source, delivery.stream)
        if self.component.on_error == "halt":
            raise Halt(f"On input from {subject.origin}: {self.config.show(why)}")
        self.dead_letter(subject, self.config.show(why), attempts=attempts)

    def begin_request(self, request: int | None) -> int:
        row = self._row()
        self._anchor.turn_to_row(root_row(root_lineage(row_id(row)), request or replies.UNAWAITED, row_time_us(row)))
        return request or replies.UNAWAITED

    def reply(self, value: Any, request: int | None = None) -> None:
        if self.component.sink:
            raise RuntimeError("A sink takes many requests at once, so it cannot reply. Reply in a bolt after it")
        if (request := request or replies.request_of(row_id(self._row()))) is None:
            raise RuntimeError("There is no request to reply to: this call is not for a tuple from a drpc spout")
        self.emit([request, *replies.as_reply(value)], replies.STREAM)

    def finish(self) -> None:
        self.has_finished = True

    def partitions(self) -> Partitions:
        if self._scope.partitions is None:
            raise RuntimeError("report_partitions and begin_record can be called only in next_tuple")
        return self._scope.partitions

    @property
    def in_last_tick(self) -> bool:
        return self._scope.is_last and not self._scope.timer_key

    @property
    def in_flush(self) -> bool:
        return self._scope.is_flush

    def now(self) -> datetime:
        return from_us(self.state.now_us)

    @property
    def watermark_us(self) -> int | None:
        return self._scope.watermark_us[0] if self._scope.watermark_us else self._watermark_us

    def watermark(self) -> datetime | None:
        return None if (watermark_us := self.watermark_us) is None else from_us(watermark_us)

    def input(self) -> Input:
        row, scope = self._row(), self._scope
        system = "__system", "__timer" if scope.timer_key else "__tick"
        source, stream = scope.schemas[row[STREAM]][2:4] if scope.schemas else system
        return Input(source, stream, from_us(row_time_us(row)), row_id(row))

    def key(self) -> Any:
        return hashable(self._key())

    def current_state(self) -> StateDict:
        self.state.expose()
        state: StateDict = self._waiting_state
        return state

    def state_indexes(self) -> dict[Any, Any]:
        return self.state.derived

    def task_state(self) -> StateDict:
        return self.state.of_task()

    def replace_task_state(self, state: StateDict) -> None:
        overwrite(self.state.of_task(), state)

    def states(self) -> States:
        return States(self.state, self._scope.batch.holds_state) if self._scope.batch else States(self.state)

    def state_of(self, key: Any) -> StateDict:
        return self.state.of(key)

    def part(self, name: Any) -> StateDict:
        return self.state.part_of(self._key(), name)

    def set_timer(self, name: str, at_us: int | None, after_us: int, wall: bool) -> None:
        key, timing = self._key(), self.component.timing
        if timing.step_us is None:
            raise Halt(f"{type(self.instance).__name__} sets a timer, but has no on_timer method")
        if self._untimed and not wall and not timing.timers_end:
            raise Halt(
                f"An event timer needs event times. Give '{self._untimed[0]}' an `event_time`, or use clock=\"wall\""
            )
        if self._scope.is_last and self._scope.timer_key and not timing.timers_end:
            return
        if not self._anchor.is_set:
            _no_tuple()
        if at_us is None:
            at_us = (self.state.now_us if wall else row_time_us(self._row())) + after_us
            from_us(at_us)  # past the year 9999, this fails at the tuple and not at the timer
        may_repeat = wall or ((watermark_us := self.watermark_us) is not None and at_us <= watermark_us)
        self.timers.set_timer(key, name, at_us, wall, row_id(self._row()) if may_repeat else "")

    def cancel_timer(self, name: str) -> None:
        self.timers.cancel_timer(self._key(), name)

    def stamp(self) -> tuple[int, int | None]:
        time_us, mark_us = self._anchor.stamp() or _no_tuple()
        # A mark is never behind the task's watermark, but a tick's tuples, or a new sender's, may lack one.
        floor_us = AFTER_INPUT_US if self._is_after_input and self._scope.schemas else self.watermark_us
        mark_us = time_us if mark_us >= REPLAYED else mark_us
        if floor_us is not None and floor_us > mark_us:
            mark_us = floor_us
        return time_us, mark_us if time_us < mark_us else None

    def partition(self) -> int:
        return row_partition(self._row())

    def partition_watermark_us(self) -> int:
        """In a bolt that assigns time: how far the clock, or the tuples that were flushed, have moved it."""
        reached = self.emitter.reached
        found_us = latest(reached.watermark_us, reached.partitions.get(self.partition()))
        return EARLIEST_US if found_us is None else found_us

    def is_replayed(self) -> bool:
        return row_mark_us(self._row()) == REPLAYED

    def is_test_record(self) -> bool:
        return row_mark_us(self._row()) == SENT

    def key_kinds(self) -> KeyKinds:
        return self._key_kinds

    def order(self) -> bytes:
        return row_order(self._row())

    def late(self, tup: Tuple) -> None:
        row, (time_us, mark_us) = self._row(), self.stamp()
        behind_us = 0 if mark_us is None or mark_us == AFTER_INPUT_US else mark_us - time_us
        if not self._late.send(tup, behind_us):
            self.dead_letter(*late_letter(row, self._scope.schemas[row[STREAM]], tup, behind_us))

    def _emit_change(self, values: Any, stream: str = DEFAULT_STREAM, *more: Any, **named: Any) -> None:
        assert self.later_changes
        # The key is worked out lazily, since it is not needed until the task has a dead letter.
        if stream != DEFAULT_STREAM or self.later_changes.admit(map(self._key_of_change, [values])):
            self.emitter.emit(values, stream, *more, **named)

    def _key_of_change(self, values: Any) -> list[Any]:
        _, row = self.emitter.streams.listed(values, DEFAULT_STREAM, None)
        return [row[at] for at in self._feed_key_at]

    def _emit_anchored(
        self,
        values: Any,
        stream: str = DEFAULT_STREAM,
        task: int | None = None,
        time: datetime | None = None,
        anchor: Tuple | None = None,
    ) -> None:
        if self._scope.batch is None:  # another hook is running
            self.emitter.emit(values, stream, task, time)
        else:
            self._scope.batch.emit(anchor, values, stream, task, time)

    def _can_hold_together(self, batch: RecordBatch) -> bool:
        """Whether no tuple is behind the watermark, or has a value that could change or fail to decode."""
        is_plain = all(column.is_plain for own in batch.columns.values() for column in own)
        is_timely = not (self._is_after_input or batch.timely(self._watermark_us)[1])
        return is_plain and is_timely and self.timers.has_room and not self.is_watching

    def _hold(self, tup: Tuple) -> None:
        """Keep a tuple until its turn in event time."""
        row, (time_us, mark_us) = self._row(), self.stamp()
        schema = self._scope.schemas[row[STREAM]]
        if mark_us is not None and row_mark_us(row) == REPLAYED:  # its turn has passed, and no other will be better
            state = self.state.of(schema.key_of(tup)) if schema.key_of else NO_STATE
            self.call(self.instance.process, tup, state=state)
        elif mark_us is not None and self.component.timing.order == "strict":
            self.late(tup)
        else:
            self.timers.hold(row, time_us if mark_us is None else mark_us, schema.source, schema.stream, tup._fields)

    def _give_state(self, state: Any) -> None:
        if self.component.kind == "bolt":
            self.instance.state = state

    def _key(self) -> Any:
        scope = self._scope
        if scope.timer_key:
            return scope.timer_key[0]
        if self.component.sink:  # it takes many keys at once, so its parts and timers are the task's
            return ()
        if scope.key:
            return scope.key[0]
        row = self._row()
        key_of = scope.schemas[row[STREAM]].key_of if scope.schemas else None
        return key_of(row[VALUES]) if key_of else no_key()

    def _row(self) -> Row:
        return self._anchor.row or _no_tuple()


def _no_tuple() -> NoReturn:
    raise RuntimeError("There is no current tuple in open, close, on_commit or process_batch")
