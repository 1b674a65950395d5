"""Measurements as pandas frames."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from respmeter.results.model import ROLES
from respmeter.results.reader import Measurement

KEYS = ("server", "setup", "workload", "test", "repeat")
_LATENCIES = ("mean", "p50", "p90", "p99", "p99.9", "p99.99", "max")


def _row(measurement: Measurement) -> dict[str, Any]:
    run, summary, usage = measurement.run, measurement.summary, measurement.window.usage
    lookups = summary.hits + summary.misses
    row: dict[str, Any] = dict(zip(KEYS, (run.server, run.setup, run.workload, summary.test, run.repeat), strict=True))
    row |= {
        "ops": summary.ops,
        "errors": summary.errors,
        "ops_per_sec": summary.ops_per_sec,
        "cpu_us_per_op": measurement.cpu_us_per_op(),
        "seconds": summary.seconds,
        "jobs": summary.jobs,
        "hits": summary.hits,
        "misses": summary.misses,
        "hit_ratio": summary.hits / lookups if lookups else None,
        "connects": summary.connects,
        "asked_rps": measurement.start.rps or None,
    }
    sampled = measurement.histogram.count > 0
    row |= {f"{name.replace('.', '_')}_ms": summary.latency_ms.get(name) if sampled else None for name in _LATENCIES}
    for role in ROLES:
        for name in ("user_seconds", "system_seconds", "memory_bytes"):
            row[f"{role}_{name}"] = getattr(usage[role], name) if role in usage else None
    return row | {
        "tls_version": run.tls_version,
        "tls_cipher": run.tls_cipher,
        "shared_cores": run.shared_cores,
        "warnings": " ".join(warning.name for warning in measurement.warnings),
    }


def runs_frame(measurements: Sequence[Measurement]) -> pd.DataFrame:
    """A row per run and test. What was not measured is missing, not zero."""
    if not measurements:
        return pd.DataFrame(columns=[*KEYS, "ops", "errors", "ops_per_sec", "cpu_us_per_op", "p99_ms"])
    frame = pd.DataFrame([_row(measurement) for measurement in measurements])
    return frame.astype({f"{role}_memory_bytes": "Int64" for role in ROLES})
