"""HdrHistogram's interval log: a line for each time slice, in microseconds."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from respmeter.errors import UsageError
from respmeter.report.exports.cases import name_of, named
from respmeter.results.generator.histogram import Histogram
from respmeter.results.measurement import LATENCY, Measurement
from respmeter.stats.sample import Sample

NO_HISTOGRAMS = "this result has no latency histograms; --format csv has the percentiles that are known"


@dataclass(frozen=True, order=True)
class Interval:
    start: float  # Unix time
    seconds: float
    histogram: str
    tag: str = ""


def start_line(began: float) -> str:
    return f"#[StartTime: {began:.3f} (seconds since epoch), {datetime.fromtimestamp(began, UTC):%a %b %d %X UTC %Y}]"


def _log(intervals: Sequence[Interval]) -> str:
    began = min(intervals).start
    lines = [
        "#[Logged with respmeter. Values are microseconds, and Interval_Max is milliseconds]",
        "#[Histogram log format version 1.3]",
        start_line(began),
        f"#[BaseTime: {began:.3f} (seconds since epoch)]",
        '"StartTimestamp","Interval_Length","Interval_Max","Interval_Compressed_Histogram"',
    ]
    for interval in sorted(intervals):
        histogram = Histogram.decode(interval.histogram)
        longest = histogram.percentile_ms(100) if histogram.count else 0
        tag = f"Tag={interval.tag}," if interval.tag else ""
        lines.append(f"{tag}{interval.start - began:.3f},{interval.seconds:.3f},{longest:.3f},{interval.histogram}")
    return "\n".join(lines) + "\n"


def tag_of(case: Sample) -> str:
    """A tag holds no comma and no blank, and some readers take only ASCII."""
    return re.sub(r"[^A-Za-z0-9/+=._-]+", "_", name_of(case))


def _intervals(run: Measurement, tag: str) -> Iterator[Interval]:
    texts = run.slices.histograms()
    for end, seconds, text in zip(run.slices.column("t"), run.slices.column("seconds"), texts, strict=False):
        yield Interval(run.began + end - seconds, seconds, text, tag)
    if not texts and LATENCY in run.encoded:
        yield Interval(run.began, run.seconds if run.seconds > 0 else 0, run.encoded[LATENCY], tag)


def render(measurements: Sequence[Measurement]) -> str:
    """Tags keep several cases apart. A lone one has none, since HistogramLogProcessor passes over tagged lines."""
    cases = named(measurements, tag_of)
    intervals = [
        interval
        for tag, case in cases.items()
        for run in case.runs
        for interval in _intervals(run, tag if len(cases) > 1 else "")
    ]
    if not intervals:
        raise UsageError(NO_HISTOGRAMS)
    return _log(intervals)
