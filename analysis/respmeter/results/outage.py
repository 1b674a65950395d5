"""How long the clients of one run went unserved, and what that did to their rate."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from respmeter.results.generator.records import Gap
from respmeter.results.model import Span

Period = tuple[float, float]  # its start and its end

FEWEST_EXPECTED = 5  # replies; at a low rate, a slice can be empty with nothing wrong
FEWEST_FOR_DIP = 10  # replies in a slice
DEEP_DIP = 0.5
BACK = 0.9  # of the rate before
SUSTAINED = 0.5  # seconds


@dataclass(frozen=True)
class Outage:
    """What is not known is NaN."""

    periods: Sequence[Period] = ()
    seconds: float = math.nan
    dip: float = math.nan  # the share of the rate that the slowest slice lacked
    recovery: float = math.nan  # seconds from the first fault until the rate was back
    never_ended: bool = False


@dataclass(frozen=True)
class SliceCounts:
    """Of the whole slices."""

    ends: NDArray[np.float64]
    ops: NDArray[np.float64]
    length: float


def _silences(counts: SliceCounts, rate: float) -> Iterator[Period]:
    """The generator sees a gap only when it loses a connection, and not when a server is frozen or refuses all."""
    for is_empty, group in groupby(range(len(counts.ops)), lambda index: counts.ops[index] == 0):
        first, *_, last = 2 * list(group)
        start, end = float(counts.ends[first] - counts.length), float(counts.ends[last])
        if is_empty and rate * (end - start) >= FEWEST_EXPECTED:
            yield start, end


def _joined(periods: Sequence[Period]) -> list[Period]:
    joined: list[Period] = []
    for start, end in sorted(periods):
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return joined


def _back_at(counts: SliceCounts, rate: float, since: float) -> float:
    width, enough = max(round(SUSTAINED / counts.length), 1), BACK * rate * counts.length
    for index in np.flatnonzero(counts.ends[: len(counts.ends) - width + 1] > since):
        if counts.ops[index] >= enough and counts.ops[index : index + width].mean() >= enough:
            return max(float(counts.ends[index]) - counts.length, since)
    return math.nan


def find(counts: SliceCounts, gaps: Sequence[Gap], steps: Sequence[Span]) -> Outage:
    """The rate is held against that before the first step, or without one before the first gap."""
    done = [step for step in steps if step.seconds is not None]
    faults = [step.start for step in done if step.node] or [gap.t for gap in gaps]
    if not len(counts.ends):
        return Outage()
    calm_until = min([*faults, *(step.start for step in done)], default=math.inf)
    before = counts.ops[counts.ends <= calm_until]
    rate = float((before if len(before) else counts.ops).mean()) / counts.length
    struck_at = min((step.start for step in done if step.node), default=0)  # an earlier pause is not the fault's
    silences = [(start, end) for start, end in _silences(counts, rate) if end > struck_at]
    periods = _joined([*((gap.t, gap.t + gap.seconds) for gap in gaps), *silences])
    never_ended = bool(periods) and periods[-1][1] >= counts.ends[-1] - 1e-3
    seconds = math.nan if never_ended or not rate else sum(end - start for start, end in periods)
    after = np.flatnonzero(counts.ends > min(faults, default=math.inf))
    if not len(before) or not len(after) or rate * counts.length < FEWEST_FOR_DIP:
        return Outage(periods, seconds, never_ended=never_ended)
    lowest = after[np.argmin(counts.ops[after])]
    dip = max(1 - float(counts.ops[lowest]) / counts.length / rate, 0)
    felt = [end for start, end in periods if end - start >= DEEP_DIP * counts.length]
    since = max(felt, default=float(counts.ends[lowest]) if dip > DEEP_DIP else 0)
    recovery = _back_at(counts, rate, max(since, min(faults))) - min(faults)
    return Outage(periods, seconds, dip, recovery, never_ended)
