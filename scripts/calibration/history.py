"""Searches simulated series for changes of level, and prints a Markdown table of what was found. It is seeded.

Where Apache Otava can be imported, it searches the same series, with its default settings.
"""

import argparse
import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from respmeter.stats.levels import fit_levels

NOISE = 0.02
OUTLIER_SHARE = 0.03
OUTLIER_SIZES = (0.1, 0.3)
NEAR = 2  # places

Series = NDArray[np.float64]


@dataclass(frozen=True)
class Case:
    length: int
    step: float


CASES = [Case(100, 0.05), Case(100, 0), Case(100, 0.03), Case(10, 0.1), Case(10, 0), Case(1000, 0)]


def simulate(case: Case, chance: np.random.Generator) -> tuple[Series, int]:
    """A series, and the place of its step, which is in the middle four fifths and has three results on each side."""
    margin = max(case.length // 10, 3)
    at = int(chance.integers(margin, case.length - margin + 1))
    values = 1 + NOISE * chance.standard_normal(case.length)
    values[at:] *= 1 - case.step
    wild = chance.choice([-1, 1], case.length) * chance.uniform(*OUTLIER_SIZES, case.length)
    return values * (1 + wild * (chance.random(case.length) < OUTLIER_SHARE)), at


def _ours(values: Series) -> list[int]:
    return [shift.at for shift in fit_levels(values).shifts]


def _otava(values: Series) -> list[int]:
    otava = importlib.import_module("otava.series")
    series = otava.Series("", None, list(range(len(values))), {"x": otava.Metric(1, 1.0)}, {"x": values.tolist()}, {})
    return [point.index for point in series.analyze().change_points["x"]]


def _row(case: Case, name: str, search: Callable[[Series], list[int]], trials: int) -> str:
    chance = np.random.default_rng([case.length, round(100 * case.step)])
    found = false = 0
    for _ in range(trials):
        values, at = simulate(case, chance)
        places = search(values)
        found += any(abs(place - at) <= NEAR for place in places)
        false += len(places) > bool(case.step)
    title = f"{case.length:,} results, " + (f"a step of {case.step:.0%}" if case.step else "flat")
    return f"| {title} | {name} | {f'{found / trials:.1%}' if case.step else ''} | {false / trials:.1%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="series per case")
    parser.add_argument("--cases", type=int, default=len(CASES), help="only so many of the cases")
    arguments = parser.parse_args()
    searches = {"respmeter": _ours} | ({"Apache Otava": _otava} if importlib.util.find_spec("otava") else {})
    print(f"| Series | Searched by | Step found within {NEAR} places | A change too many |\n|---|---|--:|--:|")
    for case in CASES[: arguments.cases]:
        for name, search in searches.items():
            print(_row(case, name, search, arguments.trials), flush=True)


if __name__ == "__main__":
    main()
