"""The Hodges-Lehmann estimate, with bounds from Wilcoxon's signed-rank test.

They assume only that the values are independent and symmetric about their centre. A few wild ones do little harm.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from respmeter.stats.figure import Estimate

LARGEST_EXACT = 200


def fewest_values(level: float) -> int:
    """Even when all n values lie on one side, that has the chance 2^-n."""
    return math.ceil(-math.log2(level))


@cache
def _rank(count: int, level: float) -> int:
    """The largest k for which the k-th smallest pairwise mean is above the centre with a chance of `level` at most."""
    pairs = count * (count + 1) // 2
    if count > LARGEST_EXACT:
        return math.floor(pairs / 2 + float(ndtri(level)) * math.sqrt(pairs * (2 * count + 1) / 12) + 0.5)
    chances = np.zeros(pairs + 1)
    chances[0] = 1
    for rank in range(1, count + 1):
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    return int(np.searchsorted(np.cumsum(chances), level, side="right"))


def hodges_lehmann(values: ArrayLike, low_level: float, high_level: float) -> Estimate:
    """Each bound is one-sided, with its own error rate, and NaN where there are too few values for that rate."""
    sample = np.asarray(values, dtype=float)
    if not len(sample):
        return Estimate(math.nan)
    first, second = np.triu_indices(len(sample))
    means = np.sort(sample[first] + sample[second]) / 2
    low, high = _rank(len(sample), low_level), _rank(len(sample), high_level)
    return Estimate(
        float(np.median(means)), float(means[low - 1]) if low else math.nan, float(means[-high]) if high else math.nan
    )
