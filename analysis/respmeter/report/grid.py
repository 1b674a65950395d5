"""A study's measurements arranged for comparison: by variant, workload, test and repeat."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from respmeter.report import palette, phrases
from respmeter.results.histogram import Histogram
from respmeter.results.reader import Measurement, Study
from respmeter.stats import intervals
from respmeter.stats.intervals import Estimate

Metric = Callable[[Measurement], float]


def throughput(measurement: Measurement) -> float:
    return measurement.summary.ops_per_sec


def server_cpu(measurement: Measurement) -> float:
    return measurement.cpu_us_per_op()


def latency(percent: float) -> Metric:
    return lambda measurement: measurement.histogram.percentile_ms(percent)


@dataclass(frozen=True)
class Variant:
    server: str
    setup: str
    label: str


def _file_names(workloads: list[str]) -> dict[str, str]:
    slugs = [re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40] for name in workloads]
    distinct = all(slugs) and len(set(slugs)) == len(slugs)
    return {
        name: slug if distinct else f"{index}{slug}"
        for index, (name, slug) in enumerate(zip(workloads, slugs, strict=True), 1)
    }


class Grid:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.plan = plan = study.manifest.plan
        self.variants = [
            Variant(server, setup, self._label(server, setup)) for server in plan.servers for setup in plan.setups
        ]
        self._cells: dict[tuple[str, str, str, str], list[Measurement]] = defaultdict(list)
        tests: dict[str, dict[str, None]] = defaultdict(dict)
        for measurement in study.measurements:
            run = measurement.run
            self._cells[run.server, run.setup, run.workload, measurement.test].append(measurement)
            tests[run.workload][measurement.test] = None
        # Only the workloads that have results.
        self.tests = {workload: list(tests[workload]) for workload in plan.workloads if workload in tests}
        # Where steps disturb the load on purpose, its own figures mean little.
        self.steady = [name for name in self.tests if not plan.workloads[name].steps]
        self.slugs = _file_names(list(plan.workloads))
        self._colours = dict(
            zip(self.variants, palette.colours([variant.setup for variant in self.variants]), strict=True)
        )

    def colour(self, variant: Variant) -> str:
        return self._colours[variant]

    def load_title(self, workload: str) -> str:
        start = self.workload_runs(workload)[0].start
        load = f"at {start.rps:,.0f} requests per second" if start.rps else "paced" if start.paced else "at full load"
        tests = self.tests[workload]
        return f"{workload}: {phrases.listing(tests) if len(tests) < 5 else f'{len(tests)} tests'}, {load}"

    def _label(self, server: str, setup: str) -> str:
        short = setup.replace("plain-plain", "plain").replace("native-native+", "native+")
        if len(self.plan.servers) == 1:
            return short if len(self.plan.setups) > 1 else server
        return f"{server}, {short}" if len(self.plan.setups) > 1 else server

    def variant(self, server: str, setup: str) -> Variant:
        return Variant(server, setup, self._label(server, setup))

    def baseline(self, variant: Variant) -> Variant | None:
        """A setup is compared with the first setup on its server, and that one with the first server."""
        first = self.variants[0]
        if variant == first:
            return None
        return self.variant(variant.server, first.setup) if variant.setup != first.setup else first

    def runs(self, variant: Variant, workload: str, test: str | None = None) -> list[Measurement]:
        tests = self.tests[workload] if test is None else [test]
        return [run for name in tests for run in self._cells.get((variant.server, variant.setup, workload, name), [])]

    def workload_runs(self, workload: str) -> list[Measurement]:
        return [run for variant in self.variants for run in self.runs(variant, workload)]

    def is_paced(self, workload: str) -> bool:
        return self.workload_runs(workload)[0].start.paced

    def by_repeat(self, variant: Variant, workload: str, tests: Sequence[str], metric: Metric) -> NDArray[np.float64]:
        """A value per block, NaN where its run is missing. Several tests give their geometric mean."""
        table = np.full((len(tests), self.plan.repeats), np.nan)
        for row, test in enumerate(tests):
            for measurement in self.runs(variant, workload, test):
                table[row, measurement.run.repeat - 1] = metric(measurement)
        return np.asarray(np.prod(table ** (1 / len(tests)), axis=0))

    def mean(self, variant: Variant, workload: str, tests: Sequence[str], metric: Metric) -> Estimate:
        return intervals.positive_mean(self.by_repeat(variant, workload, tests, metric))

    def against_baseline(
        self,
        variant: Variant,
        workload: str,
        tests: Sequence[str],
        metric: Metric,
        compare: Callable[[NDArray[np.float64], NDArray[np.float64]], Estimate] = intervals.overhead,
    ) -> Estimate:
        baseline = self.baseline(variant)
        if baseline is None:
            return Estimate(np.nan)
        return compare(*(self.by_repeat(side, workload, tests, metric) for side in (variant, baseline)))

    def merged(self, variant: Variant, workload: str, test: str) -> Histogram:
        return Histogram.merge(run.histogram for run in self.runs(variant, workload, test))

    def percentile(self, variant: Variant, workload: str, test: str, percent: float) -> Estimate:
        merged = self.merged(variant, workload, test).percentile_ms(percent)
        return intervals.percentile(merged, self.by_repeat(variant, workload, [test], latency(percent)))

    def has_warning(self, variant: Variant, workload: str, name: str) -> bool:
        return any(warning.name == name for run in self.runs(variant, workload) for warning in run.warnings)
