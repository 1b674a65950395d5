"""A study's measurements arranged for comparison: by variant, workload and test."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from respmeter.metrics import Metric
from respmeter.report import phrases
from respmeter.report.render import palette
from respmeter.results.measurement import Measurement, Offered
from respmeter.results.reader import Study
from respmeter.scenario.setups import Setup
from respmeter.stats.figure import Change
from respmeter.stats.leading import Contender, Contest, contests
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
        names = plan.variants.keys
        self._variants = {
            (server, setup): Variant(server, Setup.parse(setup), plan.variants.label(server, setup), colour)
            for (server, setup), colour in zip(names, palette.colours([setup for _, setup in names]), strict=True)
        }
        self._baselines = {variant: plan.variants.baseline(*key) for key, variant in self._variants.items()}
        self.variants = list(self._variants.values())
        self.reference = self._variants[plan.variants.reference()[0]]  # the study's baseline
        self.compared = [variant for variant in self.variants if variant != self.reference]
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
        self.steady = [name for name in self.tests if plan.workloads[name].is_steady]
        self.slugs = _file_names(list(plan.workloads))
        self.short_names = phrases.short_names([*plan.workloads, *(test for found in tests.values() for test in found)])

    @cached_property
    def contests(self) -> list[Contest]:
        return contests(self.plan, self.study.measurements)

    def short(self, name: str) -> str:
        """A workload or a test, as the page calls it."""
        return self.short_names.get(name, name)

    def name_of(self, contest: Contest, entry: Contender) -> str:
        label, workload = self.variant(entry.server, entry.setup).label, self.short(entry.workload)
        if len(contest.workloads) == 1:
            return label
        return f"{label}/{workload}" if len(self.variants) > 1 else workload

    def load_title(self, workload: str) -> str:
        offered, tests = self.offered[workload], list(map(self.short, self.tests[workload]))
        pace = "paced" if offered.paced else "at full load"
        pace = f"at {offered.rps:,.15g} requests per second" if offered.rps else pace
        return f"{self.short(workload)}: {phrases.listing(tests) if len(tests) < 5 else f'{len(tests)} tests'}, {pace}"

    def variant(self, server: str, setup: str) -> Variant:
        return self._variants[server, setup]

    def baseline(self, variant: Variant) -> Variant | None:
        key = self._baselines[variant]
        return self._variants[key] if key else None

    def sample(self, variant: Variant | None, workload: str, test: str | None = None) -> Sample:
        """Without a test, the workload's tests together."""
        return (variant and self._samples.get((variant, workload, test))) or Sample(())

    def change(self, variant: Variant, workload: str, test: str | None, metric: Metric) -> Change:
        """From the variant's baseline."""
        return self.sample(variant, workload, test).compare(self.sample(self.baseline(variant), workload, test), metric)

    def added(self, variant: Variant, workload: str, test: str | None, metric: Metric) -> Change:
        baseline = self.sample(self.baseline(variant), workload, test)
        return self.sample(variant, workload, test).subtract(baseline, metric)
