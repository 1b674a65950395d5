"""Refuses stored figures that no measurement can have given. Each check raises ValueError."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from respmeter.results.generator.histogram import Histogram
from respmeter.results.imported import ImportManifest
from respmeter.results.model import GateManifest, Record, RunRecord
from respmeter.scenario.gate import SIDES

LARGEST = 2**64  # of the generator's counters
_RISING = ("min", "p50", "p90", "p95", "p99", "p99.9", "p99.99", "max")


def _numbers(value: Any, place: str = "") -> Iterator[tuple[str, float]]:
    if isinstance(value, int | float):
        yield place.lstrip("."), value
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _numbers(inner, f"{place}.{key}")
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _numbers(inner, place)


def check_range(table: Mapping[str, Any], least: float = 0) -> None:
    """Of every number in the table, however deep. NaN is in no range."""
    for place, number in _numbers(table):
        if not least <= number <= LARGEST:
            raise ValueError(f"{place} cannot be {number!s:.24}")


def _check_gate(manifest: GateManifest) -> None:
    check_range(manifest.gate.model_dump())
    if not manifest.gate.cases:
        raise ValueError("it has no cases")
    for side in SIDES:
        if side not in manifest.plan.servers or f"server {side}" not in manifest.environment.programs:
            raise ValueError(f"it does not describe the {side}")
    for case in manifest.gate.cases:
        known = case.workload in manifest.plan.workloads and manifest.tests.get(case.workload)
        if not known or set(case.setups) != set(SIDES) or not (case.tolerances or case.limits):
            raise ValueError(f"the case {case.name} lacks its workload, a side or its rules")


def check_manifest(manifest: Record) -> None:
    check_range(manifest.model_dump(include={"environment"}), -LARGEST)
    if isinstance(manifest, GateManifest):
        _check_gate(manifest)
    if isinstance(manifest, ImportManifest) and any(run.file not in manifest.tools for run in manifest.runs):
        raise ValueError("a run is of a file that it does not list")


def check_run(run: RunRecord) -> None:
    """A fork may begin before its window, and a server's counters fall when it restarts, so those may be negative."""
    table = run.model_dump()
    check_range(table, -LARGEST)
    if run.shared_cores and not run.cores:
        raise ValueError("it shared cores, but names none")
    for window in table["windows"]:
        spans = [span | {"start": 0} for span in (*window["steps"], *window["forks"])]
        check_range({"usage": window["usage"], "steps": spans, "shares": window["shares"]}, -1e-6)  # of rounding
    check_range({key: table[key] for key in ("trials", "prefill_seconds", "wall_seconds", "fsync_ms", "idle_rtt_ms")})


def _check_percentiles(summary: Mapping[str, Any]) -> None:
    """Each may be a sample or two from the histogram's, since HdrHistogram's C library rounds a rank its own way."""
    histogram = Histogram.decode(summary["histogram"])
    stated = {name: ms for name, ms in summary["latency_ms"].items() if name in _RISING[1:-1] and histogram.count}
    slack = 200 / max(histogram.count, 1)
    percents = [[float(name[1:]) - slack, min(float(name[1:]) + slack, 100)] for name in stated]
    for (name, ms), (low, high) in zip(stated.items(), histogram.percentiles_ms(percents), strict=True):
        if not 0.99 * low - 0.001 <= ms <= 1.01 * high + 0.001:
            raise ValueError(f"{name} of {summary['test']} is {ms:g} ms, but its histogram says {high:g}")


def check_summary(summary: Mapping[str, Any]) -> None:
    check_range(summary)
    _check_percentiles(summary)
    seconds = summary["seconds"]
    for name, part in ((summary["test"], summary), *summary["commands"].items()):
        ops, rate, latency = part["ops"], part["ops_per_sec"], part["latency_ms"]
        if not math.isclose(rate * seconds, ops, rel_tol=0.01, abs_tol=0.01 * seconds):
            raise ValueError(f"ops_per_sec of {name} is {rate:g}, but it has {ops} operations in {seconds:g} s")
        if any(part[count] > summary[count] for count in ("ops", "errors", "hits", "misses")):
            raise ValueError(f"{name} has higher counts than its whole test")
        percentiles = [latency[key] for key in _RISING if key in latency]
        if percentiles != sorted(percentiles) or latency.get("mean", 0) > 1.01 * latency.get("max", math.inf) + 0.001:
            raise ValueError(f"the latencies of {name} contradict each other")
