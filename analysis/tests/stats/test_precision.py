"""How sharp a study's leading comparisons are."""

import math

import numpy as np
import pytest
from scipy import stats

from benchmark.synthetic import Truth
from respmeter.stats.figure import Change, Estimate
from respmeter.stats.leading import leading_comparisons
from respmeter.stats.precision import is_too_noisy, precision_of, repeats_needed


def test_precision_is_a_share_of_the_ratio():
    assert precision_of(Change(0.4, 1.4 / 1.02 - 1, 1.4 * 1.02 - 1, 5)) == pytest.approx(0.02)
    assert precision_of(Change(0.4, runs=1)) == math.inf


def test_the_repeats_needed_are_the_fewest_whose_interval_is_that_sharp():
    def margin(repeats):
        return stats.t.ppf(0.975, repeats - 1) * 0.12 / math.sqrt(repeats)

    found = Change(0, *np.expm1([-margin(3), margin(3)]), 3)
    needed = repeats_needed(found, 0.02)
    assert margin(needed) <= math.log(1.02) < margin(needed - 1)
    assert (repeats_needed(found, 0.5), repeats_needed(found, 0.0001)) == (3, None)


def test_an_interval_is_too_noisy_only_if_it_tells_nothing():
    assert is_too_noisy(Estimate(60_000, 0, 172_000, 3))
    assert is_too_noisy(Change(0.1, -0.4, 1.0, 3))
    assert not any(map(is_too_noisy, [Change(9, 2, 32, 3), Change(0, -0.03, 0.03, 3), Estimate(0, 0, 0, 3)]))


@pytest.mark.parametrize(("baseline", "expected"), [("", [1, 3]), ("native", [-0.5, 1])])
def test_the_leading_comparisons_are_of_cpu_against_the_baseline(study_of, baseline, expected):
    rates = {"plain-plain": 4000, "native-native": 2000, "native-hitch": 2000}
    text = f"repeats = 2\nsetups = {list(rates)}\n[report]\nbaseline = '{baseline}'\n[workloads.w]\nbench = ''"
    study = study_of(text, lambda run: Truth(rates[run.setup]))
    found = leading_comparisons(study.manifest.plan, study.measurements)
    assert [each.change.value for each in found] == pytest.approx(expected)
    assert [each.precision for each in found] == pytest.approx([0, 0])
