"""Result folders with made-up measurements of any size, to time the report and to test it on known values."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from hdrh.histogram import HdrHistogram

from respmeter.results.model import GENERATOR, SERVER, Environment, Manifest, ProcessLoad, RunRecord, Usage, Window
from respmeter.results.writer import RECORDS, Writer
from respmeter.rig.host import machine
from respmeter.rig.preflight.resources import terminators_of
from respmeter.scenario.plan import Plan, PlannedRun

SLICE = 0.25


@dataclass(frozen=True)
class Truth:
    """What one run is to have measured, in each of its tests."""

    ops_per_sec: float
    seconds: float = 2
    server_cpu_seconds: float = 1
    terminator_cpu_seconds: float = 1
    median_us: int = 300
    rps: float = 0
    warnings: Sequence[str] = ()
    failure: str | None = None
    loads: Mapping[str, ProcessLoad] = field(default_factory=dict)


@cache
def _histogram(median_us: int) -> str:
    """With a spread like a real slice's, which decides how long it takes to decode."""
    histogram = HdrHistogram(1, 86_400_000_000, 3)
    samples = median_us * np.random.default_rng(1).lognormal(0, 0.5, 20_000)
    for value, count in zip(*np.unique(samples.astype(int), return_counts=True), strict=True):
        histogram.record_value(int(value), int(count))
    return str(histogram.encode().decode())


def records(test: str, truth: Truth) -> list[dict[str, object]]:
    slices, ops = round(truth.seconds / SLICE), round(truth.ops_per_sec * SLICE)
    part = {"errors": 0, "hits": 0, "misses": 0, "histogram": _histogram(truth.median_us)}
    start = {"type": "start", "clients": 50, "threads": 1, "pipeline": 1, "keys": 1, "value_max": 3, "commands": [test]}
    start |= {"paced": truth.rps > 0, "rps": truth.rps, "warmup": 0, "slice": SLICE, "allow_errors": False}
    none = dict.fromkeys(("unanswered", "unsent", "timed_out", "connects"), 0)
    rate = none | {"ops": ops, "jobs": ops, "seconds": SLICE, "ops_last_second": ops / SLICE}
    latency = dict.fromkeys(("min", "mean", "max"), truth.median_us / 1000)
    total = part | {"ops": ops * slices, "ops_per_sec": ops / SLICE, "latency_ms": latency}
    summary = {"type": "summary", "seconds": truth.seconds, "jobs": ops * slices, "commands": {test: total}}
    summary |= none | {"latency_is_lower_bound": False}
    summary |= {"nodes": {}, "errors_by_kind": {}, "gaps": [], "interrupted": False, "failure": None}
    summary |= {"generator": {"busy": 0.5}, "warmup": {"seconds": 0}}
    summary["warnings"] = [{"name": name, "message": "Made up.", "remedy": "None."} for name in truth.warnings]
    middle = [part | rate | {"type": "slice", "t": SLICE * (index + 1)} for index in range(slices)]
    return [{"test": test, **record} for record in (start, *middle, total | summary)]


def add_run(writer: Writer, run: PlannedRun, tests: Sequence[str], truth: Truth) -> None:
    seconds = {SERVER: truth.server_cpu_seconds, GENERATOR: truth.seconds / 2}
    seconds |= dict.fromkeys(terminators_of(run.setup), truth.terminator_cpu_seconds)
    usage = {role: Usage(user_seconds=used / 4, system_seconds=used * 3 / 4) for role, used in seconds.items()}
    record = RunRecord(
        **asdict(run),
        failure=truth.failure,
        windows=[
            Window(test=test, usage=usage, cores={role: [0] for role in usage}, loads=dict(truth.loads))
            for test in tests
        ],
    )
    lines = [json.dumps(line) + "\n" for test in tests for line in records(test, truth)]
    writer.add_run(record, {RECORDS: "".join(lines)})


def environment() -> Environment:
    return Environment(machine=machine.describe(), programs={})


def write_study(folder: Path, plan: Plan, tests: Sequence[str], truth_of: Callable[[PlannedRun], Truth]) -> None:
    writer = Writer(folder)
    writer.begin(Manifest(created="2000-01-01 00:00 UTC", flags=[], plan=plan, environment=environment()), "")
    for run in plan.runs():
        add_run(writer, run, tests, truth_of(run))
