"""What the formats share: a name for each case, and the metrics that dashboards track."""

from collections.abc import Callable, Container, Sequence

from respmeter.metrics import METRICS, Metric
from respmeter.results.measurement import Measurement
from respmeter.stats.judgement import Comparison
from respmeter.stats.sample import Sample, samples_of


def name_of(case: Sample) -> str:
    labels = case.first.labels
    return "/".join(str(labels[key]) for key in ("workload", "test", "server", "setup") if labels[key])


def _unused(spelled: str, taken: Container[str]) -> str:
    name, twins = spelled, 1
    while name in taken:
        twins += 1
        name = f"{spelled}~{twins}"
    return name


def named(measurements: Sequence[Measurement], spell: Callable[[Sample], str]) -> dict[str, Sample]:
    """The cases under the names that a format allows. Those that it would spell alike are numbered, never mixed."""
    cases: dict[str, Sample] = {}
    for case in samples_of(measurements):
        cases[_unused(spell(case), cases)] = case
    return cases


def named_ratios(comparisons: Sequence[Comparison], spell: Callable[[str], str]) -> list[tuple[str, Comparison]]:
    """The same for a gate's comparisons. Those of one case and test share a name."""
    names: dict[tuple[str, str], str] = {}
    for key in dict.fromkeys((one.case, one.test) for one in comparisons):
        names[key] = _unused(spell("/".join(key)), names.values())
    return [(names[one.case, one.test], one) for one in comparisons]


def tracked() -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.tracked]


def in_nanoseconds(metric: Metric) -> tuple[str, float]:
    """For a time, a unit such as cpu-ns/op and the factor to it. Any other metric keeps its unit."""
    time, slash, per = metric.unit.partition("/")
    factor = {"µs": 1e3, "ms": 1e6}.get(time)
    return (f"{metric.name}-ns{slash}{per}", factor) if factor else (metric.unit, 1)
