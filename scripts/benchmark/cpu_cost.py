"""CPU per request: the generator against the bare loop, its peers and itself.

A run's window opens once the load is steady and closes before the client is stopped, so start-up and the final
report are outside it. The requests are counted by the server.
"""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace

from benchmark.lab import BenchmarkError, Lab
from benchmark.table import JUDGED, Table, Target, paired_ratio, untargeted
from benchmark.tools import BARE, MEMTIER, OURS, PEERS, REDIS, TITLES, VALKEY, Load
from benchmark.trial import PATIENCE_SECONDS, Trial, trial

SETTLE_SECONDS = 0.05
TURN_SECONDS = 0.04  # short enough for every tool to meet the same slow spells of the machine
BASELINE = "baseline"


@dataclass(frozen=True)
class Case:
    name: str
    load: Load
    targets: dict[str, Target | None]  # by the tool to compare with, or BASELINE
    baseline: Load | None = None  # another load for our own generator
    baseline_title: str = ""

    def title_of(self, tool: str) -> str:
        return self.baseline_title if tool == BASELINE else TITLES[tool]


def pipeline_case(pipeline: int, tls: bool) -> Case:
    lead = Target("at least", 2 if pipeline == 64 and not tls else 1.5)
    targets = {BARE: Target("at most", 1.25 if pipeline == 64 else 1.15), REDIS: lead, VALKEY: lead, MEMTIER: None}
    return Case(f"{'tls' if tls else 'get'}-p{pipeline}", Load(pipeline=pipeline, tls=tls), targets)


def zipf_case(pipeline: int) -> Case:
    """Both sides send the same mix and the same bytes on average, so the ratio is the cost of the draws."""
    mix = ("--command", "GET key:__rand_int__", "--weight", "9", "--command", "SET key:__rand_int__ __data__")
    uniform = Load(pipeline=pipeline, own_flags=mix)
    zipf = replace(uniform, own_flags=(*mix, "--key-pattern", "zipf", "-d", "8-56"))
    return Case(f"zipf-p{pipeline}", zipf, {BASELINE: Target("at most", 1.15)}, uniform, "uniform keys, one size")


CHEAPER: dict[str, Target | None] = dict.fromkeys(PEERS, Target("above", 1))
NO_DEARER: dict[str, Target | None] = dict.fromkeys(PEERS, Target("at least", 1))
CASES = (
    *(pipeline_case(pipeline, tls) for tls in (False, True) for pipeline in (1, 5, 16, 64)),
    Case("set", Load("set"), CHEAPER),
    Case("get-1kb", Load(value_bytes=1000), CHEAPER),
    Case("lrange", Load("lrange"), CHEAPER),
    Case("connections-1000", Load(connections=1000), CHEAPER),
    Case("get-1mb", Load(value_bytes=1_000_000), NO_DEARER),
    Case("set-1mb", Load("set", value_bytes=1_000_000), NO_DEARER),
    zipf_case(1),
    zipf_case(16),
    Case("threads", Load(threads=2), {BASELINE: Target("at most", 1.1)}, Load(), "one thread"),
)
NAMES = tuple(case.name for case in CASES)


@dataclass(frozen=True)
class Cost:
    """Microseconds of CPU per request."""

    client: float
    server: float


Rounds = dict[str, list[Cost]]  # of one case, by tool


def readings(running: Trial) -> tuple[float, float, float]:
    return running.served(), running.client.cpu_seconds(), running.server.cpu_seconds()


def measure(lab: Lab, runs: dict[str, tuple[str, Load]]) -> dict[str, Cost]:
    """All the tools are up at once, each with its own server, and take turns while the others are stopped."""
    turns = max(1, round(lab.seconds / TURN_SECONDS))
    with ExitStack() as stack:
        trials = {}
        for label in lab.random.sample(list(runs), len(runs)):
            running = trials[label] = stack.enter_context(
                trial(lab, *runs[label], len(runs) * (lab.seconds + PATIENCE_SECONDS))
            )
            running.wait_for_load()
            time.sleep(SETTLE_SECONDS)
            running.pause()
        time.sleep(TURN_SECONDS)
        before = {label: readings(running) for label, running in trials.items()}
        for _ in range(turns):
            for running in lab.random.sample(list(trials.values()), len(trials)):
                running.resume()
                time.sleep(TURN_SECONDS)
                running.pause()
        time.sleep(TURN_SECONDS)
        spent = {
            label: [end - start for start, end in zip(before[label], readings(running), strict=True)]
            for label, running in trials.items()
        }
    if idle := [label for label, (requests, _, _) in spent.items() if not requests]:
        raise BenchmarkError(f"{idle[0]} completed no request; raise --seconds")
    return {
        label: Cost(client / requests * 1e6, server / requests * 1e6)
        for label, (requests, client, server) in spent.items()
    }


def measure_rounds(lab: Lab, cases: list[Case]) -> dict[str, Rounds]:
    costs: dict[str, Rounds] = {case.name: defaultdict(list) for case in cases}
    for number in range(1, lab.rounds + 1):
        print(f"CPU per request: round {number} of {lab.rounds}", file=sys.stderr)
        for case in lab.random.sample(cases, len(cases)):
            runs = {tool: (tool, case.load) for tool in (OURS, *case.targets) if tool in lab.tools}
            runs |= {BASELINE: (OURS, case.baseline)} if case.baseline else {}
            try:
                for label, cost in measure(lab, runs).items():
                    costs[case.name][label].append(cost)
            except BenchmarkError as error:
                raise BenchmarkError(f"{case.name}: {error}") from error
    return costs


def cost_table(lab: Lab, costs: dict[str, Rounds]) -> Table:
    def median(values: list[float]) -> str:
        return f"{statistics.median(values):.3f}" if values else ""

    tools = [tool for tool in TITLES if tool in lab.tools]
    rows = [
        [
            name,
            *(median([cost.client for cost in rounds[tool]]) for tool in tools),
            median([cost.server for cost in rounds[OURS]]),
        ]
        for name, rounds in costs.items()
    ]
    note = "Medians, in microseconds. Unless the case says otherwise: GET, 32 bytes, 50 connections, pipeline 1."
    if "threads" in costs and len(lab.client_cores(2)) < 2:
        note += " The two threads share one core."
    return Table("CPU per request", note, ["Case", *(TITLES[tool] for tool in tools), "server, under ours"], rows)


def ratio_rows(cases: list[Case], costs: dict[str, Rounds], *, of_peers: bool) -> Iterator[list[str]]:
    for case in cases:
        ours = [cost.client for cost in costs[case.name][OURS]]
        for tool, target in case.targets.items():
            theirs = [cost.client for cost in costs[case.name][tool]]
            if theirs and (tool in PEERS) == of_peers:
                ratio = paired_ratio(theirs, ours) if of_peers else paired_ratio(ours, theirs)
                yield [case.name, case.title_of(tool), *(target.judge(ratio) if target else untargeted(ratio))]


def run(lab: Lab, names: list[str]) -> Iterator[Table]:
    cases = [case for case in CASES if case.name in names]
    costs = measure_rounds(lab, cases)
    yield cost_table(lab, costs)
    for of_peers, title, note in (
        (False, "Overhead", "Our CPU per request, as a multiple of the other's."),
        (True, "Lead over the peers", "Our requests per CPU second, as a multiple of the peer's."),
    ):
        if rows := list(ratio_rows(cases, costs, of_peers=of_peers)):
            yield Table(title, note, ["Case", "Against", *JUDGED], rows)
