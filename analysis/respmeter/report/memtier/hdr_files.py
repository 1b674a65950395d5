"""--hdr-file-prefix. In memtier's naming, .txt is the percentile table and .hgrm the interval log."""

import math
import re

from respmeter.report.exports import hgrm, hlog
from respmeter.report.memtier.runs import Run, groups
from respmeter.results.generator.histogram import Histogram, distribution

TICKS = 10


def _table(histogram: Histogram) -> str:
    """As HdrHistogram's C library prints it, which unlike the Java one fills the last row."""
    lines = [f"{'Value':>12} {'Percentile':>12} {'TotalCount':>12} {'1/(1-Percentile)':>12}", ""]
    for value, percent, total in distribution(histogram, TICKS):
        rarity = 100 / (100 - percent) if percent < 100 else math.inf
        lines.append(f"{value:12.3f} {percent / 100:12f} {total:12d} {rarity:12.2f}")
    return "\n".join([*lines, *hgrm.footer(histogram), ""])


def _log(run: Run, name: str, histogram: Histogram) -> str:
    """One interval, with the times of both its ends, and its maximum in microseconds."""
    began, longest = run.total.began, 1000 * histogram.percentile_ms(100)
    lines = [
        f"#[{name}, in microseconds]",
        "#[Histogram log format version 1.2]",
        hlog.start_line(began),
        '"StartTimestamp","EndTimestamp","Interval_Max","Interval_Compressed_Histogram"',
        f"{began:.3f},{began + run.total.seconds:.3f},{longest:.1f},{histogram.encode()}",
    ]
    return "\n".join([*lines, ""])


def render(run: Run, number: int, own_commands: bool) -> dict[str, str]:
    """By what follows the prefix in each file's name."""
    parts = {"FULL_RUN": [run.total.histogram]}
    for name, commands in groups([run], own_commands).items():
        stem = f"{re.sub(r'[^A-Za-z0-9._-]', '_', name)}_command_run"
        parts[stem] = [run.total.commands[command].histogram for command in commands]
    files = {}
    for stem, texts in parts.items():
        if (histogram := Histogram.decode(*texts)).count:
            files[f"_{stem}_{number}.txt"] = _table(histogram)
            files[f"_{stem}_{number}.hgrm"] = _log(run, stem, histogram)
    return files
