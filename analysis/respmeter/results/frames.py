"""Measurements as pandas frames. What was not measured is missing, not zero."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from respmeter.results.histogram import Histogram
from respmeter.results.imported import ImportedMeasurement
from respmeter.results.model import ROLES
from respmeter.results.reader import SLICE_FIELDS, AnyMeasurement, Measurement

Row = dict[str, Any]

KEYS = ("server", "setup", "workload", "test", "repeat")
_LATENCIES = {
    name: f"{name.replace('.', '_')}_ms"
    for name in ("min", "mean", "p50", "p90", "p95", "p99", "p99.9", "p99.99", "max")
}
_USAGE = {"user_seconds": "float", "system_seconds": "float", "memory_bytes": "Int64"}
_COUNTS = dict.fromkeys(("ops", "errors", "hits", "misses"), "Int64")
_RUN_COLUMNS = {
    **dict.fromkeys(("ops", "errors"), "Int64"),
    **dict.fromkeys(("ops_per_sec", "cpu_us_per_op", "seconds"), "float"),
    **dict.fromkeys(("jobs", "hits", "misses"), "Int64"),
    "hit_ratio": "float",
    "connects": "Int64",
    "asked_rps": "float",
    **dict.fromkeys(_LATENCIES.values(), "float"),
    **{f"{role}_{name}": kind for role in ROLES for name, kind in _USAGE.items()},
    "tls_version": "object",
    "tls_cipher": "object",
    "shared_cores": "boolean",
    "warnings": "object",
}
_SLICE_PERCENTS = {"p50": 50, "p99": 99, "p99.9": 99.9, "max": 100}
_SLICE_COLUMNS = {
    **dict.fromkeys(("t", "seconds"), "float"),
    **_COUNTS,
    **dict.fromkeys(("ops_per_sec", "ops_last_second", *(_LATENCIES[name] for name in _SLICE_PERCENTS)), "float"),
}


def _keys(measurement: AnyMeasurement) -> Row:
    run = measurement.run
    return dict(zip(KEYS, (run.server, run.setup or None, run.workload, measurement.test, run.repeat), strict=True))


def _latencies(latency_ms: dict[str, float]) -> Row:
    return {column: latency_ms.get(name) for name, column in _LATENCIES.items()}


def _measured(measurement: Measurement) -> Row:
    run, summary, usage = measurement.run, measurement.summary, measurement.window.usage
    lookups = summary.hits + summary.misses
    return {
        **summary.model_dump(include={*_COUNTS, "ops_per_sec", "seconds", "jobs", "connects"}),
        **run.model_dump(include={"tls_version", "tls_cipher", "shared_cores"}),
        **_latencies(summary.latency_ms if measurement.histogram.count else {}),
        **{f"{role}_{name}": getattr(usage[role], name) for role in usage for name in _USAGE},
        "cpu_us_per_op": measurement.cpu_us_per_op(),
        "hit_ratio": summary.hits / lookups if lookups else None,
        "asked_rps": measurement.start.rps or None,
    }


def _imported(measurement: ImportedMeasurement) -> Row:
    figures = measurement.run.figures
    known = figures.model_dump(include={"ops", "ops_per_sec", "seconds", "hit_ratio", "asked_rps"})
    return known | _latencies(figures.latency_ms)


def run_row(measurement: AnyMeasurement) -> Row:
    """With every column of runs_frame()."""
    found = _measured(measurement) if isinstance(measurement, Measurement) else _imported(measurement)
    found["warnings"] = " ".join(warning.name for warning in measurement.warnings)
    return _keys(measurement) | {column: found.get(column) for column in _RUN_COLUMNS}


def _slice_rows(measurement: AnyMeasurement) -> Iterator[Row]:
    if isinstance(measurement, ImportedMeasurement):
        for second in measurement.run.figures.series:
            yield second.model_dump(include={"t", "seconds", "ops"}) | _latencies(second.latency_ms)
        return
    for values, text in zip(measurement.slices.tolist(), measurement.slice_histograms(), strict=False):
        latency = Histogram.decode(text).percentiles_ms(list(_SLICE_PERCENTS.values()))
        yield dict(zip(SLICE_FIELDS, values, strict=True)) | _latencies(
            dict(zip(_SLICE_PERCENTS, latency, strict=True))
        )


def _frame(rows: list[Row], columns: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=[*KEYS, *columns]).astype(columns)


def runs_frame(measurements: Sequence[AnyMeasurement]) -> pd.DataFrame:
    """A row per run and test."""
    return _frame(list(map(run_row, measurements)), _RUN_COLUMNS)


def slices_frame(measurements: Sequence[AnyMeasurement]) -> pd.DataFrame:
    """A row per run, test and time slice."""
    frame = _frame([_keys(each) | row for each in measurements for row in _slice_rows(each)], _SLICE_COLUMNS)
    frame["ops_per_sec"] = frame["ops"].astype(float) / frame["seconds"].where(frame["seconds"] > 0)
    return frame
