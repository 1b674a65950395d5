"""The few figures of a result that a history follows.

Reading and checking every run takes too long for a thousand results. So a result's report stores these figures with a
digest of the data that they came from, and they are used for as long as that digest holds.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from respmeter.errors import UsageError
from respmeter.metrics import METRICS
from respmeter.results.model import Record
from respmeter.results.reader import Gate, Imported, Study, read_result
from respmeter.results.writer import ENDING, MANIFEST, RECORDS, RUN, RUNS, write_whole
from respmeter.scenario.gate import CANDIDATE
from respmeter.stats.figure import Estimate, Verdict
from respmeter.stats.judgement import judge_stored
from respmeter.stats.sample import samples_of

FIGURES = "figures.json"
_DATA = (RUN, RECORDS, f"{RECORDS}.gz", f"{RUN}.gz")
_VERSION = version("respmeter").encode()


class Point(Record):
    """One metric of one case. A gate's is the candidate over the baseline."""

    workload: str
    test: str
    server: str
    setup: str
    metric: str
    value: float
    low: float | None
    high: float | None
    caveats: list[str]
    beyond_tolerance: bool = False  # of a gate, in either direction


class ResultPoints(Record):
    points: Sequence[Point] = ()
    gap: str = ""  # why there are none


def _numbers(estimate: Estimate) -> dict[str, object]:
    low, high = (estimate.low, estimate.high) if estimate.bounded else (None, None)
    return {"value": estimate.value, "low": low, "high": high, "caveats": [one.text for one in estimate.caveats]}


def _of_gate(gate: Gate) -> ResultPoints:
    if (judgement := judge_stored(gate)).obstacles:
        return ResultPoints(gap=f"the gate could not measure: {judgement.obstacles[0]}")
    cases = {case.name: case for case in gate.manifest.gate.cases}
    points = []
    for one in judgement.comparisons:
        if one.change.known and not one.is_limit:
            case, margin = cases[one.case], abs(one.allowed)
            beyond = one.verdict == Verdict.FAIL or one.change.low > margin or one.change.high < -margin
            labels = {"workload": case.workload, "test": one.test, "server": CANDIDATE, "setup": case.setups[CANDIDATE]}
            more = {"metric": one.metric.name, "beyond_tolerance": beyond}
            points.append(Point.model_validate(labels | more | _numbers(one.ratio)))
    return ResultPoints(points=points)


def _of_cases(result: Study | Imported) -> Iterator[Point]:
    for case in samples_of(result.measurements):
        labels = {key: case.first.labels[key] or "" for key in ("workload", "test", "server", "setup")}
        # Levels are ratios, and the figures of a fault are often 0.
        for metric in (one for one in METRICS.values() if one.tracked and not one.of_fault):
            if metric.suits(case.offered.paced) and (found := case.estimate(metric)).value > 0 and not found.void:
                yield Point.model_validate(labels | {"metric": metric.name} | _numbers(found))


def _figures(result: Study | Gate | Imported) -> ResultPoints:
    if result.damaged:
        return ResultPoints(gap=f"it is damaged: {result.damaged[0]}")
    found = _of_gate(result) if isinstance(result, Gate) else ResultPoints(points=list(_of_cases(result)))
    failure = next((f"its runs failed: {run.failure}" for run in result.runs if run.failure), "it has no figures")
    return found if found.points or found.gap else ResultPoints(gap=failure)


def _digest(folder: Path, figures: ResultPoints) -> str:
    """It covers the figures too, so that neither they nor the data can change unnoticed."""
    names = [MANIFEST, ENDING]
    if (folder / RUNS).is_dir():
        runs = sorted(os.listdir(folder / RUNS))  # noqa: PTH208
        names += [f"{RUNS}/{run}/{name}" for run in runs for name in _DATA]
    digest = hashlib.sha256(_VERSION + figures.model_dump_json().encode())
    for name in names:
        digest.update(name.encode(errors="replace"))
        # Path objects would take longer than the reading.
        with suppress(FileNotFoundError, NotADirectoryError), open(f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
            digest.update(file.read())
    return digest.hexdigest()


class _Stored(Record):
    digest: str
    figures: ResultPoints


def store(result: Study | Gate) -> None:
    """Not if a run is damaged, or has come since the folder was read."""
    if not result.damaged and len(result.runs) == len(list((result.folder / RUNS).glob("[0-9]*"))):
        figures = _figures(result)
        stored = _Stored(digest=_digest(result.folder, figures), figures=figures)
        write_whole(result.folder / FIGURES, stored.model_dump_json() + "\n")


def read_figures(folder: Path) -> ResultPoints:
    with suppress(OSError, ValidationError):
        stored = _Stored.model_validate_json((folder / FIGURES).read_bytes())
        known = all(point.metric in METRICS for point in stored.figures.points)
        if known and stored.digest == _digest(folder, stored.figures):
            return stored.figures
    try:
        return _figures(read_result(folder))
    except UsageError as error:
        return ResultPoints(gap=str(error))
