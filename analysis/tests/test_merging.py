"""Merged records are those that one generator would have written for the same requests."""

import numpy as np
import pytest
from hdrh.histogram import HdrHistogram
from hypothesis import given, settings
from hypothesis import strategies as st

from respmeter.results.histogram import Histogram
from respmeter.results.merging import Timeline
from respmeter.results.model import MachineUse, Skew
from respmeter.results.records import Start, Summary
from respmeter.rig import links

SLICE_MS = 250


def encoded(latencies):
    histogram = HdrHistogram(1, 86_400_000_000, 3)
    for latency in latencies:
        histogram.record_value(latency)
    return histogram.encode().decode()


def slices_of(replies):
    """From (millisecond, latency) pairs, by the definitions. The window ends with the last reply's slice."""
    records = []
    for end in range(SLICE_MS, max(at for at, _ in replies) + SLICE_MS + 1, SLICE_MS):
        within = [latency for at, latency in replies if end - SLICE_MS <= at < end]
        recent = round(sum(end - 1000 <= at < end for at, _ in replies) / min(end / 1000, 1))
        records.append(
            {
                "t": end / 1000,
                "seconds": 0.25,
                "ops": len(within),
                "ops_last_second": recent,
                "histogram": encoded(within),
            }
        )
    return records


REPLIES = st.lists(st.tuples(st.integers(0, 1999), st.integers(1, 10**7)), min_size=1, max_size=20)


@settings(max_examples=15)
@given(st.lists(REPLIES, min_size=2, max_size=3))
def test_slices_and_histograms_merge_exactly(generators):
    whole = slices_of([reply for replies in generators for reply in replies])
    merged = Timeline("GET").add_burst([slices_of(replies) for replies in generators], whole[-1]["t"])
    for found, expected in zip(merged, whole, strict=True):
        assert (found["t"], found["ops"]) == (expected["t"], expected["ops"])
        rounding = len(generators) * (expected["t"] < 1)
        assert abs(found["ops_last_second"] - expected["ops_last_second"]) <= rounding
        assert np.array_equal(*(Histogram.decode(one["histogram"]).counts for one in (found, expected)))
        assert HdrHistogram.decode(found["histogram"]).get_total_count() == expected["ops"]


def test_a_late_start_lengthens_the_window_so_that_the_rate_is_not_overstated():
    one = slices_of([(10, 100), (400, 100)])
    assert [found["t"] for found in Timeline("GET").add_burst([one, one], 0.53)] == [0.25, 0.53]


@pytest.mark.parametrize(
    ("skew_ms", "sent_mbps", "round_trip_ms", "expected"),
    [
        (9, 800, 0.5, []),
        (11, 800, 0.5, ["start_skew"]),
        (0, 900, 0.5, ["link_saturated"]),
        (0, 2000, 0.5, []),
        (0, 800, 0.9, ["round_trip_limit"]),
    ],
)
def test_the_network_is_named_where_it_was_the_limit(skew_ms, sent_mbps, round_trip_ms, expected):
    start = Start.model_construct(clients=50, pipeline=1, paced=False)
    summary = Summary.model_construct(jobs=50_000, seconds=1)
    use = MachineUse(worker_cpu=0, sent_mbps=sent_mbps, received_mbps=1, link_mbps=1000)
    doubts = links.doubts(start, summary, {"a": use}, {"a": round_trip_ms}, Skew(ms=skew_ms, error_ms=0))
    assert [doubt.name for doubt in doubts] == expected
