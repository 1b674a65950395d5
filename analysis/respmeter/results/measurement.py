"""One test of one run, whoever measured it. What its source did not tell is absent, never zero."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from respmeter.results import outage
from respmeter.results.generator.histogram import Histogram, unpack
from respmeter.results.generator.records import Drop, Gap, LossPeriod
from respmeter.results.model import SERVER_SIDE, ResultWarning, RunRecord, Window
from respmeter.results.outage import Outage
from respmeter.text import as_typed

LATENCY = "latency"
LABELS = ("server", "setup", "workload", "test", "repeat")
SLICE_FIELDS = ("t", "seconds", "ops", "errors", "hits", "misses", "ops_last_second")


def percentile_name(percent: float) -> str:
    return "max" if percent == 100 else f"p{as_typed(percent)}"


@dataclass(frozen=True)
class Slices:
    table: NDArray[np.float64]  # a row per slice, a column per SLICE_FIELDS
    length: float  # of a whole slice
    histograms: Callable[[], list[str]] = list  # read on demand, since they are most of a large result
    stated_ms: Sequence[Mapping[str, float]] = ()  # each one's latency, from a source without histograms
    backlog: Sequence[int] = ()  # at each one's end, where messages were followed
    jobs: Sequence[int] = ()  # that each completed without an error, where writes were followed by WAIT
    kept: Sequence[bytes] = field(default=(), repr=False)  # the histograms as they were unpacked to check them

    def __len__(self) -> int:
        return len(self.table)

    def column(self, name: str) -> NDArray[np.float64]:
        return self.table[:, SLICE_FIELDS.index(name)]

    def whole(self, name: str) -> NDArray[np.float64]:
        """Without a last slice that the end of the window cut short."""
        whole = self.column("seconds") > self.length * 0.999
        return self.column(name)[whole if whole.any() else np.isfinite(self.column("seconds"))]

    def recent_rates(self) -> NDArray[np.float64]:
        """Over the second before each whole slice's end, or else over the slice."""
        told = self.whole("ops_last_second")
        return np.where(np.isfinite(told), told, self.whole("ops") / self.whole("seconds"))

    def payloads(self) -> Sequence[bytes]:
        """For Histogram.of_payloads()."""
        return self.kept or [unpack(text) for text in self.histograms()]

    def percentiles_ms(self, percents: Sequence[float]) -> NDArray[np.float64]:
        """A row per slice."""
        rows = [Histogram.of_payloads([one]).percentiles_ms(percents).tolist() for one in self.payloads()] or [
            [stated.get(percentile_name(percent), math.nan) for percent in percents] for stated in self.stated_ms
        ]
        return np.array(rows, dtype=float).reshape(-1, len(percents))


NO_SLICES = Slices(np.empty((0, len(SLICE_FIELDS))), 1)


@dataclass(frozen=True)
class Offered:
    """The load that was asked for."""

    paced: bool = False  # latency counts from when a request was due
    rps: float = 0
    connections: int | None = None
    pipeline: int | None = None
    settings: Mapping[str, str] = field(default_factory=dict)  # in the words of the tool that made it


@dataclass(frozen=True)
class Measurement:
    run: RunRecord  # its labels, and how it was set up
    window: Window  # its test's name, and what the rig saw of it
    offered: Offered = Offered()
    began: float = 0  # Unix time
    seconds: float = math.nan
    counts: Mapping[str, int] = field(default_factory=dict)
    stated: Mapping[str, float] = field(default_factory=dict)  # as printed: ops_per_sec, hit_ratio, mean, p50, ...
    encoded: Mapping[str, str] = field(default_factory=dict)  # histograms, by name
    slices: Slices = NO_SLICES
    commands: Mapping[str, "Measurement"] = field(default_factory=dict)
    warnings: Sequence[ResultWarning] = ()
    drops: Sequence[Drop] = ()
    is_lower_bound: bool = False  # some requests had no reply, so their latency was more than was recorded
    errors_by_kind: Mapping[str, int] = field(default_factory=dict)
    gaps: Sequence[Gap] = ()
    failovers: Sequence[float] = ()  # when the generator turned to another primary
    lost_periods: Sequence[LossPeriod] = ()

    @property
    def test(self) -> str:
        return self.window.test

    @property
    def labels(self) -> dict[str, str | int | None]:
        run = self.run
        return dict(zip(LABELS, (run.server, run.setup or None, run.workload, self.test, run.repeat), strict=True))

    @cached_property
    def _decoded(self) -> dict[str, Histogram]:
        return {}

    def histogram(self, name: str = LATENCY) -> Histogram:
        """Empty if there is none."""
        if name not in self._decoded:
            self._decoded[name] = Histogram.decode(*filter(None, [self.encoded.get(name)]))
        return self._decoded[name]

    @cached_property
    def outage(self) -> Outage:
        """Unknown unless the run had a fault or a gap, or was made to count lost writes."""
        if not (self.gaps or "acknowledged" in self.counts or any(step.node for step in self.window.steps)):
            return Outage()
        ends = self.slices.whole("t")
        # The WAIT after a refused write is a good reply, but nobody was served by it.
        served = np.array(self.slices.jobs[: len(ends)], dtype=float) if self.slices.jobs else self.slices.whole("ops")
        counts = outage.SliceCounts(ends, served, self.slices.length)
        return outage.find(counts, self.gaps, self.window.steps)

    def warns(self, name: str) -> bool:
        return any(warning.name == name for warning in self.warnings)

    def count(self, name: str) -> float:
        return self.counts.get(name, math.nan)

    def rate(self, name: str) -> float:
        return self.stated.get(f"{name}_per_sec", self.count(name) / self.seconds)

    def share(self, part: str, rest: str) -> float:
        return self.count(part) / (self.count(part) + self.count(rest) or math.nan)

    def hit_ratio(self) -> float:
        return self.stated.get("hit_ratio", self.share("hits", "misses"))

    def percentile_ms(self, percent: float, histogram: str = LATENCY) -> float:
        """As the source printed it, if it did: other tools round the rank differently."""
        stated = self.stated.get(percentile_name(percent)) if histogram == LATENCY else None
        return self.histogram(histogram).percentile_ms(percent) if stated is None else stated

    def cpu_us_per(self, count: str, roles: Sequence[str] = SERVER_SIDE, part: str = "cpu_seconds") -> float:
        """NaN where the first role's CPU time is unknown."""
        usage = self.window.usage
        seconds: float = sum(getattr(usage[role], part) for role in roles if role in usage)
        return 1e6 * seconds / (self.count(count) or math.nan) if roles[0] in usage else math.nan

    def megabytes(self, roles: Sequence[str] = SERVER_SIDE) -> float:
        sizes = [self.window.usage[role].memory_bytes or math.nan for role in roles if role in self.window.usage]
        return sum(sizes) / 1e6 if roles[0] in self.window.usage else math.nan
