"""Runs bisections whose right answer is known, and prints a Markdown table of what they said."""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from calibration.repository import BUILD_FLAGS, make_repository

COMMITS = 32
SECONDS_AT_MOST = 3600
CASES = {"planted": (f"{COMMITS} commits, 5% at one", 5), "none": ("No regression between the ends", 0)}
OUTCOMES = ("Right", "Cannot tell", "Wrong")


def _trial(percent: float, seed: int, flags: list[str]) -> tuple[str, float]:
    """The outcome, and the seconds that the whole command took. A build only copies a script."""
    planted = random.Random(seed).randint(1, COMMITS)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        repository, hashes = make_repository(folder, [percent * (at >= planted) for at in range(COMMITS + 1)])
        command: list[str | Path] = [Path(sys.executable).with_name("respmeter"), "bisect", hashes[0], hashes[-1]]
        command += [*BUILD_FLAGS, "--repo", repository, "--seed", str(100 * seed), "--json", "answer.json", *flags]
        began = time.monotonic()
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"XDG_CACHE_HOME": name},
            capture_output=True,
            text=True,
            timeout=SECONDS_AT_MOST,
            check=False,
        )
        seconds = time.monotonic() - began
        if not (answer := folder / "answer.json").exists():
            sys.exit(done.stderr)
        print(done.stdout, file=sys.stderr)
        found = json.loads(answer.read_text())
    if found["culprit"] or found["conclusion"] == "no regression":
        return "Right" if found["culprit"] == (hashes[planted] if percent else None) else "Wrong", seconds
    misleads = found["suspects"] and (not percent or hashes[planted] not in found["suspects"])
    return "Wrong" if misleads else "Cannot tell", seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--trials", type=int, default=10, help="bisections per case")
    parser.add_argument("flags", nargs="*", help="after --: flags for bisect, in place of --workload strings")
    arguments = parser.parse_args()
    print(f"| Case | Trials | {' | '.join(OUTCOMES)} | Median time |\n|---|--:|--:|--:|--:|--:|")
    for title, percent in (CASES[name] for name in arguments.only):
        results = []
        for seed in range(1, arguments.trials + 1):
            results.append(_trial(percent, seed, arguments.flags or ["--workload", "strings"]))
            print(f"{title}, trial {seed}: {results[-1][0]} in {results[-1][1]:.0f} s", file=sys.stderr)
        outcomes, seconds = zip(*results, strict=True)
        counts = " | ".join(str(Counter(outcomes)[name]) for name in OUTCOMES)
        print(f"| {title} | {len(results)} | {counts} | {statistics.median(seconds):.0f} s |", flush=True)


if __name__ == "__main__":
    main()
