"""Measurements of any origin, grouped into the repeats of one case, with each figure's estimate."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from respmeter.results.frames import Row, run_row
from respmeter.results.histogram import Histogram
from respmeter.results.reader import AnyMeasurement, Measurement
from respmeter.stats import intervals
from respmeter.stats.intervals import Estimate


@dataclass(frozen=True)
class Case:
    server: str
    setup: str  # empty for imported results
    workload: str
    test: str
    runs: Sequence[AnyMeasurement]

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.workload, self.test, self.server, self.setup)))

    @property
    def warnings(self) -> list[str]:
        return sorted({warning.name for run in self.runs for warning in run.warnings})

    @cached_property
    def rows(self) -> list[Row]:
        return list(map(run_row, self.runs))

    @cached_property
    def histogram(self) -> Histogram:
        """Empty unless every run has one."""
        parts = [run.histogram for run in self.runs]
        return Histogram.merge(parts if all(part.count for part in parts) else ())

    def values(self, column: str) -> NDArray[np.float64]:
        """Of a column of the runs' frame; NaN where it is missing."""
        return np.array([row[column] for row in self.rows], dtype=float)

    def mean(self, column: str) -> Estimate:
        return intervals.positive_mean(self.values(column))

    def percentiles(self, percent: float) -> NDArray[np.float64]:
        """Each run's own. An imported one is as its file printed it: other tools round the rank differently."""
        if self.histogram.count and isinstance(self.runs[0], Measurement):
            return np.array([run.histogram.percentile_ms(percent) for run in self.runs])
        return self.values(f"p{percent:g}_ms".replace(".", "_"))

    def percentile(self, percent: float) -> Estimate:
        """From the merged histograms. Percentiles cannot be averaged, so without them it is the runs' median."""
        own = self.percentiles(percent)
        if self.histogram.count and len(own) > 1:
            return intervals.percentile(self.histogram.percentile_ms(percent), own)
        known = own[np.isfinite(own)]
        return intervals.percentile(float(np.median(known)), known) if len(known) else Estimate(np.nan)


def cases_of(measurements: Sequence[AnyMeasurement]) -> list[Case]:
    """By name, since the order of the runs is random. A workload's tests stay in their own order."""
    groups: dict[tuple[str, str, str, str], list[AnyMeasurement]] = defaultdict(list)
    for measurement in measurements:
        run = measurement.run
        groups[run.server, run.setup, run.workload, measurement.test].append(measurement)
    cases = [Case(*key, runs) for key, runs in groups.items()]
    return sorted(cases, key=lambda case: (case.workload, case.server, not case.setup.startswith("plain"), case.setup))


def named(measurements: Sequence[AnyMeasurement], spell: Callable[[Case], str]) -> dict[str, Case]:
    """The cases under the names that a format allows. Those that it would spell alike are numbered, never mixed."""
    cases: dict[str, Case] = {}
    for case in cases_of(measurements):
        name, twins = spell(case), 1
        while name in cases:
            twins += 1
            name = f"{spell(case)}~{twins}"
        cases[name] = case
    return cases
