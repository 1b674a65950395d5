"""CPU per request of a short run as it is seen from outside: the whole process, from its start to its exit."""

import statistics
import sys
from collections.abc import Iterator

from benchmark.lab import BenchmarkError, Lab
from benchmark.table import JUDGED, Table, Target, paired_ratio
from benchmark.tools import BARE, OURS, TITLES, Load
from benchmark.trial import PATIENCE_SECONDS, trial

CASES = {f"whole-tls-p{pipeline}": Load(pipeline=pipeline, tls=True) for pipeline in (1, 5, 16, 64)}
NAMES = tuple(CASES)
TOOLS = (OURS, BARE)
SECONDS = 1  # the shorter the run, the more its start-up weighs


def measure(lab: Lab, tool: str, load: Load) -> float:
    """Microseconds of the client's CPU for each request that the server counted."""
    with trial(lab, tool, load, SECONDS) as running:
        seconds = running.client.cpu_seconds_at_exit(SECONDS + PATIENCE_SECONDS)
        if not (requests := running.served()):
            raise BenchmarkError(f"{TITLES[tool]} completed no request")
    return seconds / requests * 1e6


def run(lab: Lab, names: list[str]) -> Iterator[Table]:
    costs: dict[str, dict[str, list[float]]] = {name: {tool: [] for tool in TOOLS} for name in names}
    for number in range(1, lab.rounds + 1):
        print(f"The whole process: round {number} of {lab.rounds}", file=sys.stderr)
        for name in lab.random.sample(names, len(names)):
            for tool in lab.random.sample(TOOLS, len(TOOLS)):
                costs[name][tool].append(measure(lab, tool, CASES[name]))
    rows = [
        [
            name,
            *(f"{statistics.median(found[tool]):.3f}" for tool in TOOLS),
            *Target("at most", 1.1).judge(paired_ratio(found[OURS], found[BARE])),
        ]
        for name, found in costs.items()
    ]
    note = (
        f"Runs of {SECONDS} s, one after the other, with start-up, handshakes and the final report. "
        "Medians of CPU per request in microseconds, and ours as a multiple of the bare loop's."
    )
    yield Table("The whole process", note, ["Case", *(TITLES[tool] for tool in TOOLS), *JUDGED], rows)
