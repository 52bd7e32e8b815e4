"""What a task measures of itself. It is part of the checkpoint's summary, so one listing shows every task's."""

import math
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import msgpack
from xxhash import xxh32_hexdigest

from boltkit.times import MILLISECOND, SECOND

K = TypeVar("K")

SPAN_US = 30 * SECOND

# A blob's metadata holds 8 KB in all.
_MOST_KEYS = 8
_KEY_BYTES = 64
_ERROR_BYTES = 400
_BUCKETS_PER_DOUBLING = 4
_MOST_BUCKETS = 128


class Reading(NamedTuple):
    """One slice's part in the metrics."""

    began_us: int
    ended_us: int
    received: int
    emitted: int
    arrivals: Iterable[tuple[int, int]]  # when the hub took some of the tuples, and how many
    keys: Iterable[Any]  # of a sample of the tuples
    show: Callable[[Any], str] = str  # gives a key's text. It is slow, so only the commonest get it


class Span(NamedTuple):
    began_us: int
    ended_us: int
    received: int = 0
    emitted: int = 0
    busy_us: int = 0
    latencies: dict[int, int] = {}  # how many tuples fall in each bucket of time from the hub to the commit
    sampled: int = 0
    keys: dict[str, int] = {}  # the commonest among the sampled, each counted from when it was let in
    credits: Sequence[int] = ()  # one for each of those keys. A key whose credit runs out makes room for another

    def joined(self, later: "Span") -> "Span":
        credits = Counter(dict(zip(self.keys, self.credits, strict=False)))
        credits.update(dict(zip(later.keys, later.credits, strict=False)))
        return Span(
            self.began_us,
            later.ended_us,
            self.received + later.received,
            self.emitted + later.emitted,
            self.busy_us + later.busy_us,
            dict(Counter(self.latencies) + Counter(later.latencies)),
            self.sampled + later.sampled,
            *_commonest(Counter(self.keys) + Counter(later.keys), credits),
        )


class Metrics(NamedTuple):
    spans: list[Span] = []  # the latest two
    error: str = ""  # of the latest dead letter
    error_us: int = 0

    @classmethod
    def from_text(cls, text: str) -> "Metrics":
        spans, *rest = msgpack.unpackb(b64decode(text), strict_map_key=False) if text else ([],)
        return cls([Span(*span) for span in spans], *rest)

    def to_text(self) -> str:
        return b64encode(msgpack.packb(self)).decode()

    def add(self, reading: Reading) -> "Metrics":
        span, spans = _span(reading), self.spans
        if spans and span.ended_us - spans[-1].began_us <= SPAN_US:
            return self._replace(spans=[*spans[:-1], spans[-1].joined(span)])
        follows = spans and span.began_us - spans[-1].ended_us <= SPAN_US
        return self._replace(spans=[*spans[-1:], span] if follows else [span])

    def failed(self, error: str, at_us: int) -> "Metrics":
        return self._replace(error=_cut(error, _ERROR_BYTES), error_us=at_us)

    @property
    def recent(self) -> Span | None:
        """The last minute or less, up to the task's latest slice."""
        return self.spans[0].joined(self.spans[1]) if len(self.spans) == 2 else next(iter(self.spans), None)


def latency_us(latencies: Mapping[int, int], share: float) -> int | None:
    """A percentile, rounded up by at most a fifth."""
    left = share * sum(latencies.values())
    for bucket in sorted(latencies):
        if (left := left - latencies[bucket]) <= 0:
            return round(MILLISECOND * 2 ** (bucket / _BUCKETS_PER_DOUBLING))
    return None


def _span(reading: Reading) -> Span:
    latencies: Counter[int] = Counter()
    for arrival_us, tuples in reading.arrivals:
        doublings = math.log2(max(1, (reading.ended_us - arrival_us) / MILLISECOND))
        latencies[min(math.ceil(doublings * _BUCKETS_PER_DOUBLING), _MOST_BUCKETS)] += tuples
    keys = Counter(reading.keys)
    commonest, credits = _commonest(keys, keys)
    labelled = {_label(reading.show(key)): count for key, count in commonest.items()}
    busy_us = max(0, reading.ended_us - reading.began_us)
    return Span(*reading[:4], busy_us, dict(+latencies), keys.total(), labelled, credits)


def _commonest(counts: Mapping[K, int], credits: Counter[K]) -> tuple[dict[K, int], list[int]]:
    """The commonest keys, by Misra and Gries's algorithm. Keeping the highest counts instead would miss a common key
    that comes a few at a time.
    """
    ranked = credits.most_common(_MOST_KEYS + 1)
    toll = ranked[-1][1] if len(ranked) > _MOST_KEYS else 0
    kept = {key: credit - toll for key, credit in ranked if credit > toll}
    return {key: counts[key] for key in kept}, list(kept.values())


def _label(key: str) -> str:
    """A key cut short for display. A hash keeps apart long keys that start alike."""
    short = _cut(key, _KEY_BYTES)
    return key if short == key else f"{short}#{xxh32_hexdigest(key.encode(errors='backslashreplace'))}"


def _cut(text: str, size: int) -> str:
    data = text.encode(errors="backslashreplace")
    return data[:size].decode(errors="ignore") + "…" * (len(data) > size)
