"""Reports say where runs are unlike each other, were measured wrongly, or show the generator's limit."""

import json
import math

import pytest

from benchmark.synthetic import Truth
from respmeter.metrics import CAPACITY
from respmeter.results.measurement import Measurement
from respmeter.results.model import RunRecord, Trial, Window
from respmeter.rig.load import capacity

WORKLOAD = 'repeats = 1\nsetups = ["native", "hitch"]\n[workloads.w]\nbench = "-t get"\n'
HELD, MISSED, LIMITED = (True, False), (False, False), (False, True)


@pytest.fixture
def findings_after(study_of, in_process):
    def report(edit, text=WORKLOAD):
        folder = study_of(text, lambda *_: Truth(1000)).folder
        for path in folder.glob("runs/*/run.json"):
            edit(run := json.loads(path.read_text()))
            path.write_text(json.dumps(run))
        in_process("report", folder)
        return (folder / "report.md").read_text().partition("## Warnings")[0]

    return report


def trials_of(*outcomes):
    return [
        Trial(rps=100 * rank, latency_ms=1, held=held, generator_limited=limited)
        for rank, (held, limited) in enumerate(outcomes, 1)
    ]


@pytest.mark.parametrize("observed", [True, False])
@pytest.mark.parametrize(("setup", "fault"), [("hitch", "hitch left the cores"), ("stunnel", "happened to overlap")])
def test_a_result_whose_terminator_was_not_observed_is_to_be_run_again(findings_after, observed, setup, fault):
    text = findings_after(lambda run: observed or run["windows"][0].pop("cores"), WORKLOAD.replace("hitch", setup))
    assert (fault in text) == ("Run it again" in text) == (not observed)


@pytest.mark.parametrize(("other", "warns"), [("TLS_AES_256_GCM_SHA384", True), ("ECDHE-RSA-AES128-GCM-SHA256", False)])
def test_two_ciphers_in_one_study_are_named_beside_the_comparison(findings_after, other, warns):
    text = findings_after(
        lambda run: run.update(tls_cipher=other if "hitch" in run["setup"] else "TLS_AES_128_GCM_SHA256")
    )
    assert ("different ciphers" in text) == warns


@pytest.mark.parametrize(("per_second", "warns"), [(50_000, True), (2_000, False)])
def test_many_page_faults_of_stunnel_are_named_with_their_remedy(findings_after, per_second, warns):
    def edit(run):
        window = run["windows"][0]
        window["usage"]["server_terminator"] = {"user_seconds": 1, "system_seconds": 1}
        window["page_faults"] = {"server_terminator": 2 * per_second}

    text = findings_after(edit, WORKLOAD.replace('"native", "hitch"', '"stunnel"'))
    assert ("a part of stunnel's cost" in text) == ("MMAP" in text) == warns


def test_a_search_that_the_generator_could_not_follow_measured_nothing(findings_after):
    trials = [trial.model_dump() for trial in trials_of(LIMITED, LIMITED, MISSED)]
    text = findings_after(lambda run: run.update(trials=trials), WORKLOAD + 'capacity = { latency = "1ms" }')
    assert "the generator fell behind in 2 of 3 trials" in text
    assert "did not keep it" not in text


@pytest.mark.parametrize(
    ("outcomes", "value", "warns"),
    [
        ((HELD, MISSED, LIMITED), 100, False),
        ((HELD, LIMITED, MISSED), 100, True),
        ((MISSED, MISSED, LIMITED), 0, False),
        ((LIMITED, MISSED, MISSED), math.nan, True),
    ],
)
def test_capacity_is_the_servers_only_where_the_server_missed(outcomes, value, warns):
    trials = trials_of(*outcomes)
    run = RunRecord(number=1, server="s", setup="plain-plain", workload="w", repeat=1, trials=trials)
    assert CAPACITY.value(Measurement(run, Window(test="GET", usage={}))) == pytest.approx(value, nan_ok=True)
    assert bool(capacity.warnings(trials)) == warns
