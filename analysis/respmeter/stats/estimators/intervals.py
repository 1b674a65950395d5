"""Estimates with 95% intervals, by Student's t."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import fdtri, stdtrit

from respmeter.stats.figure import Estimate

CONFIDENCE = 0.95


def _finite(values: ArrayLike) -> NDArray[np.float64]:
    array = np.asarray(values, dtype=float)
    return np.asarray(array[np.isfinite(array)])


def _logs(values: ArrayLike) -> NDArray[np.float64]:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log(np.asarray(values, dtype=float)))


def _around(value: float, error: float, degrees: float, among: int = 1) -> Estimate:
    margin = float(stdtrit(degrees, 1 - (1 - CONFIDENCE) / among / 2)) * error
    return Estimate(value, value - margin, value + margin)


def _change(log_ratio: float) -> float:
    return math.expm1(min(log_ratio, 700))


def mean(values: ArrayLike, among: int = 1) -> Estimate:
    """Missing values are left out. The intervals of `among` such means all hold together, by Bonferroni."""
    sample = _finite(values)
    if len(sample) < 2:
        return Estimate(float(sample[0]) if len(sample) else math.nan)
    return _around(float(sample.mean()), float(sample.std(ddof=1)) / math.sqrt(len(sample)), len(sample) - 1, among)


def positive_mean(values: ArrayLike) -> Estimate:
    return mean(values).map(lambda value: max(value, 0))


def geometric_mean(values: ArrayLike) -> Estimate:
    """Of positive values. It is taken against the first, so that equal values give exactly that value."""
    sample = _finite(values)
    return mean(_logs(sample / sample[:1])).map(lambda log: float(sample[:1].sum()) * (1 + _change(log)))


def holding(value: float, interval: Estimate) -> Estimate:
    """For a figure whose interval comes from the runs' own figures, which need not have it in their middle."""
    return Estimate(value, min(interval.low, value), max(interval.high, value))


def overhead(values: ArrayLike, baseline: ArrayLike) -> Estimate:
    """The change from the baseline as a fraction, from the log ratios of runs of the same block."""
    with np.errstate(invalid="ignore"):
        return mean(_logs(values) - _logs(baseline)).map(_change)


def unpaired_difference(values: ArrayLike, baseline: ArrayLike) -> Estimate:
    """For runs that share no blocks, by Welch's t."""
    samples = [_finite(values), _finite(baseline)]
    shift = mean(samples[0]).value - mean(samples[1]).value
    if min(map(len, samples)) < 2:
        return Estimate(shift)
    variances = [float(sample.var(ddof=1)) / len(sample) for sample in samples]
    spread = sum(variance**2 / (len(sample) - 1) for variance, sample in zip(variances, samples, strict=True))
    return _around(shift, math.sqrt(sum(variances)), sum(variances) ** 2 / spread if spread else 1)


def unpaired_overhead(values: ArrayLike, baseline: ArrayLike) -> Estimate:
    return unpaired_difference(_logs(values), _logs(baseline)).map(_change)


def difference(values: ArrayLike, baseline: ArrayLike) -> Estimate:
    return mean(np.asarray(values, dtype=float) - np.asarray(baseline, dtype=float))


def change_of_means(values: NDArray[np.float64], baseline: NDArray[np.float64], paired: bool) -> Estimate:
    """For values that may be zero, and so have no logarithm. The interval is by the delta method."""
    if not (scale := float(baseline.mean())) > 0:
        return Estimate(math.nan)
    ratio = float(values.mean()) / scale
    rest = (difference if paired else unpaired_difference)(values, ratio * baseline)
    return rest.map(lambda residual: max(ratio + residual / scale, 0) - 1)


def all_alike(by_block: ArrayLike) -> bool:
    """Whether rows of values differ no more than chance would have them, by an F test on the logs of whole blocks.

    Among many rows that are alike, the interval of the best against some other one often excludes zero.
    """
    logs = _logs(by_block)
    logs = logs[:, np.isfinite(logs).all(axis=0)]
    rows, blocks = logs.shape
    if min(rows, blocks) < 2:
        return False
    logs = logs - logs.mean(axis=0)
    effects = logs.mean(axis=1, keepdims=True)
    noise = np.sum((logs - effects) ** 2) / (blocks - 1)
    return bool(blocks * np.sum(effects**2) <= noise * fdtri(rows - 1, (rows - 1) * (blocks - 1), CONFIDENCE))
