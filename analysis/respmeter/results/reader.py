"""Reads a result folder. A damaged run is named and left out; the rest is read."""

import gzip
import json
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from respmeter.errors import UsageError
from respmeter.results.histogram import Histogram, check
from respmeter.results.imported import Imported, ImportedMeasurement, ImportManifest
from respmeter.results.model import (
    FORMAT,
    SERVER_SIDE,
    Doubt,
    Ending,
    GateManifest,
    Manifest,
    Record,
    RunRecord,
    Window,
)
from respmeter.results.records import Start, Summary
from respmeter.results.writer import ENDING, MANIFEST, PROFILES, RECORDS, RUN, RUNS

SLICE_FIELDS = ("t", "seconds", "ops", "errors", "hits", "misses", "ops_last_second")
_DAMAGE = (OSError, ValueError, KeyError, TypeError, RecursionError, EOFError, zlib.error)

M = TypeVar("M", bound=Record)


def read_records(path: Path) -> Iterator[dict[str, Any]]:
    """A file that is absent may have been compressed."""
    packed = path.with_name(f"{path.name}.gz")
    is_packed = not path.exists() and packed.exists()
    with gzip.open(packed, "rt", encoding="utf-8-sig") if is_packed else path.open(encoding="utf-8-sig") as file:
        yield from (json.loads(line) for line in file if line.strip())


@dataclass(frozen=True)
class Measurement:
    """One test of one run."""

    run: RunRecord
    window: Window
    start: Start
    summary: Summary
    histogram: Histogram
    slices: NDArray[np.float64]  # a row per slice, a column per SLICE_FIELDS
    path: Path

    @property
    def test(self) -> str:
        return self.summary.test

    @property
    def warnings(self) -> list[Doubt]:
        return [*self.summary.warnings, *self.window.warnings]

    def cpu_us_per_op(self, *roles: str) -> float:
        """Of the server side, unless roles are given."""
        return self.cpu_us_per(self.summary.ops, *roles)

    def cpu_us_per(self, count: int, *roles: str) -> float:
        """NaN where a server does not tell its CPU time."""
        usage, roles = self.window.usage, roles or SERVER_SIDE
        seconds = sum(usage[role].cpu_seconds for role in roles if role in usage)
        return 1e6 * seconds / count if count and roles[0] in usage else np.nan

    def column(self, name: str) -> NDArray[np.float64]:
        return self.slices[:, SLICE_FIELDS.index(name)]

    def whole_slices(self, column: str) -> NDArray[np.float64]:
        """Without a last slice that the end of the window cut short."""
        whole = self.column("seconds") > self.start.slice * 0.999
        return self.slices[whole if whole.any() else slice(None), SLICE_FIELDS.index(column)]

    def slice_histograms(self) -> list[str]:
        """Read on demand, since they are most of a large result."""
        records = read_records(self.path)
        return [record["histogram"] for record in records if record["type"] == "slice" and record["test"] == self.test]


AnyMeasurement = Measurement | ImportedMeasurement


@dataclass(frozen=True)
class Profile:
    """An extra run under perf, which stays out of the statistics."""

    run: RunRecord
    stacks: dict[str, dict[str, int]]  # by role: samples by folded stack


@dataclass(frozen=True)
class Study:
    folder: Path
    manifest: Manifest
    runs: list[RunRecord] = field(default_factory=list)  # failed ones too
    measurements: list[Measurement] = field(default_factory=list)  # of the runs that did not fail
    damaged: list[str] = field(default_factory=list)
    profiles: list[Profile] = field(default_factory=list)


@dataclass(frozen=True)
class Gate:
    folder: Path
    manifest: GateManifest
    runs: list[RunRecord]  # a side of a round each: `server` is the side, and `repeat` the round
    measurements: list[Measurement]
    damaged: list[str]
    ending: Ending | None


def _cause(error: Exception) -> str:
    if isinstance(error, OSError):
        return str(error.strerror or error)
    if isinstance(error, ValidationError):
        problem = error.errors()[0]
        return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def read_manifest_table(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        raise UsageError(f"{folder} is not a result folder: it has no {MANIFEST}; give the --out of `respmeter run`")
    try:
        table: dict[str, Any] = json.loads(path.read_bytes())
        newer = table["format"] > FORMAT
    except _DAMAGE as error:
        raise UsageError(f"{path} is damaged ({_cause(error)}); restore it from a copy") from error
    if newer:
        raise UsageError(
            f"{folder} has format {table['format']}, newer than this respmeter reads ({FORMAT}); upgrade it"
        )
    return table


def read_manifest(folder: Path, model: type[M]) -> M:
    table = read_manifest_table(folder)
    kind = model.model_fields["kind"].default
    if table.get("kind") != kind:
        raise UsageError(f"{folder} holds a result of the kind {table.get('kind')!r}; this needs one of a {kind}")
    try:
        return model.model_validate(table)
    except ValidationError as error:
        raise UsageError(f"{folder / MANIFEST} is damaged ({_cause(error)}); restore it from a copy") from error


def read_measurements(run: RunRecord, path: Path) -> list[Measurement]:
    starts: list[Start] = []
    rows: list[list[float]] = []
    measurements: list[Measurement] = []
    for record in read_records(path):
        if record["type"] == "start":
            starts.append(Start.model_validate(record))
            rows = []
        elif record["type"] == "slice":
            rows.append([record[name] for name in SLICE_FIELDS])
            check(record["histogram"])
        elif record["type"] == "summary" and len(measurements) < min(len(run.windows), len(starts)):
            summary = Summary.model_validate(record)
            slices = np.array(rows, dtype=float).reshape(-1, len(SLICE_FIELDS))
            if slices[:, SLICE_FIELDS.index("ops")].sum() != summary.ops:
                raise ValueError(f"the slices of {summary.test} do not add up to its total")
            for part in filter(None, (summary, *summary.commands.values(), summary.from_write)):
                check(part.histogram)
            window = run.windows[len(measurements)]
            measurements.append(
                Measurement(run, window, starts[-1], summary, Histogram.decode(summary.histogram), slices, path)
            )
    if len(measurements) != len(run.windows):
        raise ValueError("it is cut short")
    return measurements


def read_summaries(path: Path) -> list[Summary]:
    return [Summary.model_validate(record) for record in read_records(path) if record["type"] == "summary"]


def _check_place(run: RunRecord, name: str, manifest: Manifest | GateManifest) -> None:
    """A copy of a run would count as one more repeat, and a run of another study as one of this."""
    if name != f"{run.number:04}":
        raise ValueError(f"it is run {run.number}, whose place is {RUNS}/{run.number:04}")
    plan = manifest.plan
    if isinstance(manifest, GateManifest):
        fits = any(
            (case.workload, case.setups.get(run.server)) == (run.workload, run.setup) for case in manifest.gate.cases
        )
    else:
        fits = run.server in plan.servers and run.setup in plan.setups and run.workload in plan.workloads
        fits = fits and 1 <= run.repeat <= plan.repeats
    if not fits:
        raise ValueError(f"{MANIFEST} plans no such run")


def read_runs(folder: Path, manifest: Manifest | GateManifest) -> tuple[list[RunRecord], list[Measurement], list[str]]:
    runs, measurements, damaged = [], [], []
    for run_folder in sorted((folder / RUNS).glob("[0-9]*"), key=lambda path: (len(path.name), path.name)):
        path = run_folder / RUN
        try:
            run = RunRecord.model_validate_json(path.read_text(encoding="utf-8-sig"))
            _check_place(run, run_folder.name, manifest)
            path = run_folder / RECORDS
            measurements += [] if run.failure else read_measurements(run, path)
            runs.append(run)
        except _DAMAGE as error:
            damaged.append(f"{path.relative_to(folder)}: {_cause(error)}")
    return runs, measurements, damaged


def _read_folded(path: Path) -> dict[str, int]:
    stacks: Counter[str] = Counter()
    for line in path.read_text(encoding="utf-8").splitlines():
        stack, _, samples = line.rpartition(" ")
        stacks[stack] += int(samples)
    return stacks


def read_study(folder: Path) -> Study:
    manifest = read_manifest(folder, Manifest)
    study = Study(folder, manifest, *read_runs(folder, manifest))
    for path in sorted((folder / PROFILES).glob(f"[0-9]*/{RUN}")):
        try:
            stacks = {file.stem: _read_folded(file) for file in sorted(path.parent.glob("*.folded"))}
            study.profiles.append(Profile(RunRecord.model_validate_json(path.read_bytes()), stacks))
        except _DAMAGE as error:
            study.damaged.append(f"{path.parent.relative_to(folder)}: {_cause(error)}")
    return study


def read_gate(folder: Path) -> Gate:
    manifest = read_manifest(folder, GateManifest)
    runs, measurements, damaged = read_runs(folder, manifest)
    ending = None
    try:
        if (folder / ENDING).exists():
            ending = Ending.model_validate_json((folder / ENDING).read_bytes())
    except _DAMAGE as error:
        damaged.append(f"{ENDING}: {_cause(error)}")
    return Gate(folder, manifest, runs, measurements, damaged, ending)


def read_imported(folder: Path) -> Imported:
    manifest = read_manifest(folder, ImportManifest)
    try:
        histograms = [Histogram.decode(*filter(None, [run.figures.histogram])) for run in manifest.runs]
    except ValueError as error:
        raise UsageError(f"{folder / MANIFEST} is damaged ({error}); import the files again") from error
    return Imported(folder, manifest, list(map(ImportedMeasurement, manifest.runs, histograms)))


def read_result(folder: Path) -> Study | Gate | Imported:
    kind = read_manifest_table(folder).get("kind")
    return read_gate(folder) if kind == "gate" else read_imported(folder) if kind == "import" else read_study(folder)
