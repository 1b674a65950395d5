"""The statistics' figures as DataFrames. A table has its columns even if it has no rows."""

from collections.abc import Iterable, Mapping

import pandas as pd

from respmeter.metrics import Metric
from respmeter.stats.figure import Change, Estimate

Row = Mapping[str, object]

CASE = "server setup workload test"
CHANGE = "change low high runs clear void caveats"
_NUMBERS = ("value", "change", "low", "high", "a", "b", "baseline", "candidate", "limit", "allowed", "level")
_SWITCHES = ("clear", "void", "worse", "outlier", "lower_bound", "measurably_worse")


def table(rows: Iterable[Row], columns: str) -> pd.DataFrame:
    """A field that `columns` does not name comes after those that it does."""
    rows = list(rows)
    names = list(dict.fromkeys([*columns.split(), *(name for row in rows for name in row)]))
    kinds = dict.fromkeys(_NUMBERS, "float") | dict.fromkeys(_SWITCHES, "bool")
    return pd.DataFrame(rows, columns=names).astype({name: kinds[name] for name in names if name in kinds})


def of_metric(metric: Metric) -> dict[str, object]:
    return {"metric": metric.name, "unit": metric.unit}


def _doubts(found: Estimate) -> dict[str, object]:
    caveats = [caveat.text for caveat in found.caveats]
    return {"low": found.low, "high": found.high, "runs": found.runs, "void": found.void, "caveats": caveats}


def of_estimate(found: Estimate) -> dict[str, object]:
    return {"value": found.value, "lower_bound": found.is_lower_bound} | _doubts(found)


def of_change(found: Change) -> dict[str, object]:
    return {"change": found.value, "clear": bool(found.excludes(0))} | _doubts(found)
