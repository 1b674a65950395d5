"""Repeats of a time series as one mean line and a band."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Band:
    mean: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def band(repeats: Sequence[NDArray[np.float64]]) -> Band:
    """One standard deviation around the mean, capped at the highest value of any repeat at that time.

    It ends when the first repeat ends: padding would draw a slump that never happened.
    """
    length = min(map(len, repeats))
    table = np.array([repeat[:length] for repeat in repeats])
    mean = table.mean(axis=0)
    spread = table.std(axis=0, ddof=1) if len(repeats) > 1 else np.zeros(length)
    return Band(mean, np.maximum(mean - spread, 0), np.minimum(mean + spread, table.max(axis=0)))
