"""The generator's memory with many connections, and whether it grows as a run goes on."""

import time
from collections.abc import Iterator

from benchmark.lab import Lab
from benchmark.table import JUDGED, Figure, Table, Target
from benchmark.tools import OURS, Load
from benchmark.trial import PATIENCE_SECONDS, trial

NAMES = ("memory",)
CONNECTIONS = 10_000
# A histogram's pages become resident as new latencies occur, which is bounded and no leak.
NO_GROWTH = Target("at most", 1.02)


def run(lab: Lab, names: list[str]) -> Iterator[Table]:
    short = 2 * lab.seconds
    with trial(lab, OURS, Load(connections=CONNECTIONS), 10 * short + 2 * PATIENCE_SECONDS) as running:
        running.wait_for_load()
        time.sleep(short)
        early = running.client.peak_megabytes()
        time.sleep(9 * short)
        late = running.client.peak_megabytes()
    rows = [
        [f"After {short:g} s, MB", *Target("at most", 100).judge(Figure(early))],
        [f"After {10 * short:g} s, as a multiple of that", *NO_GROWTH.judge(Figure(late / early))],
    ]
    note = f"Peak resident memory with {CONNECTIONS:,} plain connections, without the kernel's socket buffers."
    yield Table("Memory", note, ["What", *JUDGED], rows)
