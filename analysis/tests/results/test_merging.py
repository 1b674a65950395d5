"""Merged records are those that one generator would have written for the same requests."""

import json
import subprocess
from contextlib import closing

import numpy as np
import pytest
from hdrh.histogram import HdrHistogram
from hypothesis import given, settings
from hypothesis import strategies as st

from bench_servers import Certificates, Server
from respmeter.errors import RunError
from respmeter.installed import generator_path
from respmeter.results.generator import merging, records
from respmeter.results.generator.histogram import Histogram
from respmeter.results.generator.merging import Timeline, merge, merge_starts, merge_summaries
from respmeter.results.generator.records import Done, Mergeable, Slice, Start, Summary
from respmeter.results.model import MachineUse, Skew
from respmeter.rig.load.generator import EVENT
from respmeter.rig.measure import network_use

SLICE_MS = 250
START = Start.model_construct(test="GET")
ZEROS = dict.fromkeys(("errors", "hits", "misses", "jobs", "unanswered", "unsent", "timed_out", "connects"), 0)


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
        figures = {"ops": len(within), "ops_last_second": recent, "histogram": encoded(within)}
        records.append(Slice(test="GET", t=end / 1000, seconds=0.25, **figures, **ZEROS))
    return records


REPLIES = st.lists(st.tuples(st.integers(0, 1999), st.integers(1, 10**7)), min_size=1, max_size=20)


@settings(max_examples=15)
@given(st.lists(REPLIES, min_size=2, max_size=3))
def test_slices_and_histograms_merge_exactly(generators):
    whole = slices_of([reply for replies in generators for reply in replies])
    merged = Timeline(START).add_burst([slices_of(replies) for replies in generators], whole[-1].t)
    for found, expected in zip(merged, whole, strict=True):
        assert (found.t, found.ops) == (expected.t, expected.ops)
        rounding = len(generators) * (expected.t < 1)
        assert abs(found.ops_last_second - expected.ops_last_second) <= rounding
        assert np.array_equal(*(Histogram.decode(one.histogram).counts for one in (found, expected)))
        assert HdrHistogram.decode(found.histogram).get_total_count() == expected.ops


def test_a_late_start_lengthens_the_window_so_that_the_rate_is_not_overstated():
    one = slices_of([(10, 100), (400, 100)])
    assert [found.t for found in Timeline(START).add_burst([one, one], 0.53)] == [0.25, 0.53]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """What two real generators wrote, by type, with all that is optional: TLS, pacing, jobs, errors, reconnection."""
    with closing(Server(Certificates(tmp_path_factory.mktemp("certificates")))) as server:
        outputs = []
        for requests in (90, 150):
            flags = f"{server.tls_flags} --driven -c 1 -n {requests} --rps 3000 --reconnect-every 30 --allow-errors"
            argv = [generator_path(), *flags.split(), "--command", "GET a ; GET b", "--command", "NONESUCH"]
            with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as generator:
                print("go\nnext", file=generator.stdin, flush=True)
                outputs.append([json.loads(line) for line in generator.stdout])
    kinds = ("start", "slice", "done", "summary")
    return {kind: [[one for one in own if one["type"] == kind] for own in outputs] for kind in kinds}


def merged_from(written):
    typed = {kind: [list(map(EVENT.validate_python, own)) for own in found] for kind, found in written.items()}
    start = merge_starts([own[0] for own in typed["start"]])
    done = merge([own[0] for own in typed["done"]], start, test=start.test)
    slices = (timeline := Timeline(start)).add_burst(typed["slice"], done.seconds)
    summary = merge_summaries([own[0] for own in typed["summary"]], ["a", "b"], timeline)
    return {one.type: json.loads(one.model_dump_json(exclude_unset=True)) for one in (start, slices[0], done, summary)}


def with_fields(written, kind, *fields):
    return written | {kind: [[one | more for one in own] for own, more in zip(written[kind], fields, strict=True)]}


def paths(record):
    tables = {name: value for name, value in record.items() if isinstance(value, dict)}
    return {*record, *(f"{name}.{path}" for name, table in tables.items() for path in paths(table))}


def test_every_field_that_the_generator_writes_is_merged(written):
    merged = merged_from(written)
    for kind, (one, other) in written.items():
        assert paths(merged[kind]) == paths(one[0]) | paths(other[0])
    start, summary, parts = merged["start"], merged["summary"], [own[0] for own in written["summary"]]
    assert (start["clients"], start["rps"], start["setup"]["handshake"]["count"]) == (2, 6000, 2)
    for name in start["counters"]:
        assert summary[name] == merged["done"][name] == sum(part[name] for part in parts)
    for name in ("from_write", "send_delay", "job", "connect", "handshake"):
        samples = sum(part[name]["count"] for part in parts)
        assert summary[name]["count"] == Histogram.decode(summary[name]["histogram"]).count == samples
    assert summary["errors_by_kind"] == {"ERR": summary["errors"]}
    assert summary["commands"]["GET"]["ops_per_sec"] == summary["commands"]["GET"]["ops"] / summary["seconds"]


def test_every_field_of_the_models_says_how_it_merges():
    models = [model for model in vars(records).values() if isinstance(model, type) and issubclass(model, Mergeable)]
    assert Done in models
    for model in models:
        assert merging._rules(model).keys() == model.model_fields.keys()


@pytest.mark.parametrize("kind", ["start", "slice", "done", "summary"])
def test_a_field_without_a_rule_is_an_error(written, kind):
    with pytest.raises(RunError, match=r"novel: .*no rule"):
        merged_from(with_fields(written, kind, {}, {"novel": 1}))


def test_values_that_must_agree_are_checked(written):
    with pytest.raises(RunError, match="slice: they differ"):
        merged_from(with_fields(written, "start", {}, {"slice": 7}))


def test_a_counter_or_timing_that_the_generator_names_needs_no_rule(written):
    start, timing = written["start"][0][0], written["summary"][1][0]["job"]
    names = {"counters": [*start["counters"], "novel"], "timings": [*start["timings"], "delivery"]}
    written = with_fields(written, "start", names, names)
    for kind in ("slice", "done", "summary"):
        written = with_fields(written, kind, {"novel": 2}, {"novel": 3, "delivery": timing})
    merged = merged_from(written)
    for kind in ("slice", "done", "summary"):
        assert (merged[kind]["novel"], merged[kind]["delivery"]["count"]) == (5, timing["count"])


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
    doubts = network_use.warnings(start, summary, {"a": use}, {"a": round_trip_ms}, Skew(ms=skew_ms, error_ms=0))
    assert [doubt.name for doubt in doubts] == expected


def writes(lost, *periods):
    periods = [{"t": t, "seconds": seconds, "writes": count} for t, seconds, count in periods]
    return {"acknowledged": 100, "indeterminate": 2, "refused": 1, "lost": lost, "lost_periods": periods}


def test_losses_add_up_and_periods_that_overlap_become_one(written):
    parts = writes(9, (1, 0.5, 8), (4, 0, 1)), writes(6, (1.25, 0.5, 6))
    summary = merged_from(with_fields(written, "summary", *parts))["summary"]
    expected = writes(15, (1, 0.75, 14), (4, 0, 1)) | {"acknowledged": 200, "indeterminate": 4, "refused": 2}
    assert summary.items() >= expected.items()


def test_losses_are_unknown_if_one_generator_s_are_but_not_for_a_load_beside(written):
    unknown = merged_from(with_fields(written, "summary", writes(3, (1, 0, 3)), writes(None)))["summary"]
    assert (unknown["acknowledged"], unknown["lost"], unknown["lost_periods"]) == (200, None, [])
    assert merged_from(with_fields(written, "summary", {}, writes(0)))["summary"]["lost"] == 0
