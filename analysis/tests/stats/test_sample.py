"""A figure has one definition, wherever it is shown."""

import json
import re
from pathlib import Path

import pytest

from benchmark.synthetic import Truth
from respmeter.metrics import MEMORY, METRICS, P99, THROUGHPUT
from respmeter.report.compare.page import compare
from respmeter.report.exports import FORMATS
from respmeter.report.grid import Grid
from respmeter.report.render import markdown
from respmeter.report.render.document import Document
from respmeter.report.study import answer
from respmeter.report.study.page import report
from respmeter.results.measurement import Measurement
from respmeter.results.model import RunRecord, Usage, Window
from respmeter.stats.sample import Sample, samples_of

PAIR = 'repeats = 3\nsetups = ["plain", "native"]\n[workloads.w]\nbench = "-t get"\n'


def test_the_report_compare_and_the_exports_give_one_p99_that_of_all_requests(study_of, without_plots):
    study = study_of(PAIR, lambda run: Truth(1000, rps=1000, median_us=[300, 300, 10_000][run.repeat - 1]))
    plain = samples_of(study.measurements)[0]
    merged = plain.histogram().percentile_ms(99)
    assert merged > 2 * sum(plain.values(P99).values()) / 3  # far from the mean of the runs' own
    assert f"| {merged:.1f} | {merged:.1f} |" in markdown.render(compare(study, study))
    assert f"| {merged:.1f} (" in markdown.render(report(study))
    exported = next(iter(json.loads(FORMATS["bencher"](study.measurements)).values()))
    assert exported["latency-p99-ns"]["value"] == pytest.approx(1e6 * merged)


@pytest.mark.parametrize("metric", [THROUGHPUT, P99], ids=lambda metric: metric.name)
def test_a_change_follows_from_the_figures_beside_it_however_noisy_the_runs(study_of, metric):
    def truth(run):
        size = ([100, 20, 50] if "plain" in run.setup else [30, 90, 55])[run.repeat - 1]
        return Truth(1000 * size, rps=1000, median_us=10 * size)

    plain, native = samples_of(study_of(PAIR, truth).measurements)
    before, after = (side.estimate(metric).value for side in (plain, native))
    assert native.compare(plain, metric).value == pytest.approx(after / before - 1)
    assert native.subtract(plain, metric).value == pytest.approx(after - before)


def test_a_p99_from_a_missed_rate_is_not_ranked(study_of):
    def truth(run):
        missed = "native" in run.setup
        return Truth(1000, rps=1000, median_us=100 if missed else 900, warnings=["rate_not_reached"] * missed)

    grid = Grid(study_of(PAIR + '[report]\nlead = ["p99"]', truth))
    text = markdown.render(Document("", answer.opening(grid)))
    assert "best" not in text
    assert re.search(r"ms for plain\. Not ranked, since the rate was not held: native-native", text)


def measurement(**window):
    run = RunRecord(number=1, server="s", setup="native-hitch", workload="w", repeat=1)
    return Measurement(run, Window(test="GET", **{"usage": {}} | window))


def test_memory_is_the_servers_with_its_terminator():
    sizes = {"server": 30, "server_terminator": 5, "generator": 100}
    usage = {role: Usage(user_seconds=1, system_seconds=1, memory_bytes=size * 10**6) for role, size in sizes.items()}
    assert Sample([measurement(usage=usage)]).estimate(MEMORY).value == 35


@pytest.mark.parametrize("name", METRICS)
def test_what_was_not_measured_has_no_value(name):
    assert not Sample([measurement()]).estimate(METRICS[name]).known


@pytest.mark.parametrize(
    ("ours", "theirs", "warning"),
    [
        ('lua = ["return 1"]', 'lua = ["return 2"]', "workload w differs in lua"),
        ("", "[servers.redis]\ncluster = 3", "differ in cluster of the server"),
    ],
)
def test_compare_warns_of_another_script_or_topology(study_of, ours, theirs, warning):
    a, b = (study_of(PAIR + text, lambda _: Truth(1000), name) for name, text in (("a", ours), ("b", theirs)))
    assert warning in markdown.render(compare(a, b))


def test_compare_warns_of_another_capture_under_the_same_name(study_of):
    a, b = (study_of(PAIR, lambda _: Truth(1000), name) for name in "ab")
    for study in (a, b):
        study.manifest.environment.inputs["w"] = {"capture": Path(study.folder).name * 64}
    assert "differs in the content of capture" in markdown.render(compare(a, b))
