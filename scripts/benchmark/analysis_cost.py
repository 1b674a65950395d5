"""What the Python side costs: a large report, the rig's own time per run, and --help."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmark.lab import BenchmarkError, Lab
from benchmark.synthetic import Truth, write_study
from benchmark.table import JUDGED, Figure, Table, Target
from respmeter.results.reader import read_study
from respmeter.results.sources import read_records
from respmeter.scenario import files
from respmeter.scenario.plan import Overrides, make_plan

NAMES = ("report-quick", "report", "report-x10", "history", "rig", "help")
RESPMETER = Path(sys.executable).with_name("respmeter")
QUICK_MATRIX = Path(__file__).parents[2] / "results" / "tls-matrix"
RIG_SCENARIO = """
repeats = 3
[setups]
[workloads.short]
bench = "-t set,get -r 50000 --duration 0.1"
prefill = true
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def timed(*arguments: str | Path) -> Cost:
    began = time.monotonic()
    with subprocess.Popen([RESPMETER, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise BenchmarkError(f"respmeter {arguments[0]} exited with {process.returncode}")
    return Cost(time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def time_quick_report(lab: Lab) -> Cost:
    """Of the reference result, which is a quick matrix."""
    folder = shutil.copytree(QUICK_MATRIX, lab.scratch / "quick")
    try:
        return timed("report", folder)
    finally:
        shutil.rmtree(folder)


def time_report(lab: Lab, repeats: int) -> Cost:
    """Ten repeats are the published study's 400 tests, here of 100 s each."""
    folder = lab.scratch / "report"
    plan = make_plan(files.load("tls-matrix"), Overrides(repeats=repeats, workloads=["unpipelined", "pipelined"]))
    write_study(folder, plan, ["SET", "GET"], lambda _: Truth(lab.random.uniform(5e4, 6e4), seconds=100))
    try:
        return timed("report", folder)
    finally:
        shutil.rmtree(folder)


def time_history(lab: Lab) -> float:
    """Of a thousand studies of four cases and five repeats."""
    folder = lab.scratch / "history"
    plan = make_plan(files.load("gate"), Overrides(repeats=5, workloads=["strings", "structures"]))
    write_study(folder / "0", plan, ["GET"], lambda _: Truth(lab.random.uniform(5e4, 6e4)))
    try:
        timed("report", folder / "0")
        for number in range(1, 1000):
            shutil.copytree(folder / "0", folder / str(number), copy_function=os.link)
        return timed("history", *folder.iterdir(), "--out", folder / "page").seconds
    finally:
        shutil.rmtree(folder)


def time_rig(lab: Lab) -> tuple[float, float]:
    """Seconds per run for daemons, a small prefill, checking and storing; and with the generator's handshakes."""
    (scenario := lab.scratch / "rig.toml").write_text(RIG_SCENARIO)
    timed("run", scenario, "--out", lab.scratch / "rig")
    study = read_study(lab.scratch / "rig")
    stored = sorted(path.stat().st_mtime for path in (study.folder / "runs").glob("*/run.json"))
    measured = sum(test.seconds for test in study.measurements if test.run.number > 1)
    later = [record for path in sorted(study.folder.glob("runs/*/*.jsonl"))[1:] for record in read_records(path)]
    connecting = sum(record["setup"]["seconds"] for record in later if record["type"] == "start")
    outside, runs = stored[-1] - stored[0] - measured, len(stored) - 1
    return (outside - connecting) / runs, outside / runs


def run(lab: Lab, names: list[str]) -> Iterator[Table]:
    figures: list[tuple[str, float, float]] = []
    if "report-quick" in names:
        figures.append(("Report of the quick matrix, CPU s", time_quick_report(lab).cpu_seconds, 5))
    if "report" in names or "report-x10" in names:
        cost = time_report(lab, 10)
        figures.append(("Report of 400 tests of 100 s, CPU s", cost.cpu_seconds, 10))
        figures.append(("Its peak memory, MB", cost.peak_megabytes, 1000))
        if "report-x10" in names:
            more = time_report(lab, 100)
            figures.append(("Ten times the tests: CPU, as a multiple", more.cpu_seconds / cost.cpu_seconds, 10))
            figures.append(
                ("Ten times the tests: memory, as a multiple", more.peak_megabytes / cost.peak_megabytes, 10)
            )
    if "history" in names:
        figures.append(("History of 1,000 results, s", time_history(lab), 30))
    if "rig" in names:
        own, with_connecting = time_rig(lab)
        figures.append(("The rig's own time per run over the ten setups, s", own, 0.5))
        figures.append(("The same with the generator's 100 connections and handshakes, s", with_connecting, 0.5))
    if "help" in names:
        figures.append(("`respmeter --help`, s", statistics.median(timed("--help").seconds for _ in range(9)), 0.3))
    rows = [[what, *Target("at most", bound).judge(Figure(value))] for what, value, bound in figures]
    yield Table("Analysis", "The data of the 400 tests and of the history is generated.", ["What", *JUDGED], rows)
