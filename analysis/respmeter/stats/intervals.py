"""Estimates with 95% intervals, by Student's t."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import fdtri, stdtrit

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """The bounds are NaN with fewer than two runs, and the value too with none."""

    value: float
    low: float = math.nan
    high: float = math.nan

    @property
    def known(self) -> bool:
        return not math.isnan(self.value)

    @property
    def bounded(self) -> bool:
        return not math.isnan(self.low)

    def excludes(self, value: float) -> bool:
        return self.low > value or self.high < value

    def map(self, rising: Callable[[float], float]) -> "Estimate":
        return Estimate(rising(self.value), rising(self.low), rising(self.high))


def _finite(values: ArrayLike) -> NDArray[np.float64]:
    array = np.asarray(values, dtype=float)
    return np.asarray(array[np.isfinite(array)])


def _logs(values: ArrayLike) -> NDArray[np.float64]:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log(np.asarray(values, dtype=float)))


def _around(value: float, error: float, degrees: float) -> Estimate:
    margin = float(stdtrit(degrees, (1 + CONFIDENCE) / 2)) * error
    return Estimate(value, value - margin, value + margin)


def _change(log_ratio: float) -> float:
    return math.expm1(min(log_ratio, 700))


def mean(values: ArrayLike) -> Estimate:
    """Missing values are left out."""
    sample = _finite(values)
    if len(sample) < 2:
        return Estimate(float(sample[0]) if len(sample) else math.nan)
    return _around(float(sample.mean()), float(sample.std(ddof=1)) / math.sqrt(len(sample)), len(sample) - 1)


def positive_mean(values: ArrayLike) -> Estimate:
    return mean(values).map(lambda value: max(value, 0))


def percentile(merged: float, of_each_run: ArrayLike) -> Estimate:
    """The value from the merged histograms, with an interval from the runs' own percentiles.

    One slow run can decide the merged tail alone, so the interval is widened where needed to hold the value.
    """
    runs = mean(_logs(of_each_run)).map(lambda log: _change(log) + 1)
    return Estimate(merged, min(runs.low, merged), max(runs.high, merged))


def overhead(values: ArrayLike, baseline: ArrayLike) -> Estimate:
    """The change from the baseline as a fraction, from the log ratios of runs of the same block."""
    with np.errstate(invalid="ignore"):
        return mean(_logs(values) - _logs(baseline)).map(_change)


def unpaired_overhead(values: ArrayLike, baseline: ArrayLike) -> Estimate:
    """The same for runs that share no blocks, by Welch's t on their logarithms."""
    samples = [_finite(_logs(values)), _finite(_logs(baseline))]
    shift = mean(samples[0]).value - mean(samples[1]).value
    if min(map(len, samples)) < 2:
        return Estimate(shift).map(_change)
    variances = [float(sample.var(ddof=1)) / len(sample) for sample in samples]
    spread = sum(variance**2 / (len(sample) - 1) for variance, sample in zip(variances, samples, strict=True))
    return _around(shift, math.sqrt(sum(variances)), sum(variances) ** 2 / spread if spread else 1).map(_change)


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


def difference(values: ArrayLike, baseline: ArrayLike) -> Estimate:
    return mean(np.asarray(values, dtype=float) - np.asarray(baseline, dtype=float))
