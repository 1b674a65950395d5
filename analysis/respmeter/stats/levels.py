"""Finds where a series of positive figures changes its level, and by how much.

The fit is a penalised partition with a capped square loss (Fearnhead and Rigaill, 2019), so that a few wild results
make no level of their own. Each of its steps must then pass a t test. The noise is the scatter from one result to the
next, not a result's own interval, which cannot see what changes between two nights.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

from respmeter.stats.estimators.intervals import CONFIDENCE
from respmeter.stats.figure import Estimate

ERROR_RATE = 0.05
SHORTEST_LEVEL = 3  # results
OUTLYING = 3.0  # standard deviations
LEAST_NOISE = 0.001  # rounded or copied figures show none
# A step may be at any place whose loss is within this of the best.
PLACE_MARGIN = 8.0
MOST_CANDIDATES = 400

Logs = NDArray[np.float64]


@dataclass(frozen=True)
class Level:
    start: int
    end: int  # one past its last
    value: float


@dataclass(frozen=True)
class Shift:
    at: int  # the first value of the new level
    earliest: int  # that `at` may be
    latest: int
    change: Estimate  # as a fraction


@dataclass(frozen=True)
class Fit:
    levels: list[Level]
    shifts: list[Shift]
    outliers: list[int]


def _noise(logs: Logs) -> float:
    """From the upper quartile of the differences, which steps and outliers hardly move, and ties do not make zero."""
    quartile = np.quantile(np.abs(np.diff(logs)), 0.75, method="lower") if len(logs) > 1 else 0
    return max(float(quartile / ndtri(0.875)) / math.sqrt(2), LEAST_NOISE)


def _loss(residuals: Logs, noise: float) -> Logs:
    return np.minimum((residuals / noise) ** 2, OUTLYING**2)


def _partition(logs: Logs, noise: float) -> list[int]:
    """Where the levels start, and the end. By dynamic programming over a grid of the values that a level may have."""
    grid = np.quantile(logs, np.linspace(0, 1, min(4 * len(logs), MOST_CANDIDATES)))
    penalty = max(2.5 * math.log(len(logs)), OUTLYING**2 + 1)
    costs, starts = np.zeros(len(grid)), np.zeros(len(grid), dtype=int)
    best_starts = []
    for at, losses in enumerate(_loss(logs[:, None] - grid, noise)):
        anew = costs.min() + penalty
        starts[costs > anew] = at
        costs = np.minimum(costs, anew) + losses
        best_starts.append(int(starts[costs.argmin()]))
    edges = [len(logs)]
    while edges[-1]:
        edges.append(best_starts[edges[-1] - 1])
    return edges[::-1]


def _is_usual(part: Logs, noise: float) -> NDArray[np.bool_]:
    return np.asarray(np.abs(part - np.sort(part)[len(part) // 2]) <= (OUTLYING + 0.5) * noise)


def _steps(logs: Logs, edges: list[int], noise: float) -> tuple[Logs, Logs, NDArray[np.int64], int]:
    """Without outliers: the levels, the standard errors of their differences, their sizes, and degrees of freedom."""
    parts = [part[_is_usual(part, noise)] for part in np.split(logs, edges[1:-1])]
    sizes = np.array([len(part) for part in parts])
    degrees = max(int(sizes.sum()) - len(parts), 1)
    scatter = math.sqrt(sum(len(part) * float(part.var()) for part in parts) / degrees)
    errors = max(scatter, LEAST_NOISE) * np.sqrt(1 / sizes[1:] + 1 / sizes[:-1])
    return np.array([part.mean() for part in parts]), errors, sizes, degrees


def _place_losses(part: Logs, before: float, after: float, noise: float) -> Logs:
    """For each place in the part at which the second level may start, from 1 on."""
    return np.cumsum(_loss(part - before, noise) - _loss(part - after, noise))[:-1]


def _confirmed(logs: Logs, edges: list[int], noise: float, error_rate: float) -> list[int]:
    """Drops the weakest step until all pass. The error rate is shared over the places where a step could have been."""
    edges = list(edges)
    while len(edges) > 2:
        means, errors, sizes, degrees = _steps(logs, edges, noise)
        strengths = np.abs(np.diff(means)) / errors
        short = np.minimum(sizes[1:], sizes[:-1]) < SHORTEST_LEVEL
        if not short.any() and strengths.min() > -stdtrit(degrees, error_rate / 2 / len(logs)):
            break
        del edges[1 + int(np.where(short | ~short.any(), strengths, np.inf).argmin())]
    return edges


def fit_levels(values: ArrayLike, among: int = 1) -> Fit:
    """`among` is the number of series that are searched together, and share the error rate."""
    logs = np.log(np.asarray(values, dtype=float))
    noise = _noise(logs)
    edges = _confirmed(logs, _partition(logs, noise), noise, ERROR_RATE / among)
    means, errors, _, degrees = _steps(logs, edges, noise)
    margins = float(stdtrit(degrees, (1 + CONFIDENCE) / 2)) * errors
    shifts = []
    for index, (before, after) in enumerate(pairwise(means)):
        start, at, end = edges[index : index + 3]
        losses = _place_losses(logs[start:end], before, after, noise)
        places = [at, *(start + 1 + np.flatnonzero(losses < losses.min() + PLACE_MARGIN)).tolist()]
        step = Estimate(after - before, after - before - margins[index], after - before + margins[index])
        shifts.append(Shift(at, min(places), max(places), step.map(math.expm1)))
    usual = np.concatenate([_is_usual(part, noise) for part in np.split(logs, edges[1:-1])])
    levels = [Level(start, end, math.exp(mean)) for (start, end), mean in zip(pairwise(edges), means, strict=True)]
    return Fit(levels, shifts, np.flatnonzero(~usual).tolist() if len(logs) > SHORTEST_LEVEL else [])
