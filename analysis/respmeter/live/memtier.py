"""The outputs that memtier_benchmark's flags for live metrics ask for."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from respmeter.live.address import Address
from respmeter.live.exporters import BUCKETS, Exporters
from respmeter.live.feed import Output, Source, Update
from respmeter.memtier.live import LiveFlags
from respmeter.results.generator.histogram import Histogram
from respmeter.text import as_typed

DEFAULT_PERCENTS = (50, 99, 99.9)


class LatencyLines:
    """A line for each update on standard error, with the figures of the run so far in brackets."""

    def __init__(self, percents: Sequence[float]) -> None:
        self._percents = percents
        self._clear = "\r\033[K" * sys.stderr.isatty()  # the generator's progress line
        self._latency, self._operations, self._seconds = Histogram.merge([]), 0, 0.0

    def begin(self, source: Source) -> None:
        self._latency, self._operations, self._seconds = Histogram.merge([]), 0, 0.0

    def take(self, updates: Sequence[Update]) -> None:
        for update in updates:
            self._latency = Histogram.merge([self._latency, update.latency])
            self._operations += update.counts["operations"]
            self._seconds += update.seconds
            if update.is_remnant:
                continue
            parts = [f"{self._seconds:5.1f} s", f"{update.rate:.0f} ops/s ({self._operations / self._seconds:.0f})"]
            if lookups := update.counts["hits"] + update.counts["misses"]:
                parts.append(f"{update.counts['misses'] / lookups:.1%} misses")
            if update.latency.count:
                now, so_far = (one.percentiles_ms(self._percents) for one in (update.latency, self._latency))
                rows = zip(self._percents, now, so_far, strict=True)
                parts += [f"p{as_typed(percent)} {value:.3f} ms ({overall:.3f})" for percent, value, overall in rows]
            print(self._clear + "  ".join(parts), file=sys.stderr)


@contextmanager
def open_outputs(flags: LiveFlags | None, percents: Sequence[float]) -> Iterator[list[Output]]:
    if not flags:
        yield []
        return
    exporters = Exporters(
        prometheus=Address(*flags.prometheus) if flags.prometheus else None,
        statsd=Address(*flags.statsd) if flags.statsd else None,
        labels=dict(flags.labels),
        buckets=flags.buckets or BUCKETS,
        prefix=flags.prefix,
    )
    with exporters.open() as outputs:
        yield [*outputs, *([LatencyLines(percents or DEFAULT_PERCENTS)] if flags.prints_latencies else [])]
