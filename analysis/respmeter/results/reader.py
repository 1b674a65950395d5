"""Reads a result folder. A damaged run is named and left out; the rest is read."""

import json
import zlib
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from respmeter.errors import UsageError
from respmeter.results.consistency import check_manifest, check_range, check_run
from respmeter.results.explanation import EXPLANATIONS, PAIR, SAMPLES, Pair, RunSamples, SampledPair, SampledTest
from respmeter.results.generator.histogram import unpack
from respmeter.results.generator.records import Summary
from respmeter.results.imported import ImportedRun, ImportManifest
from respmeter.results.measurement import Measurement
from respmeter.results.model import FORMAT, Ending, GateManifest, Manifest, Record, RunRecord, Window
from respmeter.results.sources import from_figures, from_records, open_stored, read_records, tests_in
from respmeter.results.writer import ENDING, MANIFEST, PROFILES, RECORDS, RUN, RUNS

MOST_KEPT_BYTES = 250_000_000  # of the slices' histograms; the rest are read again when they are wanted
_DAMAGE = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
    EOFError,
    zlib.error,
)

M = TypeVar("M", bound=Record)


@dataclass(frozen=True)
class Profile:
    """An extra run under perf, which stays out of the statistics."""

    run: RunRecord
    stacks: dict[str, dict[str, int]]  # by role: samples by folded stack


@dataclass(frozen=True)
class Stored(Generic[M]):
    folder: Path
    manifest: M
    runs: list[RunRecord] = field(default_factory=list)  # failed ones too
    measurements: list[Measurement] = field(default_factory=list)  # of the runs that did not fail
    damaged: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Study(Stored[Manifest]):
    profiles: list[Profile] = field(default_factory=list)
    explanations: list[SampledPair] = field(default_factory=list)


@dataclass(frozen=True)
class Gate(Stored[GateManifest]):
    """A run is a side of a round: `server` is the side, and `repeat` the round."""

    ending: Ending | None = None
    explanations: list[SampledPair] = field(default_factory=list)


class Imported(Stored[ImportManifest]):
    pass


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
        check_manifest(manifest := model.model_validate(table))
        return manifest
    except _DAMAGE as error:
        raise UsageError(f"{folder / MANIFEST} is damaged ({_cause(error)}); restore it from a copy") from error


def read_measurements(run: RunRecord, path: Path) -> list[Measurement]:
    tests = zip(run.windows, list(tests_in(read_records(path))), strict=False)
    measurements = [from_records(run, window, test, path, index) for index, (window, test) in enumerate(tests)]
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
    if (
        isinstance(manifest, GateManifest)
        and not run.failure
        and [window.test for window in run.windows] != manifest.tests[run.workload]
    ):
        raise ValueError(f"{MANIFEST} plans other tests")


def read_runs(folder: Path, manifest: Manifest | GateManifest) -> tuple[list[RunRecord], list[Measurement], list[str]]:
    runs, measurements, damaged = [], [], []
    room = MOST_KEPT_BYTES
    for run_folder in sorted((folder / RUNS).glob("[0-9]*"), key=lambda path: (len(path.name), path.name)):
        path = run_folder / RUN
        try:
            with open_stored(path) as file:
                run = RunRecord.model_validate_json(file.read())
            _check_place(run, run_folder.name, manifest)
            check_run(run)
            path = run_folder / RECORDS
            for test in [] if run.failure else read_measurements(run, path):
                room -= sum(map(len, test.slices.kept))
                measurements.append(test if room > 0 else replace(test, slices=replace(test.slices, kept=())))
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


def _read_sampled(folder: Path) -> list[SampledTest]:
    check_run(run := RunRecord.model_validate_json((folder / RUN).read_bytes()))
    if run.failure:
        return []
    samples = RunSamples.model_validate_json((folder / SAMPLES).read_bytes()).tests
    return [SampledTest(*test) for test in zip(read_measurements(run, folder / RECORDS), samples, strict=True)]


def _read_explanations(folder: Path, damaged: list[str]) -> list[SampledPair]:
    found = []
    for path in sorted((folder / EXPLANATIONS).glob(f"[0-9]*/{PAIR}")):
        try:
            found.append(SampledPair(Pair.model_validate_json(path.read_bytes()), []))
        except _DAMAGE as error:
            damaged.append(f"{path.relative_to(folder)}: {_cause(error)}")
            continue
        for run_folder in sorted(path.parent.glob("[0-9]*")):
            try:
                found[-1].tests.extend(_read_sampled(run_folder))
            except _DAMAGE as error:
                damaged.append(f"{run_folder.relative_to(folder)}: {_cause(error)}")
    return found


def read_study(folder: Path) -> Study:
    manifest = read_manifest(folder, Manifest)
    study = Study(folder, manifest, *read_runs(folder, manifest))
    for path in sorted((folder / PROFILES).glob(f"[0-9]*/{RUN}")):
        try:
            stacks = {file.stem: _read_folded(file) for file in sorted(path.parent.glob("*.folded"))}
            study.profiles.append(Profile(RunRecord.model_validate_json(path.read_bytes()), stacks))
        except _DAMAGE as error:
            study.damaged.append(f"{path.parent.relative_to(folder)}: {_cause(error)}")
    study.explanations.extend(_read_explanations(folder, study.damaged))
    return study


def read_gate(folder: Path) -> Gate:
    manifest = read_manifest(folder, GateManifest)
    runs, measurements, damaged = read_runs(folder, manifest)
    ending = None
    try:
        if (folder / ENDING).exists():
            found = Ending.model_validate_json((folder / ENDING).read_bytes())
            check_range(found.model_dump())
            ending = found
    except _DAMAGE as error:
        damaged.append(f"{ENDING}: {_cause(error)}")
    return Gate(folder, manifest, runs, measurements, damaged, ending, _read_explanations(folder, damaged))


def _imported(folder: Path, number: int, found: ImportedRun) -> Measurement:
    """No tool's file says what stood between it and the server, so there is no setup."""
    windows = [Window(test=found.figures.test, usage={}, warnings=found.figures.warnings)]
    labels = found.model_dump(include={"server", "workload", "repeat"})
    run = RunRecord(number=number, setup="", shared_cores=None, windows=windows, **labels)
    if found.records:
        return read_measurements(run, folder / found.records)[0]
    if found.figures.histogram:
        unpack(found.figures.histogram)
    return from_figures(run, found.figures)


def read_imported(folder: Path) -> Imported:
    manifest = read_manifest(folder, ImportManifest)
    try:
        measurements = [_imported(folder, number, run) for number, run in enumerate(manifest.runs, 1)]
    except _DAMAGE as error:
        raise UsageError(f"{folder} is damaged ({_cause(error)}); import the files again") from error
    return Imported(folder, manifest, [measurement.run for measurement in measurements], measurements)


def read_result(folder: Path) -> Study | Gate | Imported:
    kind = read_manifest_table(folder).get("kind")
    return read_gate(folder) if kind == "gate" else read_imported(folder) if kind == "import" else read_study(folder)
