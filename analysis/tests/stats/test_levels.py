"""Changes of level in series whose truth is known."""

import numpy as np
import pytest

from calibration.history import Case, simulate
from respmeter.stats.levels import fit_levels


def test_a_step_among_noise_and_outliers_is_placed_and_sized():
    chance = np.random.default_rng(1)
    near = covered = bracketed = 0
    for _ in range(100):
        values, at = simulate(Case(100, 0.05), chance)
        shift = min(fit_levels(values).shifts, key=lambda shift: abs(shift.at - at))
        near += abs(shift.at - at) <= 2
        covered += not shift.change.excludes(-0.05)
        bracketed += shift.earliest <= at <= shift.latest
    assert near >= 90
    assert covered >= 88
    assert bracketed >= 96


@pytest.mark.parametrize("length", [6, 10, 100])
def test_a_flat_series_seldom_shows_a_change(length):
    chance = np.random.default_rng(length)
    assert sum(bool(fit_levels(simulate(Case(length, 0), chance)[0]).shifts) for _ in range(200)) <= 10


@pytest.mark.parametrize(
    ("values", "places", "outliers"),
    [
        ([5], [], []),
        ([5] * 9, [], []),
        ([5, 5, 5, 4, 4, 4], [3], []),
        ([5] * 9 + [4, 4], [], [9, 10]),
        ([5] * 5 + [1] + [5] * 5, [], [5]),
        ([5] * 8 + [4] * 3 + [5] * 8, [8, 11], []),
        ([5] * 8 + [4] * 8 + [3] * 8, [8, 16], []),
    ],
)
def test_a_level_takes_three_results(values, places, outliers):
    fit = fit_levels(values)
    assert ([shift.at for shift in fit.shifts], fit.outliers) == (places, outliers)
