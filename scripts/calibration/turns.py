"""Measures how sharp each length of turn is for each kind of setup, and whether turns agree with whole runs.

Rounds of every method are mixed at random, so that all meet the same machine. It prints a Markdown table.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import log
from pathlib import Path

from respmeter.errors import RespmeterError
from respmeter.metrics import CPU, METRICS, THROUGHPUT, Metric
from respmeter.results import writer
from respmeter.results.measurement import Measurement
from respmeter.results.reader import read_measurements
from respmeter.rig.host.local import local_host
from respmeter.rig.measure.rounds import play_in_turns
from respmeter.rig.measure.single_run import measure
from respmeter.rig.preflight.resources import Resources, gather
from respmeter.rig.preflight.turns import usual_turn
from respmeter.scenario import files
from respmeter.scenario.plan import Overrides, PlannedRun, make_plan
from respmeter.scenario.values import parse_seconds
from respmeter.stats.estimators import intervals
from respmeter.stats.sample import Sample

WHOLE = "Whole runs"
AGREEMENT = 0.03

Rounds = dict[str, dict[str, list[Measurement]]]  # by method and setup


def _play(resources: Resources, turn: float, number: int, store: writer.Writer) -> Iterator[Measurement]:
    plan, chance = resources.plan, random.Random(number)
    setups = chance.sample(plan.setups, len(plan.setups))
    runs = [PlannedRun(place, "redis", setup, "load", number) for place, setup in enumerate(setups)]
    outcomes = play_in_turns(resources, runs, turn, (), chance) if turn else [measure(resources, run) for run in runs]
    for outcome in outcomes:
        if outcome.record.failure:
            raise RespmeterError(outcome.record.failure)
        yield from read_measurements(outcome.record, store.add_run(outcome.record, outcome.files) / writer.RECORDS)


def _measure(resources: Resources, methods: Mapping[str, float], budget: float, store: writer.Writer) -> Rounds:
    """In whole cycles of all methods, two at least. Whole runs are the noisiest, so they come most often."""
    rounds: Rounds = {method: defaultdict(list) for method in methods}
    cycle, chance = [*methods, *[WHOLE] * (len(methods) - 1)], random.Random(1)
    began, cycles = time.monotonic(), 0
    while cycles < 2 or (time.monotonic() - began) * (cycles + 1) / cycles < budget:
        for number, method in enumerate(chance.sample(cycle, len(cycle)), cycles * len(cycle) + 1):
            for measurement in _play(resources, methods[method], number, store):
                rounds[method][measurement.run.setup].append(measurement)
        cycles += 1
        print(f"cycle {cycles}, after {time.monotonic() - began:.0f} s", file=sys.stderr)
    return rounds


def _ratios(runs: Sequence[Measurement], baseline: Sequence[Measurement], metric: Metric) -> list[float]:
    ours, theirs = Sample(runs).values(metric), Sample(baseline).values(metric)
    return [ours[number] / theirs[number] for number in ours.keys() & theirs.keys()]


def _agreement(ratios: Sequence[float], whole: Sequence[float]) -> str:
    found = intervals.unpaired_overhead(ratios, whole)
    verdict = "yes" if max(-found.low, found.high) <= AGREEMENT else "undecided"
    verdict = "no" if found.low > AGREEMENT or found.high < -AGREEMENT else verdict
    return f"{found.value:+.1%} ({found.low:+.1%} to {found.high:+.1%}) | {verdict}"


def _print_table(rounds: Rounds, setups: Sequence[str], metric: Metric) -> None:
    baseline, *others = setups
    print(f"\nThe ratio of {metric.name} to that of {baseline}:\n")
    print(f"| Setup | Method | Rounds | Standard deviation | Ratio | Against whole runs | Within {AGREEMENT:.0%} |")
    print("|---|---|--:|--:|---|---|---|")
    for setup in others:
        ratios = {method: _ratios(runs[setup], runs[baseline], metric) for method, runs in rounds.items()}
        for method, found in ratios.items():
            ratio = intervals.geometric_mean(found)
            print(
                f"| {setup} | {method} | {len(found)} | {statistics.stdev(map(log, found)):.1%} | "
                f"{ratio.value:.3g} ({ratio.low:.3g} to {ratio.high:.3g}) | "
                f"{'|' if method == WHOLE else _agreement(found, ratios[WHOLE])} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--budget", type=parse_seconds, default="6m", help="the time for it all")
    parser.add_argument("--setups", nargs="+", default=["native", "hitch", "stunnel"], help="each against plain")
    parser.add_argument("--turns", nargs="+", type=parse_seconds, help="lengths to try, in place of the usual one")
    parser.add_argument("--bench", default="-t get -r 50000 -P 5 --duration 0.4", help="the load of one run")
    parser.add_argument("--metrics", nargs="+", choices=METRICS, default=[CPU.name, THROUGHPUT.name], help="to print")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, local_host() as host:
        scenario = Path(folder, "calibration.toml")
        scenario.write_text(f"workloads.load.bench = '''{arguments.bench} '''")
        plan = make_plan(files.load(str(scenario)), Overrides(setups=["plain", *arguments.setups]))
        turns = arguments.turns or [usual_turn(plan.setups)]
        methods = {WHOLE: 0.0} | {f"Turns of {1000 * turn:g} ms": turn for turn in turns}
        rounds = _measure(gather(host, plan, "."), methods, arguments.budget, writer.Writer(Path(folder)))
    for name in arguments.metrics:
        _print_table(rounds, plan.setups, METRICS[name])


try:
    main()
except RespmeterError as error:
    sys.exit(str(error))
