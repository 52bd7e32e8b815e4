"""From what a component did in a slice to its next checkpoint, and the outbox that goes with it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from boltkit.data import values
from boltkit.data.column import encoded_tuples
from boltkit.data.typed_json import key_text
from boltkit.engine.checkpoint.checkpointer import Checkpointer
from boltkit.engine.checkpoint.metrics import Reading
from boltkit.engine.checkpoint.model import Checkpoint
from boltkit.engine.checkpoint.progress import Progress
from boltkit.engine.checkpoint.samples import SAMPLE_TUPLES, Sample
from boltkit.engine.checkpoint.summary import Counts
from boltkit.engine.executor.commands import StillLate
from boltkit.engine.executor.executor import Executor
from boltkit.engine.executor.slice import SliceResult
from boltkit.engine.formats import DEAD_LETTERS
from boltkit.engine.limits import Limits
from boltkit.engine.output.collectors import Output
from boltkit.engine.output.key_kinds import KeyKinds
from boltkit.engine.output.routes import frame_streams
from boltkit.engine.ports import Address
from boltkit.engine.wire import dead_letters, replies
from boltkit.engine.wire.dead_letters import DeadLetter
from boltkit.engine.wire.messages import Frame
from boltkit.engine.wire.outbox import Outbox, post
from boltkit.engine.wire.watermarks import Audience
from boltkit.errors import Halt
from boltkit.plan import Component, Plan
from boltkit.times import latest


class CommitBuilder:
    def __init__(self, plan: Plan, component: Component, task: int, limits: Limits) -> None:
        self._component, self._task, self._epoch, self._limits = component, task, plan.epoch, limits
        self._audience = Audience(plan, component)
        self._receivers = {each.name: each for each, _ in plan.subscribers(component.name)}
        self._streams = {each.hub: frame_streams(component, each) for each in self._receivers.values()}

    def after_slice(
        self, checkpointer: Checkpointer, checkpoint: Checkpoint, executor: Executor, result: SliceResult, now_us: int
    ) -> tuple[Checkpoint, Outbox]:
        checkpoint = checkpoint._replace(progress=self._progress(result, now_us))
        checkpoint, outbox = self.framed(checkpointer, checkpoint, result.output)
        letters = _letters(result)
        self._add_blobs(outbox, checkpoint, result, letters, now_us)
        checkpoint = self._with_figures(checkpoint, executor, result, letters, now_us)
        return self._with_state(checkpointer, checkpoint, outbox, executor, now_us), outbox

    def framed(self, checkpointer: Checkpointer, checkpoint: Checkpoint, output: Output) -> tuple[Checkpoint, Outbox]:
        """Put batches in frames, with an empty one wherever the watermark or the kinds of key are the only news."""
        component = self._component
        watermark_us = checkpoint.progress.promise_us(component.timing.delay_us)
        listeners, told = self._audience.to_tell(watermark_us, checkpoint.told)
        kinds: dict[object, KeyKinds] = {}
        for receiver, news in ((self._receivers[name], news) for name, news in output.key_kinds):
            listeners += [Address(receiver.hub, task) for task in range(receiver.parallelism)]
            kinds[receiver.hub] = kinds.get(receiver.hub, {}) | news
        blank = Frame(
            component.name, self._task, checkpointer.peers, checkpoint.incarnation, self._epoch, 0, watermark_us, []
        )
        outbox, sent = post(
            {address: [] for address in listeners} | output.by_address(),
            lambda address: blank._replace(streams=self._streams[address.hub], key_kinds=kinds.get(address.hub, {})),
            checkpoint.sent,
            self._limits.frame_bytes,
        )
        return checkpoint._replace(sent=sent, told=told), outbox

    def _progress(self, result: SliceResult, now_us: int) -> Progress:
        """The slice's progress. A spout, or a bolt that assigns time, also moves its watermark by what it emitted."""
        component, progress, reached = self._component, result.progress, result.reached
        if not component.makes_watermarks:
            return progress
        progress = progress._replace(newest_us=latest(progress.newest_us, reached.newest_us))
        if component.timing.assigns:
            return progress.advanced(reached.partitions)
        reached_us = None if progress.polled.partitions else reached.watermark_us  # each partition has its own
        return progress._replace(
            watermark_us=latest(progress.watermark_us, reached_us),
            arrival_us=now_us if result.emitted and not component.source else progress.arrival_us,
        )

    def _add_blobs(
        self, outbox: Outbox, checkpoint: Checkpoint, result: SliceResult, letters: Sequence[DeadLetter], now_us: int
    ) -> None:
        for work in result.done:
            outbox.garbage.extend(filter(None, [work.garbage]))
            if work.command:
                outbox.struck.setdefault(work.command.batch, []).append(work.command.place)
        outbox.blobs.update(replies.reply_blobs(result.output.replies, result.output.letters, now_us))
        if letters:
            name = dead_letters.batch_name(
                self._component.name, self._task, checkpoint.incarnation, checkpoint.commit + 1
            )
            outbox.blobs[name] = DEAD_LETTERS.dump(letters)

    def _with_figures(
        self,
        checkpoint: Checkpoint,
        executor: Executor,
        result: SliceResult,
        letters: Sequence[DeadLetter],
        now_us: int,
    ) -> Checkpoint:
        """Update the counts, metrics and samples. A replayed dead letter was counted when it first came."""
        counts, metrics, late_us = checkpoint.counts, checkpoint.metrics, result.output.late_us
        replays = sum(work.replayed is not None for work in result.done)
        # A tuple that was late for a window is late again, whether it stays a letter or now goes to the `late` stream.
        late_again = sum(isinstance(work, StillLate) for work in result.done)
        received = result.emitted + len(letters) - replays if self._component.source else result.received
        if result.items:
            moved, show = (max(received, 0), result.emitted), partial(_key_text, executor.context.config.secrets.redact)
            reading = Reading(result.began_us, now_us, *moved, result.arrivals, result.keys, show)
            metrics = metrics.add(reading)
        if letters:
            metrics = metrics.failed(letters[-1].present_error, letters[-1].failed_us)
        return checkpoint._replace(
            counts=Counts(
                counts.received + received,
                counts.emitted + result.emitted,
                counts.dead + sum(new is old for new, old in zip(letters, result.output.letters, strict=True)),
                counts.late + len(late_us) - late_again,
                counts.dead_late + sum(letter.subject.kind == "late" for letter in letters) - late_again,
                max([counts.lateness_us, *late_us]),
            ),
            failures_in_a_row=result.failures_in_a_row,
            metrics=metrics,
            samples=_sampled(checkpoint.samples, self._component, result.output),
        )

    def _with_state(
        self, checkpointer: Checkpointer, checkpoint: Checkpoint, outbox: Outbox, executor: Executor, now_us: int
    ) -> Checkpoint:
        """State that outgrows the checkpoint is written to a segment here, which counts only from the commit."""
        state = executor.context.state
        event_due_us, timer_due_us = executor.context.timers.earliest_us()
        state.set_time(now_us)
        expiry_us = executor.expiry.run(checkpoint.expiry_us, now_us)
        if state.stored.changes:
            outbox.garbage.extend(state.stored.absorb(checkpointer.next_segment_name()))
        return checkpoint._replace(
            segments=state.stored.tree.segments,
            recent=state.stored.tree.recent,
            expiry_us=expiry_us,
            event_due_us=event_due_us,
            timer_due_us=timer_due_us,
        )


def _letters(result: SliceResult) -> list[DeadLetter]:
    """A letter that was replayed and failed again takes the place of its first."""
    replayed = {letter.subject.identity: letter for work in result.done if (letter := work.replayed)}
    return [
        dead_letters.failed_again(first, each) if (first := replayed.get(each.subject.identity)) else each
        for each in result.output.letters
    ]


def _key_text(redact: Callable[[str], str], encoded: Sequence[bytes]) -> str:
    try:
        parts = tuple(map(values.decode, encoded))
        key = parts[0] if len(parts) == 1 else parts
        text = key_text(key)
        has_base64 = '"$bytes"' in text
        if has_base64 and (hidden := redact(repr(key))) != repr(key):
            return hidden  # since a short secret cannot be found in base64
        return redact(text)
    except (Exception, Halt):  # a registered type's code may fail
        return "a key that cannot be shown"


def _sampled(before: Mapping[str, Sample], component: Component, output: Output) -> dict[str, Sample]:
    samples = dict(before)
    for number, (name, fields) in enumerate(component.outputs.items()):
        if tails := [(emitted, columns) for stream, emitted, columns in output.samples if stream == number]:
            last: list[bytes] = []
            for emitted, columns in reversed(tails):
                if len(last) < SAMPLE_TUPLES:
                    last[:0] = encoded_tuples(columns[: len(fields)], min(emitted, SAMPLE_TUPLES))
            samples[name] = samples.get(name, Sample()).extended(sum(emitted for emitted, _ in tails), fields, last)
    return samples
