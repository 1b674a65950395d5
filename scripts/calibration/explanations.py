"""Calibrates `--explain` and `--metric instructions` on a Redis with a planted function, and prints Markdown."""

import argparse
import ctypes
import json
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibration.slowed import planted_server

WORKLOAD = ["-t", "set", "-r", "10000", "-d", "32", "-c", "16", "-P", "32", "--duration", "0.5"]
REQUEST_BYTES = 75
ONE_ROUND = ["--time-budget", "0.5"]  # the explanation does not depend on the verdict
EXPLAIN = [*ONE_ROUND, "--explain"]
COUNT = ["--metric", "instructions", "--tolerance", "0.25%"]
SECONDS_AT_MOST = 900

Verdict = dict[str, Any]


def _gate(folder: Path, steps: int, flags: list[str]) -> Verdict:
    with tempfile.TemporaryDirectory(dir=folder) as out:
        command: list[str | Path] = [Path(sys.executable).with_name("respmeter"), "gate", "--out", out, *flags]
        command += ["--baseline", planted_server(folder, 0), "--candidate", planted_server(folder, steps)]
        done = subprocess.run(
            [*command, "--", *WORKLOAD], capture_output=True, text=True, timeout=SECONDS_AT_MOST, check=False
        )
        if done.returncode > 1:
            sys.exit(done.stdout + done.stderr)
        verdict: Verdict = json.loads(Path(out, "verdict.json").read_text())
        return verdict


def _steps_for_time(folder: Path, share: float) -> int:
    """That make this share of the server's CPU time."""
    cpu_us = next(one["baseline"] for one in _gate(folder, 0, ONE_ROUND)["comparisons"] if one["metric"] == "cpu")
    work = ctypes.CDLL(str(folder / "planted.so")).planted_work
    step_us = min(timeit.repeat(lambda: work(ctypes.c_size_t(1_000_000)), number=1, repeat=20))
    print(f"Planting {1000 * share * cpu_us:.1f} ns in an operation of {1000 * cpu_us:.0f} ns", file=sys.stderr)
    return int(0.5 + share * cpu_us / step_us * 1000 / REQUEST_BYTES)


def _steps_for_count(folder: Path, share: float) -> int:
    """That make this share of the server's instructions."""
    return int(0.5 + share * 10_000 / _gate(folder, 10_000, [*COUNT, *ONE_ROUND])["comparisons"][0]["change"])


def _functions(verdict: Verdict) -> list[str]:
    if verdict["functions"] is None:
        sys.exit("no function was sampled; `respmeter gate --explain` says why")
    return [function["name"] for function in verdict["functions"]]


@dataclass(frozen=True)
class Case:
    title: str
    wanted: str
    trials: int
    flags: list[str]
    is_right: Callable[[Verdict], bool]
    steps: Callable[[Path], int] = lambda _folder: 0


CASES = {
    "planted": Case(
        "A planted function worth 3%", "among the first three", 10, EXPLAIN,
        lambda verdict: "planted_work" in _functions(verdict)[:3], lambda folder: _steps_for_time(folder, 0.03),
    ),
    "equal": Case("Equal builds", "no function listed", 10, EXPLAIN, lambda verdict: not _functions(verdict)),
    "count-more": Case(
        "0.5% more instructions, `--tolerance 0.25%`", "FAIL", 1, COUNT,
        lambda verdict: verdict["verdict"] == "FAIL", lambda folder: _steps_for_count(folder, 0.005),
    ),
    "count-same": Case(
        "The same instructions, `--tolerance 0.25%`", "PASS", 1, COUNT, lambda verdict: verdict["verdict"] == "PASS"
    ),
}  # fmt: skip


def _findings(verdict: Verdict) -> str:
    if verdict["functions"] is not None:
        return ", ".join(f"{one['name']} {one['change_ns_per_op']:+.1f} ns" for one in verdict["functions"]) or "none"
    found = verdict["comparisons"][0]
    return f"{verdict['verdict']}, {found['change']:+.3%} after {found['rounds']} rounds"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--trials", type=int, help="per case, in place of each case's own number")
    arguments = parser.parse_args()
    print("| Case | Right is | Trials | Right | Median time | Longest |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        for case in (CASES[key] for key in arguments.only):
            steps, right, seconds = case.steps(Path(name)), 0, []
            for seed in range(1, (arguments.trials or case.trials) + 1):
                began = time.monotonic()
                verdict = _gate(Path(name), steps, [*case.flags, "--seed", str(seed)])
                seconds.append(time.monotonic() - began)
                right += case.is_right(verdict)
                print(f"{case.title}, trial {seed}: {_findings(verdict)} in {seconds[-1]:.0f} s", file=sys.stderr)
            times = f"{statistics.median(seconds):.0f} s | {max(seconds):.0f} s"
            print(f"| {case.title} | {case.wanted} | {len(seconds)} | {right} | {times} |", flush=True)


if __name__ == "__main__":
    main()
