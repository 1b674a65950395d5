"""What the formats share: a name for each case, and the metrics that dashboards track."""

from collections.abc import Callable, Sequence

from respmeter.metrics import METRICS, Metric
from respmeter.results.measurement import Measurement
from respmeter.stats.sample import Sample, samples_of


def name_of(case: Sample) -> str:
    labels = case.first.labels
    return "/".join(str(labels[key]) for key in ("workload", "test", "server", "setup") if labels[key])


def named(measurements: Sequence[Measurement], spell: Callable[[Sample], str]) -> dict[str, Sample]:
    """The cases under the names that a format allows. Those that it would spell alike are numbered, never mixed."""
    cases: dict[str, Sample] = {}
    for case in samples_of(measurements):
        name, twins = spell(case), 1
        while name in cases:
            twins += 1
            name = f"{spell(case)}~{twins}"
        cases[name] = case
    return cases


def tracked() -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.tracked]


def in_nanoseconds(metric: Metric) -> tuple[str, float]:
    """For a time, a unit such as cpu-ns/op and the factor to it. Any other metric keeps its unit."""
    time, slash, per = metric.unit.partition("/")
    factor = {"µs": 1e3, "ms": 1e6}.get(time)
    return (f"{metric.name}-ns{slash}{per}", factor) if factor else (metric.unit, 1)
