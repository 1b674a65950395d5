"""The command line: picks cases, runs them and prints Markdown."""

import argparse
import os
import platform
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol

from benchmark import (
    analysis_cost,
    cpu_cost,
    delivery,
    large_capture,
    machines_cost,
    memory,
    pacing,
    watching_cost,
    whole_process,
)
from benchmark.lab import BenchmarkError, Lab
from benchmark.table import Table
from benchmark.tools import BARE, MEMTIER, OURS, PEERS


class Suite(Protocol):
    """A module that measures some of the targets."""

    @property
    def NAMES(self) -> tuple[str, ...]: ...

    def run(self, lab: Lab, names: list[str]) -> Iterator[Table]: ...


SUITES: tuple[Suite, ...] = (
    cpu_cost,
    whole_process,
    pacing,
    memory,
    delivery,
    large_capture,
    analysis_cost,
    machines_cost,
    watching_cost,
)
NAMES = [name for suite in SUITES for name in suite.NAMES]
OTHER_TOOLS = (BARE, *PEERS)


def case_names(text: str) -> list[str]:
    patterns = text.split(",")
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in NAMES):
            raise argparse.ArgumentTypeError(f"no case is '{pattern}'; choose from {', '.join(NAMES)}")
    return [name for name in NAMES if any(fnmatchcase(name, pattern) for pattern in patterns)]


def tool_names(text: str) -> list[str]:
    names = text.split(",")
    if unknown := set(names) - {OURS, *OTHER_TOOLS}:
        raise argparse.ArgumentTypeError(f"no tool is '{min(unknown)}'; choose from {', '.join(OTHER_TOOLS)}")
    return names


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmark", epilog=f"Cases: {', '.join(NAMES)}.")
    tools = [tool for tool in OTHER_TOOLS if tool != MEMTIER or shutil.which("memtier_benchmark")]
    add = parser.add_argument
    add("--only", type=case_names, default=NAMES, metavar="CASES", help="separated by commas; * matches any text (all)")
    add("--tools", type=tool_names, default=tools, help=f"to compare with ({','.join(tools)})")
    add("--rounds", type=int, default=5, help="runs of each tool in each case (%(default)s)")
    add("--seconds", type=float, default=0.4, help="measured in each run (%(default)s)")
    add("--seed", type=int, default=1, help="for the order of the runs (%(default)s)")
    add("--build", type=Path, default=Path("build"), help="the build folder; peers are fetched into it (%(default)s)")
    add("--generator", type=Path, help="the program to measure (respmeter-bench in the build folder)")
    flags = parser.parse_args()
    if flags.rounds < 1 or not 0 < flags.seconds <= 600:
        parser.error("--rounds must be at least 1, and --seconds above 0 and at most 600")
    return flags


def describe(lab: Lab) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), None)
    return (
        f"{model or platform.machine()}, {len(lab.cores)} cores, Linux {platform.release()}. "
        f"Rounds: {lab.rounds} of {lab.seconds:g} s. Brackets hold 95% intervals."
    )


def main() -> None:
    flags = parse_flags()
    with tempfile.TemporaryDirectory(prefix="respmeter-benchmark-") as scratch:
        lab = Lab(
            build=flags.build.resolve(),
            generator=(flags.generator or flags.build / "respmeter-bench").resolve(),
            scratch=Path(scratch),
            cores=tuple(sorted(os.sched_getaffinity(0))),
            tools=frozenset({OURS, *flags.tools}),
            rounds=flags.rounds,
            seconds=flags.seconds,
            random=random.Random(flags.seed),
        )
        print(describe(lab), flush=True)
        for suite in SUITES:
            if names := [name for name in suite.NAMES if name in flags.only]:
                for table in suite.run(lab, names):
                    print(f"\n{table.markdown()}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"benchmark: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
