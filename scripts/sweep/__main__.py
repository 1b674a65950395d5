"""Loads every suite in a folder, and runs each briefly or holds it against memtier_benchmark.

Prints a line per suite, then the counts. The exit status is 1 if a suite failed.
"""

import argparse
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from respmeter import memtier
from respmeter.errors import RunError, UsageError
from respmeter.rig.host.local import local_host
from respmeter.rig.measure.single_run import measure
from respmeter.rig.preflight.resources import gather
from respmeter.scenario import files
from respmeter.scenario.files import ScenarioFile
from respmeter.scenario.plan import Overrides, make_plan
from respmeter.scenario.values import parse_size, parse_words

from . import agreement

SECONDS = 0.3
REQUESTS = 20_000


def _briefer(file: ScenarioFile) -> ScenarioFile:
    """Even --quick measures for longer than it takes to see that a suite runs."""
    [(name, workload)] = file.table["workloads"].items()
    lines = [parse_words(line) for line in (workload["memtier"], *workload.get("beside", ()))]
    quick, *beside = memtier.shortened(lines, SECONDS, REQUESTS)
    return replace(file, table=file.table | {"workloads": {name: workload | {"quick": quick, "quick_beside": beside}}})


def _run(file: ScenarioFile, overrides: Overrides) -> str:
    plan = make_plan(_briefer(file), overrides)
    with local_host() as host:
        resources = gather(host, plan, str(file.path.parent.absolute()))
        outcome = measure(resources, run := plan.runs()[0])
    if outcome.record.failure:
        raise RunError(outcome.record.failure)
    ops, errors = (sum(getattr(summary, count) for summary in outcome.summaries) for count in ("ops", "errors"))
    if not ops:
        raise RunError(f"no operation succeeded, and {errors:,} failed")
    keys = plan.workloads[run.workload].key_count
    checked = "states no key count" if keys is None else f"{keys:,} keys as expected"
    server = resources.servers[run.server].version.partition(" sha=")[0]
    return f"{checked}; {ops:,} operations, {errors:,} errors; {server}"


def _try(path: Path, options: argparse.Namespace) -> tuple[str, str]:
    """What became of it, and the details."""
    overrides = Overrides(quick=True, repeats=1, programs=[options.server] if options.server else [])
    try:
        plan = make_plan(file := files.load(str(path)), overrides)
        if options.mode == "compare":
            return "agreed", agreement.check(file)
        memory = max(load.memory or 0 for load in plan.workloads.values())
        if options.mode == "load" or memory > options.memory:
            return "loaded", f"asks for {memory / 2**30:g} GB"
        return "ran", _run(file, overrides)
    except UsageError as error:
        return "refused", str(error).replace(f"{path}: ", "")
    except RunError as error:
        return "failed", str(error)


def main() -> int:
    parser = argparse.ArgumentParser(prog="sweep", description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="folders of suites, or single files")
    parser.add_argument("--mode", choices=("run", "load", "compare"), default="run")
    parser.add_argument("--memory", type=parse_size, default="2g", help="a suite that asks for more is only loaded")
    parser.add_argument("--server", help="a program, in place of one chosen for each suite")
    options = parser.parse_args()
    paths = [
        path
        for given in options.paths
        for path in (sorted(given.iterdir()) if given.is_dir() else [given])
        if path == given or path.suffix.lower() in files.SUITE_SUFFIXES
    ]
    if not paths:
        parser.error("there is no .yml or .yaml file there")
    counts: Counter[str] = Counter()
    for path in paths:
        began = time.monotonic()
        verdict, details = _try(path, options)
        counts[verdict] += 1
        print(verdict, path.name, f"{time.monotonic() - began:.1f} s", " ".join(details.split()), sep="\t", flush=True)
    print(f"{len(paths)} suites: {', '.join(f'{count} {verdict}' for verdict, count in counts.most_common())}")
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
