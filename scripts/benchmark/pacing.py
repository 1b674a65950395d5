"""How close to its due time the generator sends under --rps, and the CPU that this takes."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from benchmark.lab import Lab
from benchmark.table import JUDGED, Figure, Table, Target, untargeted
from benchmark.tools import OURS, Load, records_path
from benchmark.trial import PATIENCE_SECONDS, trial

NAMES = ("pacing",)
RATE = 10_000


@dataclass(frozen=True)
class Pacing:
    median_us: float
    p99_us: float
    cpu_percent: float
    spin_percent: float


def measure(lab: Lab, seconds: float) -> Pacing:
    with trial(lab, OURS, Load(own_flags=("-t", "get", "--rps", str(RATE))), seconds) as running:
        try:
            if running.client.popen.wait(seconds + PATIENCE_SECONDS) != 0:
                running.client.fail("failed")
        except subprocess.TimeoutExpired:
            running.client.fail("did not end")
    summary = json.loads(records_path(lab).read_text().splitlines()[-1])
    delay, generator = summary["send_delay"]["latency_ms"], summary["generator"]
    return Pacing(
        median_us=delay["p50"] * 1000,
        p99_us=delay["p99"] * 1000,
        cpu_percent=100 * generator["cpu_seconds"] / summary["seconds"],
        spin_percent=100 * generator["spin_seconds"] / summary["seconds"],
    )


def median(values: list[float]) -> Figure:
    return Figure(statistics.median(values))


def run(lab: Lab, names: list[str]) -> Iterator[Table]:
    seconds = 2 * lab.seconds
    runs = [measure(lab, seconds) for _ in range(lab.rounds)]
    rows = [
        ["Median send delay, us", *Target("at most", 20).judge(median([run.median_us for run in runs]))],
        ["p99 send delay, us", *Target("at most", 200).judge(median([run.p99_us for run in runs]))],
        ["CPU, % of a core", *untargeted(median([run.cpu_percent for run in runs]))],
        ["Spinning, % of a core", *untargeted(median([run.spin_percent for run in runs]))],
    ]
    note = f"{RATE:,} requests/s on a core of its own. Medians of runs of {seconds:g} s."
    yield Table("Pacing", note, ["What", *JUDGED], rows)
