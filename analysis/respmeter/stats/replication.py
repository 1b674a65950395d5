"""Whether a study's findings held when it was repeated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from respmeter.results.measurement import Measurement
from respmeter.scenario.plan import Plan
from respmeter.stats.figure import Change
from respmeter.stats.leading import Contender, Contest, contests
from respmeter.stats.precision import is_too_noisy


class Fate(StrEnum):
    HELD = "held"
    RESIZED = "same direction, other size"
    CONTRADICTED = "did not hold"
    UNCONFIRMED = "not confirmed"
    NOW_CLEAR = "clear only now"
    UNKNOWN = "cannot tell"


def _direction(change: Change) -> int:
    return (change.low > 0) - (change.high < 0)


def fate_of(before: Change, after: Change) -> Fate:
    """Two sizes agree where their intervals overlap. Wide intervals always do, and so they show nothing."""
    if not (before.bounded and after.bounded):
        return Fate.UNKNOWN
    same_direction = _direction(before) == _direction(after)
    if before.high < after.low or after.high < before.low:
        return Fate.RESIZED if same_direction else Fate.CONTRADICTED
    if not same_direction:
        return Fate.UNCONFIRMED if _direction(before) else Fate.NOW_CLEAR
    return Fate.UNKNOWN if not _direction(before) and (is_too_noisy(before) or is_too_noisy(after)) else Fate.HELD


@dataclass(frozen=True)
class RepeatedFinding:
    """A variant against the baseline, in both studies."""

    contest: Contest  # the first study's
    entry: Contender
    before: Change
    after: Change

    @property
    def fate(self) -> Fate:
        return fate_of(self.before, self.after)


def _key(contest: Contest, entry: Contender) -> tuple[str, ...]:
    return contest.metric.name, entry.server, entry.setup, entry.workload, contest.baseline.workload


def findings(plan: Plan, first: Sequence[Measurement], second: Sequence[Measurement]) -> Iterator[RepeatedFinding]:
    later = {_key(each, entry): each.change(entry) for each in contests(plan, second) for entry in each.others}
    for contest in contests(plan, first):
        for entry in contest.others:
            yield RepeatedFinding(
                contest, entry, contest.change(entry), later.get(_key(contest, entry), Change(float("nan")))
            )
