"""HdrHistogram's percentile distribution, in milliseconds: the table that its plotter reads."""

from collections.abc import Sequence

import numpy as np

from respmeter.errors import UsageError
from respmeter.report.exports.cases import named
from respmeter.report.exports.hlog import NO_HISTOGRAMS, tag_of
from respmeter.results.generator.histogram import Histogram, buckets, distribution, mean_ms
from respmeter.results.measurement import Measurement

_BUCKETS, _SUB_BUCKETS = 27, 2048  # of a day in microseconds at three digits


def footer(histogram: Histogram) -> list[str]:
    (values, counts), mean = buckets(histogram), mean_ms(histogram)
    deviation = np.sqrt(np.average((values - mean) ** 2, weights=counts))
    return [
        f"#[Mean    = {mean:12.3f}, StdDeviation   = {deviation:12.3f}]",
        f"#[Max     = {values[-1]:12.3f}, Total count    = {histogram.count:12d}]",
        f"#[Buckets = {_BUCKETS:12d}, SubBuckets     = {_SUB_BUCKETS:12d}]",
    ]


def _table(histogram: Histogram) -> str:
    lines = [f"{'Value':>12} {'Percentile':>14} {'TotalCount':>10} {'1/(1-Percentile)':>14}", ""]
    for value, percent, total in distribution(histogram, ticks=5):
        rarity = f" {100 / (100 - percent):14.2f}" if percent < 100 else ""
        lines.append(f"{value:12.3f} {percent / 100:2.12f} {total:10d}{rarity}")
    return "\n".join([*lines, *footer(histogram), ""])


def files(measurements: Sequence[Measurement]) -> dict[str, str]:
    """A table for each case, from its repeats' merged histograms, by file name."""
    cases = named(measurements, lambda case: tag_of(case).replace("/", "_").lstrip(".-")[:200])
    found = {f"{name}.hgrm": _table(merged) for name, case in cases.items() if (merged := case.histogram()).count}
    if not found:
        raise UsageError(NO_HISTOGRAMS)
    return found


def render(measurements: Sequence[Measurement]) -> str:
    text, *others = files(measurements).values()
    if others:
        raise UsageError(
            f"an .hgrm file holds one distribution, and this result has {1 + len(others)}; give --out a folder to get "
            "a file for each, or choose one with --server, --setup, --workload and --test"
        )
    return text
