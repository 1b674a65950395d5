"""A study's measurements arranged for comparison: by variant, workload and test."""

import re
from collections import defaultdict
from dataclasses import dataclass

from respmeter.metrics import Metric
from respmeter.report import phrases
from respmeter.report.render import palette
from respmeter.results.measurement import Measurement, Offered
from respmeter.results.reader import Study
from respmeter.scenario.setups import Setup
from respmeter.stats.figure import Change
from respmeter.stats.sample import Sample


@dataclass(frozen=True)
class Variant:
    server: str
    setup: Setup
    label: str
    colour: str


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
        names = [(server, setup) for server in plan.servers for setup in plan.setups]
        self._variants = {
            (server, setup): Variant(server, Setup.parse(setup), self._label(server, Setup.parse(setup)), colour)
            for (server, setup), colour in zip(names, palette.colours([setup for _, setup in names]), strict=True)
        }
        self.variants = list(self._variants.values())
        runs: dict[tuple[Variant, str, str | None], list[Measurement]] = defaultdict(list)
        tests: dict[str, dict[str, Offered]] = defaultdict(dict)
        for measurement in study.measurements:
            run = measurement.run
            for test in (measurement.test, None):
                runs[self.variant(run.server, run.setup), run.workload, test].append(measurement)
            tests[run.workload][measurement.test] = measurement.offered
        self._samples = {key: Sample(found) for key, found in runs.items()}
        # Only the workloads that have results.
        self.tests = {workload: list(tests[workload]) for workload in plan.workloads if workload in tests}
        self.offered = {workload: tests[workload][names[0]] for workload, names in self.tests.items()}
        # Where steps disturb the load on purpose, its own figures mean little.
        self.steady = [name for name in self.tests if not plan.workloads[name].steps]
        self.slugs = _file_names(list(plan.workloads))

    def _label(self, server: str, setup: Setup) -> str:
        if len(self.plan.setups) == 1:
            return server
        return setup.label if len(self.plan.servers) == 1 else f"{server}, {setup.label}"

    def load_title(self, workload: str) -> str:
        offered, tests = self.offered[workload], self.tests[workload]
        pace = "paced" if offered.paced else "at full load"
        pace = f"at {offered.rps:,.0f} requests per second" if offered.rps else pace
        return f"{workload}: {phrases.listing(tests) if len(tests) < 5 else f'{len(tests)} tests'}, {pace}"

    def variant(self, server: str, setup: str) -> Variant:
        return self._variants[server, setup]

    def baseline(self, variant: Variant) -> Variant | None:
        """A setup is compared with the first setup on its server, and that one with the first server."""
        first = self.variants[0]
        if variant == first:
            return None
        return self.variant(variant.server, self.plan.setups[0]) if variant.setup != first.setup else first

    def sample(self, variant: Variant | None, workload: str, test: str | None = None) -> Sample:
        """Without a test, the workload's tests together."""
        return (variant and self._samples.get((variant, workload, test))) or Sample(())

    def change(self, variant: Variant, workload: str, test: str | None, metric: Metric) -> Change:
        """From the variant's baseline."""
        return self.sample(variant, workload, test).compare(self.sample(self.baseline(variant), workload, test), metric)

    def added(self, variant: Variant, workload: str, test: str | None, metric: Metric) -> Change:
        baseline = self.sample(self.baseline(variant), workload, test)
        return self.sample(variant, workload, test).subtract(baseline, metric)
