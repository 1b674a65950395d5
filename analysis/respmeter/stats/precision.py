"""How sharp a figure is, and how many repeats would make it sharper."""

import math

from scipy.special import stdtrit

from respmeter.scenario.tables.limits import MOST_REPEATS
from respmeter.stats.estimators.intervals import CONFIDENCE
from respmeter.stats.figure import Change, Estimate

USEFUL = 0.1  # the precision that advice about repeats aims at
_NOISY_FIGURE = 1.0  # its interval reaches from half of it to twice it
_NOISY_CHANGE = 0.25


def _log_margin(found: Estimate) -> float:
    shift = 1 if isinstance(found, Change) else 0
    value, low, high = found.value + shift, found.low + shift, found.high + shift
    if not found.bounded or (value <= 0 < high):
        return math.inf
    # An interval that was cut off at zero has no logarithm, but its upper half is whole.
    return math.log(high / low) / 2 if low > 0 else high / value - 1 if value > 0 else 0


def precision_of(found: Estimate) -> float:
    """Half the interval, as a share of a positive figure, or of the ratio of a Change from `Sample.compare`.

    A ratio of 1.40 (1.37 to 1.43) has about 0.02. Without an interval it is infinite.
    """
    return math.expm1(min(_log_margin(found), 700)) if found.bounded else math.inf


def repeats_needed(found: Estimate, precision: float = USEFUL) -> int | None:
    """In all, if the runs go on to vary as they have. None without an interval, or beyond MOST_REPEATS."""
    if found.runs < 2:
        return None

    def margin(repeats: int) -> float:
        return float(stdtrit(repeats - 1, (1 + CONFIDENCE) / 2)) / math.sqrt(repeats)

    deviation, wanted = _log_margin(found) / margin(found.runs), math.log1p(precision)
    return next((n for n in range(found.runs, MOST_REPEATS + 1) if deviation * margin(n) <= wanted), None)


def is_too_noisy(found: Estimate) -> bool:
    """Whether its interval tells nothing. That of a change always tells something if it shows the direction."""
    if isinstance(found, Change):
        wide = found.low < 0 < found.high and precision_of(found) > _NOISY_CHANGE
    else:
        wide = precision_of(found) > _NOISY_FIGURE or found.low <= 0 < found.high
    return found.bounded and wide
