"""Figures, their targets, and the Markdown that shows them."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

from respmeter.stats.estimators import intervals


@dataclass(frozen=True)
class Figure:
    value: float
    interval: tuple[float, float] | None = None

    def __str__(self) -> str:
        return f"{self.value:.2f}" + (" [{:.2f}, {:.2f}]".format(*self.interval) if self.interval else "")


def paired_ratio(above: Sequence[float], below: Sequence[float]) -> Figure:
    """The geometric mean of the rounds' ratios, with Student's 95% interval on their logarithms."""
    ratio = intervals.overhead(above, below).map(lambda change: change + 1)
    return Figure(ratio.value, (ratio.low, ratio.high) if ratio.bounded else None)


RELATIONS = {"at most": operator.le, "at least": operator.ge, "above": operator.gt}
JUDGED = ("Figure", "Target", "Verdict")


@dataclass(frozen=True)
class Target:
    relation: str
    bound: float

    def judge(self, figure: Figure) -> list[str]:
        """The cells under the headings JUDGED."""
        holds = RELATIONS[self.relation]
        met = holds(figure.value, self.bound)
        unsure = any(holds(end, self.bound) != met for end in figure.interval or ())
        verdict = ("met" if met else "**missed**") + (", within noise" if unsure else "")
        return [str(figure), f"{self.relation} {self.bound:g}", verdict]


def untargeted(figure: Figure) -> list[str]:
    return [str(figure), "", ""]


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        widths = [max(3, *map(len, column)) for column in zip(self.headings, *self.rows, strict=True)]
        rows = [self.headings, ["-" * width for width in widths], *self.rows]
        lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
        return "\n".join([f"### {self.title}", "", self.note, "", *lines])
