"""The search for the commit that made a regression. It chooses the comparisons, and its caller makes them.

Commits are numbered from 0, the good end. A size is the logarithm of a ratio, and higher is worse.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from respmeter.stats.estimators.sequential import ERROR_RATE, Design
from respmeter.stats.figure import Estimate, Verdict

# A step tells 0 from the whole size, with its threshold half way. Only 20% and 80% need be ruled out, which takes far
# fewer rounds than to clear the threshold, and still leaves room for the error of the size itself.
INDIFFERENCE = 0.6
# The culprit must have this share of the size. It is low, since the rest is then measured, not inferred.
LEAST_SHARE = 1 / 3


class Purpose(StrEnum):
    ENDS = "ends"
    SEARCH = "search"
    CONFIRM = "confirm"
    REST = "rest"


class Conclusion(StrEnum):
    CULPRIT = "culprit"
    NO_REGRESSION = "no regression"
    UNCONFIRMED = "regression not confirmed"
    UNDECIDED = "undecided"
    SKIPPED = "among skipped commits"
    SPREAD = "spread"
    UNMEASURED = "could not measure"


@dataclass(frozen=True)
class Question:
    """Whether `newer` is worse than `older` by more than the threshold."""

    purpose: Purpose
    older: int
    newer: int
    threshold: float
    error_rate: float = ERROR_RATE


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    size: Estimate


@dataclass(frozen=True)
class Finding:
    conclusion: Conclusion
    suspects: range = range(0)


Ask = Callable[[Question], Answer | None]  # None if the newer commit does not build or run


def _unsettled(answer: Answer | None, suspects: range) -> Finding:
    undecided = answer and answer.verdict == Verdict.INCONCLUSIVE
    return Finding(Conclusion.UNDECIDED if undecided else Conclusion.UNMEASURED, suspects)


def _is_settled(answer: Answer) -> bool:
    return answer.verdict in (Verdict.PASS, Verdict.FAIL)


def _confirm(last: int, good: int, bad: int, size: float, before: Estimate, ask: Ask) -> Finding:
    """`before` is what the search found of `good`. Of two commits that share a regression, a search ends at one, so
    what lies on each side of it must be shown to be less than half its size."""
    if (good, bad) != (0, last):
        own = ask(Question(Purpose.CONFIRM, good, bad, size * LEAST_SHARE))
        if not own or not _is_settled(own):
            return _unsettled(own, range(1, last + 1))
        if own.verdict == Verdict.PASS:
            return Finding(Conclusion.SPREAD, range(1, last + 1))
        size = own.size.value

    def rest(older: int, newer: int) -> Verdict:
        if older == newer or (not older and Design(1, indifference=INDIFFERENCE).passes(before, size / 2)):
            return Verdict.PASS
        answer = ask(Question(Purpose.REST, older, newer, size / 2))
        return answer.verdict if answer else Verdict.UNMEASURED

    earlier, later = rest(0, good), rest(bad, last)
    suspects = range(good + 1 if earlier == Verdict.PASS else 1, (bad if later == Verdict.PASS else last) + 1)
    for verdict, conclusion in (
        (Verdict.FAIL, Conclusion.SPREAD),
        (Verdict.UNMEASURED, Conclusion.UNMEASURED),
        (Verdict.INCONCLUSIVE, Conclusion.UNDECIDED),
    ):
        if verdict in (earlier, later):
            return Finding(conclusion, suspects)
    return Finding(Conclusion.CULPRIT if len(suspects) == 1 else Conclusion.SKIPPED, suspects)


def search(last: int, size: float, ask: Ask) -> Finding:
    """Commit `last` has been shown to be worse than commit 0 by `size`."""
    error_rate = ERROR_RATE / max(math.ceil(math.log2(last)), 1)
    good, bad, before = 0, last, Estimate(math.nan)
    untried = set(range(1, last))
    while between := sorted(number for number in untried if good < number < bad):
        middle = min(between, key=lambda number: abs(2 * number - good - bad))
        untried.remove(middle)
        if not (answer := ask(Question(Purpose.SEARCH, 0, middle, size / 2, error_rate))):
            continue
        if not _is_settled(answer):
            return _unsettled(answer, range(good + 1, bad + 1))
        if answer.verdict == Verdict.FAIL:
            bad = middle
        else:
            good, before = middle, answer.size
    return _confirm(last, good, bad, size, before, ask)
