"""What a timed step did to the clients and to memory, in one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from respmeter.results.generator.histogram import Histogram
from respmeter.results.measurement import Measurement
from respmeter.results.model import Span
from respmeter.scenario.tables.actions import Step

# A request that a step held up is answered just after it.
AFTERMATH = 0.25
FEWEST_KEYS = 1000
SHORTEST_RATED = 0.02
# Steps that write or read all the data, by their first words.
_COPYING = {
    ("restart",),
    ("replica",),
    ("SAVE",),
    ("BGSAVE",),
    ("BGREWRITEAOF",),
    ("DEBUG", "RELOAD"),
    ("DEBUG", "LOADAOF"),
}
# The load adds and removes a few keys meanwhile.
KEY_DRIFT = 0.01


@dataclass(frozen=True)
class Effect:
    seconds: float = np.nan
    stall_ms: float = np.nan
    megabytes_per_second: float = np.nan
    bytes_per_key: float = np.nan
    peak_megabytes: float = np.nan
    growth: float = np.nan  # of the memory, at its peak
    keys_before: float = np.nan
    keys_after: float = np.nan


def _stall_ms(run: Measurement, histograms: list[str], start: float, end: float) -> float:
    """The longest wait for a reply. A server that only answers with errors, as while loading, has not served."""
    end = max([end, *(until for since, until in run.outage.periods if since < end + AFTERMATH)])  # as after a kill
    ends, lengths, ops = (run.slices.column(name) for name in ("t", "seconds", "ops"))
    during = np.flatnonzero((ends > start) & (ends - lengths < end + AFTERMATH))
    if not len(during) or ends[-1] < end:
        return np.nan
    slowest = Histogram.decode(*(histograms[index] for index in during)).percentile_ms(100)
    # At a low rate, a slice can be empty with nothing wrong.
    telling = not run.offered.paced or run.offered.rps * run.slices.length >= 5
    silences = [
        lengths[list(group)].sum()
        for empty, group in groupby(during, lambda index: ops[index] == 0)
        if empty and telling
    ]
    return float(np.nanmax([slowest, 1000 * max(silences, default=0)]))


def _moved_the_data(step: Span, planned: Step) -> bool:
    """Only then is the server's memory over the step's time a rate of anything."""
    before, after = step.keys or (0, 0)
    if {(planned.verb,), tuple(word.upper() for word in planned.command or ())[:2]} & _COPYING:
        return not step.unfinished and after >= (1 - KEY_DRIFT) * before > 0
    return 2 * min(before, after) < max(before, after)  # it made most of the keys, or removed them


def _effect(run: Measurement, histograms: list[str], step: Span, planned: Step) -> Effect:
    if step.seconds is None:
        return Effect()
    end = step.start + step.seconds
    (before, after), (keys_before, keys_after) = step.memory_bytes or (np.nan, np.nan), step.keys or (0, 0)
    earlier = [size for at, size in run.window.memory if at <= step.start]
    peak = max((size for at, size in run.window.memory if step.start < at <= end), default=np.nan)
    return Effect(
        seconds=step.seconds,
        stall_ms=_stall_ms(run, histograms, step.start, end),
        megabytes_per_second=max(before, after) / 1e6 / step.seconds
        if step.seconds >= SHORTEST_RATED and _moved_the_data(step, planned)
        else np.nan,
        bytes_per_key=(after - before) / (keys_after - keys_before)
        if keys_after - keys_before >= max(FEWEST_KEYS, keys_before)
        else np.nan,
        peak_megabytes=peak / 1e6,
        growth=peak / earlier[-1] - 1 if earlier else np.nan,
        keys_before=keys_before if step.keys else np.nan,
        keys_after=keys_after if step.keys else np.nan,
    )


def effects(run: Measurement, planned: Sequence[Step]) -> list[Effect]:
    """Of each of its steps."""
    histograms = run.slices.histograms() if run.window.steps else []
    return [_effect(run, histograms, *pair) for pair in zip(run.window.steps, planned, strict=False)]
