"""Decides from a growing series whether its centre is beyond a threshold, with a few planned looks."""

from collections.abc import Sequence
from dataclasses import dataclass

from respmeter.stats.estimators.ranks import fewest_values, hodges_lehmann
from respmeter.stats.figure import Estimate, Verdict

ERROR_RATE = 0.05
# Multiples of the first look. One more look comes when the time is up.
PLANNED_LOOKS = (1, 2, 4, 10)
# These spare a noisy series the wait for the end of its time. Each takes a part of the last look's error rate.
LATE_LOOKS = (20, 40, 80)
LATE_PART = 0.2


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    estimate: Estimate
    rounds: int  # that the estimate rests on


@dataclass(frozen=True)
class Design:
    """Any one of the comparisons can fail the gate, so they share that error rate. A pass needs all of them, so each
    may use the whole of that one."""

    comparisons: int
    error_rate: float = ERROR_RATE
    # A change that is within this share of the threshold may be decided either way, by its estimate.
    indifference: float = 0
    late_looks: tuple[int, ...] = LATE_LOOKS

    @property
    def confidence(self) -> float:
        return 1 - ERROR_RATE

    @property
    def pass_level(self) -> float:
        return self.error_rate / (len(PLANNED_LOOKS) + 1)

    @property
    def fail_level(self) -> float:
        return self.pass_level / self.comparisons

    @property
    def looks(self) -> list[int]:
        return [multiple * fewest_values(self.fail_level) for multiple in (*PLANNED_LOOKS, *self.late_looks)]

    def fails(self, estimate: Estimate, threshold: float) -> bool:
        return estimate.value > threshold and estimate.low > threshold * (1 - self.indifference)

    def passes(self, estimate: Estimate, threshold: float) -> bool:
        return estimate.value <= threshold and estimate.high <= threshold * (1 + self.indifference)

    def decide(self, values: Sequence[float], threshold: float, time_is_up: bool) -> Decision:
        """Higher is worse. The first look that decides is final."""
        reached = [look for look in self.looks if look <= len(values)]
        early, late = reached[: len(PLANNED_LOOKS)], reached[len(PLANNED_LOOKS) :]
        left = 1 - LATE_PART * len(late)
        looks = [*((look, 1.0) for look in early), *((look, LATE_PART) for look in late)]
        if time_is_up and looks:
            looks.append((len(values), left))
        for look, part in looks:
            estimate = hodges_lehmann(values[:look], part * self.fail_level, part * self.pass_level)
            if self.fails(estimate, threshold):
                return Decision(Verdict.FAIL, estimate, look)
            if self.passes(estimate, threshold):
                return Decision(Verdict.PASS, estimate, look)
        estimate = hodges_lehmann(values, left * self.fail_level, left * self.pass_level)
        return Decision(Verdict.INCONCLUSIVE, estimate if looks else Estimate(estimate.value), len(values))
