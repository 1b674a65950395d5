"""Bencher Metric Format. Its own measures are `throughput` in operations per second and `latency` in nanoseconds."""

import json
from collections.abc import Sequence

from respmeter.metrics import MEAN_LATENCY
from respmeter.report.exports.cases import in_nanoseconds, name_of, named, named_ratios, tracked
from respmeter.results.measurement import Measurement
from respmeter.stats.figure import Estimate
from respmeter.stats.judgement import Comparison
from respmeter.stats.sample import Sample

_LONGEST_NAME = 1000  # in bytes; Bencher takes 1024, and twins get a number


def _metric(estimate: Estimate, factor: float) -> dict[str, float]:
    bounds = {"lower_value": estimate.low, "upper_value": estimate.high} if estimate.bounded else {}
    return {key: float(f"{value * factor:.10g}") for key, value in ({"value": estimate.value} | bounds).items()}


def _measures(case: Sample) -> dict[str, dict[str, float]]:
    found = {}
    for metric in (*tracked(), MEAN_LATENCY):
        if (estimate := case.estimate(metric)).known:
            unit, factor = in_nanoseconds(metric)
            slug = unit.replace("/", "-per-") if factor > 1 else metric.name
            slug = "latency" if metric is MEAN_LATENCY else f"latency-{slug}" if metric.percentile else slug
            found[slug] = _metric(estimate, factor)
    return found


def _spell(name: str) -> str:
    return name.encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore")


def render(measurements: Sequence[Measurement]) -> str:
    found = {
        name: measures
        for name, case in named(measurements, lambda case: _spell(name_of(case))).items()
        if (measures := _measures(case))
    }
    return json.dumps(found, indent=1, allow_nan=False) + "\n"


def render_ratios(comparisons: Sequence[Comparison]) -> str:
    found: dict[str, dict[str, dict[str, float]]] = {}
    for name, one in named_ratios(comparisons, _spell):
        found.setdefault(name, {})[f"{one.metric.name.replace('_', '-')}-ratio"] = _metric(one.ratio, 1)
    return json.dumps(found, indent=1, allow_nan=False) + "\n"
