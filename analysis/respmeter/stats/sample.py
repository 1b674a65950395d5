"""The runs of one case. Every figure that respmeter shows, compares or exports is made here."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from respmeter.metrics import CAVEATS, UNDELIVERED, Combine, Metric, Pace, cpu_of
from respmeter.results.generator.histogram import Histogram
from respmeter.results.measurement import LATENCY, Measurement, Offered
from respmeter.results.model import ROLES, SERVER_SIDE
from respmeter.scenario.setups import Setup
from respmeter.stats.estimators import intervals
from respmeter.stats.estimators.bands import Band, band
from respmeter.stats.figure import Caveat, Change, Estimate

OTHER_LOAD = Caveat("other_load", "the rates differ", voids=True)
MOST_TIME_STEPS = 100
BAND_EDGES_MS = np.logspace(-3, 5, 8 * 16 + 1)


@dataclass(frozen=True)
class LatencyOverTime:
    ends: NDArray[np.float64]  # of the steps, in seconds
    p99_ms: NDArray[np.float64]
    counts: NDArray[np.int64]  # a row per step, and a column per band of BAND_EDGES_MS


def _merged(runs: Sequence[Measurement], name: str) -> Histogram:
    """Empty unless every run has one."""
    parts = [run.histogram(name) for run in runs]
    return Histogram.merge(parts if all(part.count for part in parts) else ())


def _combined(runs: Sequence[Measurement], metric: Metric) -> float:
    """The tests of one repeat as one value."""
    values = np.array([metric.value(run) for run in runs], dtype=float)
    if len(runs) > 1 and metric.percentile:
        return _merged(runs, metric.percentile[0]).percentile_ms(metric.percentile[1])
    if len(runs) == 1:
        return float(values[0])
    # A test without lookups has no hit ratio, and leaves it to the others.
    return _of_values(values[np.isfinite(values)], metric).value


def _is_geometric(metric: Metric, *samples: NDArray[np.float64]) -> bool:
    """A run that gave zero must count, and has no logarithm."""
    return metric.combine != Combine.MEAN and all((values > 0).all() for values in samples)


def _of_values(values: NDArray[np.float64], metric: Metric) -> Estimate:
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else math.nan)
    if metric.combine == Combine.LARGEST:
        return Estimate(float(values.max()))
    mean = intervals.geometric_mean(values) if _is_geometric(metric, values) else intervals.positive_mean(values)
    # Percentiles cannot be averaged, so without their histograms they have a median.
    middle = metric.combine in (Combine.MEDIAN, Combine.MERGED_HISTOGRAM)
    return intervals.holding(float(np.median(values)), mean) if middle else mean


class Sample:
    """The unit is a repeat. Where the runs are of several tests, each repeat's are taken together."""

    def __init__(self, runs: Iterable[Measurement]) -> None:
        self.runs = list(runs)
        self._repeats: dict[int, list[Measurement]] = defaultdict(list)
        for run in self.runs:
            self._repeats[run.run.repeat].append(run)
        self._values: dict[Metric, dict[int, float]] = {}
        self._estimates: dict[Metric, Estimate] = {}

    def __len__(self) -> int:
        return len(self._repeats)

    @property
    def first(self) -> Measurement:
        """It has the labels of them all."""
        return self.runs[0]

    @property
    def offered(self) -> Offered:
        return self.first.offered if self.runs else Offered()

    @property
    def warnings(self) -> list[str]:
        return sorted({warning.name for run in self.runs for warning in run.warnings})

    def only(self, repeats: Iterable[int]) -> "Sample":
        wanted = list(repeats)
        if wanted == list(self._repeats):
            return self  # with what it has worked out
        return Sample(run for repeat in wanted for run in self._repeats.get(repeat, ()))

    def commands(self) -> dict[str, "Sample"]:
        """Empty unless the test has several."""
        names = dict.fromkeys(name for run in self.runs for name in run.commands)
        found = {name: Sample(run.commands[name] for run in self.runs if name in run.commands) for name in names}
        return found if len(found) > 1 else {}

    def histogram(self, name: str = LATENCY) -> Histogram:
        return _merged(self.runs, name)

    def values(self, metric: Metric) -> dict[int, float]:
        """By repeat, of those that measured it."""
        if metric not in self._values:
            found = {repeat: _combined(runs, metric) for repeat, runs in sorted(self._repeats.items())}
            self._values[metric] = {repeat: value for repeat, value in found.items() if math.isfinite(value)}
        return self._values[metric]

    def _array(self, metric: Metric) -> NDArray[np.float64]:
        return np.array(list(self.values(metric).values()), dtype=float)

    def caveats(self, metric: Metric) -> tuple[Caveat, ...]:
        names = [name for name in (*metric.voided_by, *metric.doubted_by) if name in self.warnings]
        return tuple(Caveat(name, CAVEATS[name], name in metric.voided_by) for name in names)

    def estimate(self, metric: Metric) -> Estimate:
        if metric not in self._estimates:
            self._estimates[metric] = self._estimate(metric)
        return self._estimates[metric]

    def _estimate(self, metric: Metric) -> Estimate:
        found = _of_values(values := self._array(metric), metric)
        if metric.of_fault and len(values) < len(self):
            return Estimate(math.nan)
        if not found.known:
            return found
        if metric.combine == Combine.MEDIAN:
            found = intervals.holding(float(np.nanmedian([metric.value(run) for run in self.runs])), found)
        if metric.percentile and len(values) > 1:
            merged = self.only(self.values(metric)).histogram(metric.percentile[0])
            if merged.count:
                # One slow run can decide the merged tail alone.
                spread = _of_values(values, replace(metric, combine=Combine.GEOMETRIC_MEAN))
                found = intervals.holding(merged.percentile_ms(metric.percentile[1]), spread)
        lower_bound = metric.needs == Pace.FIXED_RATE and any(run.is_lower_bound for run in self.runs)
        lower_bound |= UNDELIVERED.name in metric.voided_by and UNDELIVERED.name in self.warnings
        return replace(found, runs=len(values), caveats=self.caveats(metric), is_lower_bound=lower_bound)

    def _against(
        self, other: "Sample", metric: Metric, paired: bool, figure: Callable[["Sample", "Sample"], Estimate]
    ) -> Change:
        sides = self, other
        shared = sorted(self.values(metric).keys() & other.values(metric).keys())
        ours, theirs = (side.only(shared) for side in sides) if paired else sides
        after, before = ours.estimate(metric), theirs.estimate(metric)
        caveats = tuple(dict.fromkeys(after.caveats + before.caveats))
        if metric.needs == Pace.FIXED_RATE and len({(side.offered.paced, side.offered.rps) for side in sides}) > 1:
            caveats += (OTHER_LOAD,)
        usable = after.known and before.known and not any(caveat.voids for caveat in caveats)
        found = figure(ours, theirs) if usable else Estimate(math.nan)
        return Change(
            *(found.value, found.low, found.high, min(after.runs, before.runs), caveats),
            after=after.value,
            before=before.value,
            leaves_out=paired and any(len(side.values(metric)) > len(shared) for side in sides),
        )

    def compare(self, other: "Sample", metric: Metric, paired: bool = True) -> Change:
        """The change from `other` as a fraction. Paired, only repeats that both have count."""

        def figure(ours: Sample, theirs: Sample) -> Estimate:
            after, before = ours._array(metric), theirs._array(metric)
            if _is_geometric(metric, after, before):
                interval = (intervals.overhead if paired else intervals.unpaired_overhead)(after, before)
            else:
                interval = intervals.change_of_means(after, before, paired)
            reference = theirs.estimate(metric).value or math.nan
            return intervals.holding(ours.estimate(metric).value / reference - 1, interval)

        return self._against(other, metric, paired, figure)

    def subtract(self, other: "Sample", metric: Metric) -> Change:
        """The same as a difference, in the metric's unit."""

        def figure(ours: Sample, theirs: Sample) -> Estimate:
            interval = intervals.difference(ours._array(metric), theirs._array(metric))
            return intervals.holding(ours.estimate(metric).value - theirs.estimate(metric).value, interval)

        return self._against(other, metric, True, figure)

    def cpu_parts(self) -> dict[str, tuple[float, float]]:
        """By role, user and system µs per operation. The parts of the server's side add up to its CPU figure."""
        parts: dict[str, tuple[float, float]] = {}
        for roles in (SERVER_SIDE, *((role,) for role in ROLES if role not in SERVER_SIDE)):
            whole = cpu_of(roles)
            if (total := self.estimate(whole).value) >= 0:
                runs = [run for run in self.runs if whole.value(run) >= 0]
                present = [role for role in roles if role in runs[0].window.usage]
                kinds = ("user_seconds", "system_seconds")
                used = np.nansum([[[run.cpu_us_per("ops", [r], k) for k in kinds] for r in present] for run in runs], 0)
                parts |= dict(zip(present, map(tuple, (total * used / (used.sum() or 1)).tolist()), strict=True))
        return parts

    def rate_over_time(self) -> tuple[NDArray[np.float64], Band]:
        """The ends of the slices, and the repeats' operations in the second before each."""
        series = [run.slices for run in self.runs if len(run.slices.whole("t"))]
        rates = band([slices.recent_rates() for slices in series] or [np.empty(0)])
        return series[0].whole("t")[: len(rates.mean)] if series else np.empty(0), rates

    def backlog_over_time(self) -> tuple[NDArray[np.float64], Band]:
        """The ends of the slices, and the repeats' backlog then. The last is left out, since it includes the drain."""
        series = [run.slices for run in self.runs if len(run.slices.backlog) > 1]
        found = band([np.array(slices.backlog[:-1], dtype=float) for slices in series] or [np.empty(0)])
        return series[0].column("t")[: len(found.mean)] if series else np.empty(0), found

    @cached_property
    def latency_over_time(self) -> LatencyOverTime:
        """Kept in this small form, since decoding the slices is most of the work on a long study."""
        steps = self.histograms_over_time(MOST_TIME_STEPS) if self.runs else []
        return LatencyOverTime(
            np.array([end for end, _ in steps]),
            np.array([part.percentile_ms(99) for _, part in steps]),
            np.array([part.counts_between(BAND_EDGES_MS) for _, part in steps]),
        )

    def histograms_over_time(self, most: int) -> list[tuple[float, Histogram]]:
        """The repeats' merged slices in at most so many steps, each with its end, until the shortest repeat ends."""
        times = min((run.slices.whole("t") for run in self.runs), key=len)
        repeats = [own[: len(times)] for run in self.runs if (own := run.slices.payloads())]
        width = max(math.ceil(len(times) / most), 1)
        return [
            (times[: at + width][-1], Histogram.of_payloads(one for own in repeats for one in own[at : at + width]))
            for at in range(0, len(times) if repeats else 0, width)
        ]


def are_alike(samples: Sequence[Sample], metric: Metric) -> bool:
    """Whether samples that share their repeats differ no more than chance would have them."""
    repeats = sorted({repeat for sample in samples for repeat in sample.values(metric)})
    return intervals.all_alike([[sample.values(metric).get(at, math.nan) for at in repeats] for sample in samples])


def samples_of(measurements: Iterable[Measurement]) -> list[Sample]:
    """One for each server, setup, workload and test. By name, since the order of runs is random; tests keep theirs."""
    cases: dict[tuple[str, str, bool, str], dict[str, list[Measurement]]] = defaultdict(lambda: defaultdict(list))
    for measurement in measurements:
        run = measurement.run
        key = run.workload, run.server, not Setup.parse(run.setup).is_plain, run.setup
        cases[key][measurement.test].append(measurement)
    return [Sample(runs) for _, tests in sorted(cases.items()) for runs in tests.values()]
