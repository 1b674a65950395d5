import math

import numpy as np
import pytest
from hdrh.histogram import HdrHistogram
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from respmeter.results.generator.histogram import Histogram, unpack
from respmeter.stats.estimators import intervals
from respmeter.stats.estimators.bands import band

TRIALS = 3000


def coverage(estimates, truth):
    return np.mean([estimate.low <= truth <= estimate.high for estimate in estimates])


def test_an_overheads_interval_covers_the_truth_at_three_repeats_despite_drift():
    random = np.random.default_rng(1)
    drift = random.lognormal(0, 0.3, (TRIALS, 3))
    plain, secure = (scale * drift * random.lognormal(0, 0.05, (TRIALS, 3)) for scale in (100, 80))
    estimates = list(map(intervals.overhead, secure, plain))
    assert coverage(estimates, -0.2) == pytest.approx(0.95, abs=0.015)
    assert np.median([estimate.high - estimate.low for estimate in estimates]) < 0.3  # pairing removed the drift


def test_seven_alike_are_told_apart_one_time_in_twenty_and_one_that_differs_is_found():
    random = np.random.default_rng(1)
    tables = random.lognormal(0, 0.3, (TRIALS, 1, 4)) * random.lognormal(0, 0.05, (TRIALS, 7, 4))
    tables[:, 0, 0] = np.nan
    assert np.mean(list(map(intervals.all_alike, tables))) == pytest.approx(0.95, abs=0.015)
    tables[:, 3] *= 1.3
    assert np.mean(list(map(intervals.all_alike, tables))) < 0.01


def test_the_intervals_of_both_means_cover_the_truth_at_three_repeats():
    runs = np.random.default_rng(2).normal(100, 8, (TRIALS, 3))
    assert coverage(map(intervals.positive_mean, runs), 100) == pytest.approx(0.95, abs=0.015)
    assert coverage(map(intervals.geometric_mean, np.exp(runs / 100)), math.e) == pytest.approx(0.95, abs=0.015)


def test_the_unpaired_interval_is_welchs():
    a, b = [10, 11, 9.5, 10.2], [12, 15, 11]
    expected = stats.ttest_ind(np.log(b), np.log(a), equal_var=False).confidence_interval()
    found = intervals.unpaired_overhead(b, a)
    assert (found.low, found.high) == pytest.approx(tuple(map(math.expm1, expected)))


def test_a_block_with_a_hole_is_left_out_and_one_block_gives_no_interval():
    estimate = intervals.overhead([110, math.nan, 500], [100, 100, math.nan])
    assert estimate.value == pytest.approx(0.1)
    assert not estimate.bounded
    assert not estimate.excludes(0)


def test_a_band_ends_with_the_first_repeat_and_never_tops_the_highest_value():
    found = band([np.array([10.0, 10, 10]), np.array([10.0, 10]), np.array([10.0, 1, 7, 7])])
    assert list(found.mean) == [10, 7]
    assert list(found.high) == [10, 10]
    assert found.low[1] == pytest.approx(7 - np.std([10, 10, 1], ddof=1))


def encode(samples):
    histogram = HdrHistogram(1, 86_400_000_000, 3)
    for sample in samples:
        histogram.record_value(sample)
    return histogram.encode().decode()


@given(st.lists(st.lists(st.integers(0, 10**10), max_size=30), min_size=1, max_size=3), st.sampled_from([1, 50, 99]))
def test_a_merged_percentile_is_that_of_all_the_samples(runs, percent):
    samples = [sample for run in runs for sample in run]
    merged = Histogram.decode(*map(encode, runs))
    assert merged.count == len(samples) == Histogram.merge(Histogram.decode(encode(run)) for run in runs).count
    if samples:
        exact = np.percentile(samples, percent, method="inverted_cdf") / 1000
        assert exact <= merged.percentile_ms(percent) <= exact * 1.001
    else:
        assert math.isnan(merged.percentile_ms(percent))


def test_a_histogram_that_breaks_off_leaves_nothing_in_the_next():
    payload = unpack(encode([5, 900, 70_000]))
    with pytest.raises(ValueError, match="varint"):
        Histogram.of_payloads([payload[:-1] + b"\xff"])
    assert Histogram.decode(encode([1000])).count == 1


@pytest.mark.parametrize("text", ["", "HIST", encode([5, 900])[:-12], "not base64!"])
def test_a_damaged_histogram_is_refused(text):
    with pytest.raises(ValueError, match=r"."):
        Histogram.decode(text)
