"""Measurements as pandas frames. What was not measured is missing, not zero."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from respmeter.metrics import METRICS, latency
from respmeter.results.measurement import LABELS, SLICE_FIELDS, Measurement
from respmeter.results.model import ROLES

Row = dict[str, Any]

_PERCENTILES = [latency(percent) for percent in (50, 90, 95, 99, 99.9, 99.99)]
_METRICS = {metric.column: metric for metric in (*METRICS.values(), *_PERCENTILES) if metric.column}
_USAGE = {"user_seconds": "float", "system_seconds": "float", "memory_bytes": "Int64"}
_RELEASED_COLUMNS = {
    **dict.fromkeys(("ops", "errors"), "Int64"),
    **dict.fromkeys(("ops_per_sec", "cpu_us_per_op", "seconds"), "float"),
    **dict.fromkeys(("jobs", "hits", "misses"), "Int64"),
    "hit_ratio": "float",
    "connects": "Int64",
    **dict.fromkeys(("asked_rps", "min_ms", "mean_ms", *(metric.column for metric in _PERCENTILES), "max_ms"), "float"),
    **{f"{role}_{name}": kind for role in ROLES for name, kind in _USAGE.items()},
    "tls_version": "object",
    "tls_cipher": "object",
    "shared_cores": "boolean",
    "warnings": "object",
}
# A script may count columns, so those of further metrics come last.
_RUN_COLUMNS = _RELEASED_COLUMNS | dict.fromkeys((*_METRICS, "clock_error_ms"), "float")
_RUN_COLUMNS |= dict.fromkeys(("acknowledged", "indeterminate", "short_waits"), "Int64")
_RUN_COLUMNS |= dict.fromkeys(("errors_by_kind", "down_periods", "lost_periods"), "object")
_SLICE_PERCENTS = {"p50_ms": 50, "p99_ms": 99, "p99_9_ms": 99.9, "max_ms": 100}
_SLICE_COLUMNS = {
    **dict.fromkeys(("t", "seconds"), "float"),
    **dict.fromkeys(("ops", "errors", "hits", "misses"), "Int64"),
    **dict.fromkeys(("ops_per_sec", "ops_last_second", *_SLICE_PERCENTS), "float"),
}


def _faults(run: Measurement) -> Row:
    lists = {
        "errors_by_kind": [f"{kind}={count}" for kind, count in run.errors_by_kind.items()],
        "down_periods": [f"{start:.3f}..{end:.3f}" for start, end in run.outage.periods],
        "lost_periods": [f"{one.t:.3f}..{one.t + one.seconds:.3f}={one.writes}" for one in run.lost_periods],
    }
    return {column: " ".join(items) or None for column, items in lists.items()}


def run_row(measurement: Measurement) -> Row:
    """With every column of runs_frame()."""
    usage = measurement.window.usage
    found = {
        **measurement.counts,
        **measurement.run.model_dump(include={"tls_version", "tls_cipher", "shared_cores"}),
        **{f"{role}_{name}": getattr(usage[role], name) for role in usage for name in _USAGE},
        **{f"{name}_ms": measurement.stated.get(name) for name in ("min", "max")},
        **{column: metric.value(measurement) for column, metric in _METRICS.items()},
        **_faults(measurement),
        "seconds": measurement.seconds,
        "hit_ratio": measurement.hit_ratio(),
        "clock_error_ms": measurement.window.clock_error_ms,
        "asked_rps": measurement.offered.rps or None,
        "warnings": " ".join(warning.name for warning in measurement.warnings),
    }
    known = {name: value for name, value in found.items() if not isinstance(value, float) or math.isfinite(value)}
    return measurement.labels | {column: known.get(column) for column in _RUN_COLUMNS}


def _frame(rows: list[Row], columns: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=[*LABELS, *columns]).astype(columns)


def runs_frame(measurements: Sequence[Measurement]) -> pd.DataFrame:
    """A row per run and test."""
    return _frame(list(map(run_row, measurements)), _RUN_COLUMNS)


def slices_frame(measurements: Sequence[Measurement]) -> pd.DataFrame:
    """A row per run, test and time slice."""
    rows = [
        each.labels | dict(zip((*SLICE_FIELDS, *_SLICE_PERCENTS), (*counts, *times), strict=True))
        for each in measurements
        for counts, times in zip(
            each.slices.table.tolist(), each.slices.percentiles_ms([*_SLICE_PERCENTS.values()]).tolist(), strict=False
        )
    ]
    frame = _frame(rows, _SLICE_COLUMNS)
    frame["ops_per_sec"] = frame["ops"].astype(float) / frame["seconds"].where(frame["seconds"] > 0)
    if any(each.slices.backlog for each in measurements):
        parts: list[Sequence[int | None]] = [each.slices.backlog or [None] * len(each.slices) for each in measurements]
        frame["backlog"] = pd.array([count for part in parts for count in part], dtype="Int64")
    return frame
