"""The comparisons that a study is about. Its report opens with them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from respmeter.metrics import CAPACITY, CPU, METRICS, P99, THROUGHPUT, Metric, Pace
from respmeter.results.measurement import Measurement
from respmeter.scenario.plan import Plan
from respmeter.stats.figure import Change
from respmeter.stats.precision import precision_of
from respmeter.stats.sample import Sample


@dataclass(frozen=True)
class Contender:
    """A variant under a workload, whose tests are taken together."""

    server: str
    setup: str
    workload: str
    sample: Sample


@dataclass(frozen=True)
class Contest:
    """The entries that measured one metric under one workload, or under several where those are what is compared."""

    metric: Metric
    workloads: list[str]
    entries: list[Contender]
    baseline: Contender  # not among the entries if it has no result

    @property
    def others(self) -> list[Contender]:
        return [entry for entry in self.entries if entry is not self.baseline]

    def change(self, entry: Contender) -> Change:
        return entry.sample.compare(self.baseline.sample, self.metric)


@dataclass(frozen=True)
class LeadingComparison:
    contest: Contest
    entry: Contender
    change: Change

    @property
    def precision(self) -> float:
        return precision_of(self.change)


def _metrics(plan: Plan, paced: dict[str, bool]) -> Iterator[tuple[Metric, list[str]]]:
    """Each with the workloads under which it means something."""
    searches = [name for name in paced if plan.workloads[name].capacity]
    if plan.report.lead:
        metrics, rest = [METRICS[name] for name in plan.report.lead], list(paced)
    else:
        yield CAPACITY, searches
        rest = [name for name in paced if name not in searches]
        metrics = [CPU, P99 if all(paced[name] for name in rest) else THROUGHPUT]
    for metric in metrics:
        pace = metric.needs or metric.ranked_at
        suited = [name for name in rest if not pace or paced[name] == (pace == Pace.FIXED_RATE)]
        yield metric, suited if suited or metric.needs else rest


def by_case(measurements: Iterable[Measurement]) -> dict[tuple[str, str, str], list[Measurement]]:
    """By server, setup and workload."""
    found = defaultdict(list)
    for one in measurements:
        found[one.run.server, one.run.setup, one.run.workload].append(one)
    return found


def contests(plan: Plan, measurements: Iterable[Measurement]) -> list[Contest]:
    """By the scenario's `lead`. Without one, by capacity, CPU, and throughput or else p99."""
    runs = by_case(measurements)
    offered = {workload: found[0].offered.paced for (_, _, workload), found in runs.items()}
    paced = {name: offered[name] for name, load in plan.workloads.items() if name in offered and load.is_steady}
    variants = plan.variants
    cases = [(server, setup, name) for server, setup in variants.keys for name in paced]
    entries = {case: Contender(*case, Sample(runs.get(case, ()))) for case in cases}
    (server, setup), workload = variants.reference()
    found = []
    for metric, names in _metrics(plan, paced):
        for group in [names] if plan.report.across == "workloads" else [[name] for name in names]:
            if known := [each for each in entries.values() if each.workload in group and each.sample.values(metric)]:
                baseline = entries[server, setup, workload if workload and workload in group else group[0]]
                found.append(Contest(metric, group, known, baseline))
    return found


def leading_comparisons(plan: Plan, measurements: Iterable[Measurement]) -> list[LeadingComparison]:
    """Every entry against the baseline, by the first metric that was measured. No repeats sharpen a void one."""
    found = contests(plan, measurements)
    first = [contest for contest in found if contest.metric == found[0].metric]
    return [LeadingComparison(contest, entry, contest.change(entry)) for contest in first for entry in contest.others]
