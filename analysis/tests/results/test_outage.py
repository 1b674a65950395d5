"""Downtime, the dip and the recovery, from slices whose right figures are known."""

import math

import numpy as np
import pytest

from respmeter.metrics import LOST_WRITES
from respmeter.results import outage
from respmeter.results.generator.records import Gap
from respmeter.results.measurement import Measurement
from respmeter.results.model import RunRecord, Span, Window
from respmeter.stats.sample import Sample

KILL = Span(name="kill", start=1, seconds=0.01, node="server")


def find(ops, *gaps):
    counts = outage.SliceCounts(0.1 * np.arange(1, len(ops) + 1), np.array(ops, dtype=float), 0.1)
    return outage.find(counts, [Gap(t=t, seconds=seconds) for t, seconds in gaps], [KILL])


def test_a_gap_and_the_empty_slices_within_it_count_once():
    found = find([100] * 10 + [20] + [0] * 9 + [50] * 5 + [100] * 10, (1.02, 1.03))
    assert (found.seconds, found.dip, found.recovery) == pytest.approx((1.03, 1, 1.5))


def test_a_pause_before_the_fault_is_not_its_downtime():
    assert find([100] * 4 + [0] + [100] * 5 + [0] * 5 + [100] * 10).seconds == pytest.approx(0.5)


def test_a_rate_that_stays_lower_is_never_back():
    found = find([100] * 10 + [0] * 5 + [60] * 20)
    assert found.seconds == pytest.approx(0.5)
    assert math.isnan(found.recovery)


def test_an_outage_that_outlasts_the_run_has_no_length():
    found = find([100] * 10 + [0] * 10)
    assert found.never_ended
    assert math.isnan(found.seconds)


def test_a_moment_of_reconnecting_does_not_delay_the_recovery():
    found = find([100] * 30, (2, 0.002))
    assert (found.seconds, found.dip, found.recovery) == pytest.approx((0.002, 0, 0))


def test_empty_slices_at_a_low_rate_are_no_outage():
    found = find([0, 0, 1] * 10)
    assert found.seconds == 0
    assert math.isnan(found.dip)


def test_one_repeat_that_could_not_be_read_back_makes_the_loss_unknown():
    def run(repeat, **counts):
        record = RunRecord(number=repeat, server="s", setup="plain-plain", workload="w", repeat=repeat)
        return Measurement(record, Window(test="DURABILITY", usage={}), counts={"acknowledged": 9, **counts})

    assert Sample([run(1, lost=0), run(2, lost=4)]).estimate(LOST_WRITES).value == 2
    assert not Sample([run(1, lost=0), run(2)]).estimate(LOST_WRITES).known
