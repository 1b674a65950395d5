"""What the statistics hand to a report: values with their intervals and caveats, and verdicts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self


@dataclass(frozen=True)
class Caveat:
    name: str
    text: str  # a clause, such as "the rate was not held"
    voids: bool = False  # the figure is neither compared nor ranked


@dataclass(frozen=True)
class Estimate:
    """The bounds are NaN with fewer than two runs, and the value too with none."""

    value: float
    low: float = math.nan
    high: float = math.nan
    runs: int = 0
    caveats: tuple[Caveat, ...] = ()
    is_lower_bound: bool = False

    @property
    def known(self) -> bool:
        return not math.isnan(self.value)

    @property
    def bounded(self) -> bool:
        return not math.isnan(self.low)

    @property
    def void(self) -> bool:
        return any(caveat.voids for caveat in self.caveats)

    def excludes(self, value: float) -> bool:
        return self.low > value or self.high < value

    def map(self, rising: Callable[[float], float]) -> Self:
        return replace(self, value=rising(self.value), low=rising(self.low), high=rising(self.high))


@dataclass(frozen=True)
class Change(Estimate):
    """A fraction or a difference, which `after` and `before` give. It has no value if it is void."""

    after: float = math.nan
    before: float = math.nan
    leaves_out: bool = False  # some runs had no partner, so those two are not the sides' own estimates


class Verdict(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    INCONCLUSIVE = "INCONCLUSIVE"
    UNMEASURED = "COULD NOT MEASURE"
