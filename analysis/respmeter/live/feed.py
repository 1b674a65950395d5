"""Gathers the slices of what is being measured, and hands their sums to each output about once a second."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from respmeter.results.generator.histogram import Histogram, mean_ms
from respmeter.results.generator.records import Slice

PERIOD = 1.0  # seconds
REMNANT = 0.1  # of the time of the update before

# By the name that is exported: the slice's field, and what it counts.
COUNTERS = {
    "operations": ("ops", "Replies other than errors"),
    "errors": ("errors", "Error replies"),
    "hits": ("hits", "Lookups that found their key"),
    "misses": ("misses", "Lookups that did not"),
    "sent_bytes": ("bytes_sent", "Protocol bytes sent"),
    "received_bytes": ("bytes_received", "Protocol bytes received"),
    "unanswered": ("unanswered", "Requests that got no reply"),
    "unsent": ("unsent", "Requests that were due but not sent"),
    "timeouts": ("timed_out", "Requests that passed their timeout"),
    "disconnects": ("disconnects", "Connections lost"),
}


@dataclass(frozen=True)
class Source:
    """The labels of a load."""

    server: str
    setup: str
    workload: str
    test: str


@dataclass(frozen=True)
class Update:
    """What all the generators of a source did since its last update."""

    source: Source
    counts: dict[str, int]  # by the names of COUNTERS
    seconds: float  # for which it had the load, so without the others' turns
    rate: float  # operations per one of those seconds
    latency: Histogram
    latency_sum: float  # in seconds
    is_remnant: bool = False  # such as the replies after a deadline: they count, but their rate and percentiles mislead

    def at_most(self, bounds: Sequence[float]) -> list[int]:
        """For each bound in seconds, the requests that took no longer."""
        edges_ms = 1000 * np.array([0, *bounds, np.inf]) + 1e-6  # a band leaves out its upper edge
        return [int(count) for count in np.cumsum(self.latency.counts_between(edges_ms))[:-1]]


class Output(Protocol):
    def begin(self, source: Source) -> None:
        """Its test is about to start."""

    def take(self, updates: Sequence[Update]) -> None: ...


def _rate(slices: Sequence[Slice]) -> float:
    seconds = sum(one.seconds for one in slices)
    return sum(one.ops for one in slices) / seconds if seconds else 0


def _sum(source: Source, generators: Sequence[Sequence[Slice]]) -> Update:
    slices = [one for own in generators for one in own]
    latency = Histogram.decode(*(one.histogram for one in slices))
    return Update(
        source=source,
        counts={name: sum(getattr(one, field) for one in slices) for name, (field, _) in COUNTERS.items()},
        seconds=max(sum(one.seconds for one in own) for own in generators),
        rate=sum(map(_rate, generators)),  # one may have been heard for a slice longer than another
        latency=latency,
        latency_sum=latency.count and latency.count * mean_ms(latency) / 1000,
    )


class Feed:
    """It has no thread, so runs that take turns are served between their turns."""

    def __init__(self, outputs: Sequence[Output]) -> None:
        self._outputs = outputs
        self._pending: dict[Source, list[list[Slice]]] = {}
        self._lengths: dict[Source, float] = {}
        self._flushed = time.monotonic()

    def begin(self, source: Source) -> None:
        self.flush()
        self._lengths[source] = 0
        for output in self._outputs:
            output.begin(source)

    def add(self, source: Source, generators: Sequence[Sequence[Slice]]) -> None:
        """`generators` has the new slices of each."""
        for pending, own in zip(self._pending.setdefault(source, [[] for _ in generators]), generators, strict=True):
            pending += own
        # Slices come in step with the period, and the one that completes it may be a little early.
        if time.monotonic() - self._flushed >= 0.9 * PERIOD:
            self.flush()

    def _update(self, source: Source, generators: Sequence[Sequence[Slice]]) -> Update:
        update = _sum(source, generators)
        before, self._lengths[source] = self._lengths.get(source, 0), update.seconds
        return replace(update, is_remnant=update.seconds < REMNANT * before)

    def flush(self) -> None:
        pending, self._pending = self._pending, {}
        self._flushed = time.monotonic()
        if updates := [self._update(source, own) for source, own in pending.items() if any(own)]:
            for output in self._outputs:
                output.take(updates)
