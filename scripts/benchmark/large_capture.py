"""How soon, and in how much memory, the replay of a large capture starts."""

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmark.lab import BenchmarkError, Lab
from benchmark.table import JUDGED, Figure, Table, Target

NAMES = ("capture",)
USUAL_SECONDS = 0.4  # a shorter --seconds shrinks the capture too
BYTES = 10**9
CLIENTS = 50


def write_capture(path: Path, size: float) -> None:
    """Short commands on keys that never repeat, which is the dearest kind for its size."""
    with path.open("w") as file:
        for start in range(0, int(size), 10_000):
            if file.tell() >= size:
                return
            file.writelines(
                f"{1_700_000_000 + n // 100_000}.{n % 100_000:05}0 [0 10.0.0.1:{40_000 + n % CLIENTS}] "
                + (f'"GET" "session:{n}"\n' if n % 4 else f'"SET" "session:{n}" "{{\\"user\\": {n}}}" "EX" "600"\n')
                for n in range(start, start + 10_000)
            )


def _read(lab: Lab, path: Path) -> tuple[float, float]:
    """Seconds and megabytes. --check does all that comes before connecting, and works out the capture's needs too."""
    began = time.monotonic()
    argv = [str(lab.generator), "--check", "--replay", str(path)]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise BenchmarkError("the generator refused the capture")
    return time.monotonic() - began, usage.ru_maxrss * 1024 / 1e6


def run(lab: Lab, names: list[str]) -> Iterator[Table]:
    share = min(lab.seconds / USUAL_SECONDS, 1)
    write_capture(plain := lab.scratch / "capture", share * BYTES)
    subprocess.run(["gzip", "-1", "--keep", plain], check=True)
    rows = []
    for name, path in (("Plain", plain), ("Gzipped", plain.with_suffix(".gz"))):
        seconds, megabytes = _read(lab, path)
        path.unlink()
        rows.append([f"{name}, s", *Target("at most", 15 * share).judge(Figure(seconds))])
        rows.append([f"{name}, MB", *Target("at most", 1500 * share).judge(Figure(megabytes))])
    note = f"The time and peak memory of reading a capture of {share * BYTES / 1e6:,.0f} MB, with --check."
    yield Table("A large capture", note, ["What", *JUDGED], rows)
