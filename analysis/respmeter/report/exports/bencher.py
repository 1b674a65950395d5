"""Bencher Metric Format. Its own measures are `throughput` in operations per second and `latency` in nanoseconds."""

import json
from collections.abc import Sequence

from respmeter.report.cases import Case, named
from respmeter.results.reader import AnyMeasurement
from respmeter.stats.intervals import Estimate

_LONGEST_NAME = 1000  # in bytes; Bencher takes 1024, and twins get a number


def _metric(estimate: Estimate, factor: float) -> dict[str, float]:
    bounds = {"lower_value": estimate.low, "upper_value": estimate.high} if estimate.bounded else {}
    return {key: float(f"{value * factor:.10g}") for key, value in ({"value": estimate.value} | bounds).items()}


def _measures(case: Case) -> dict[str, dict[str, float]]:
    figures = {
        "throughput": (case.mean("ops_per_sec"), 1.0),
        "latency": (case.mean("mean_ms"), 1e6),
        "latency-p50-ns": (case.percentile(50), 1e6),
        "latency-p99-ns": (case.percentile(99), 1e6),
        "cpu-ns-per-op": (case.mean("cpu_us_per_op"), 1e3),
    }
    return {slug: _metric(estimate, factor) for slug, (estimate, factor) in figures.items() if estimate.known}


def _name(case: Case) -> str:
    return case.name.encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore")


def render(measurements: Sequence[AnyMeasurement]) -> str:
    found = {name: measures for name, case in named(measurements, _name).items() if (measures := _measures(case))}
    return json.dumps(found, indent=1, allow_nan=False) + "\n"
