"""Runs many gates whose right verdict is known, and prints a Markdown table of what they said."""

import argparse
import json
import multiprocessing
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from calibration.slowed import slowed_server

GATE_SECONDS_AT_MOST = 900


@dataclass(frozen=True)
class Case:
    title: str
    gates: int
    slowdown: float = 0
    tolerance: str = "5%"
    disturbed: bool = False
    rests: bool = True  # the busy process


CASES = {
    "same": Case("Same build", 20),
    "slower": Case("10% slower", 20, slowdown=10),
    "busy": Case("Same build, a busy process coming and going", 10, disturbed=True),
    "always-busy": Case("Same build, a busy process throughout", 5, disturbed=True, rests=False),
    "always-busy-slower": Case("10% slower, a busy process throughout", 5, slowdown=10, disturbed=True, rests=False),
    "fine-slower": Case("5% slower, `--tolerance 2%`", 10, slowdown=5, tolerance="2%"),
    "fine-same": Case("Same build, `--tolerance 2%`", 10, tolerance="2%"),
    "finest-slower": Case("2% slower, `--tolerance 1%`", 10, slowdown=2, tolerance="1%"),
    "finest-same": Case("Same build, `--tolerance 1%`", 10, tolerance="1%"),
}


def _come_and_go(seed: int, rests: bool) -> None:
    """Takes a whole core for 0.5 to 3 s, then may rest as long, wherever the scheduler puts it."""
    chance = random.Random(seed)
    end = time.monotonic() + GATE_SECONDS_AT_MOST
    while time.monotonic() < end:
        until = time.monotonic() + chance.uniform(0.5, 3)
        while time.monotonic() < until:
            pass
        time.sleep(rests * chance.uniform(0.5, 3))


@contextmanager
def _disturbance(seed: int, rests: bool) -> Iterator[None]:
    process = multiprocessing.Process(target=_come_and_go, args=(seed, rests), daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def _run_gate(case: Case, seed: int, folder: Path) -> tuple[str, float, float, bool]:
    """The verdict, the command's seconds, the change of throughput, and whether any metric was measurably worse."""
    with tempfile.TemporaryDirectory(dir=folder) as out:
        command: list[str | Path] = [
            Path(sys.executable).with_name("respmeter"),
            "gate",
            "--out",
            out,
            "--seed",
            str(seed),
        ]
        command += ["--workload", "strings", "--setup", "plain", "--tolerance", case.tolerance]
        command += ["--baseline", slowed_server(folder, 0), "--candidate", slowed_server(folder, case.slowdown)]
        began = time.monotonic()
        with _disturbance(seed, case.rests) if case.disturbed else nullcontext():
            done = subprocess.run(command, capture_output=True, text=True, timeout=GATE_SECONDS_AT_MOST, check=False)
        if not (verdict := Path(out, "verdict.json")).exists():
            sys.exit(done.stderr)
        found = json.loads(verdict.read_text())
        worse = any(one["measurably_worse"] for one in found["comparisons"])
        return found["verdict"], time.monotonic() - began, found["comparisons"][0]["change"] or 0, worse


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--gates", type=int, help="gates per case, in place of each case's own number")
    arguments = parser.parse_args()
    print(
        "| Case | Gates | PASS | FAIL | INCONCLUSIVE | Could not measure | Measurably worse "
        "| Median throughput change | Median time |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for case in (CASES[name] for name in arguments.only):
            results = []
            for seed in range(1, (arguments.gates or case.gates) + 1):
                results.append(_run_gate(case, seed, Path(folder)))
                print(
                    f"{case.title}, gate {seed}: {results[-1][0]} in {results[-1][1]:.0f} s, {results[-1][2]:+.1%}",
                    file=sys.stderr,
                )
            verdicts, seconds, changes, worse = zip(*results, strict=True)
            counts = " | ".join(
                str(Counter(verdicts)[name]) for name in ("PASS", "FAIL", "INCONCLUSIVE", "COULD NOT MEASURE")
            )
            print(
                f"| {case.title} | {len(results)} | {counts} | {sum(worse)} | {statistics.median(changes):+.1%} | "
                f"{statistics.median(seconds):.0f} s |",
                flush=True,
            )


main()
