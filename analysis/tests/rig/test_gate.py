"""`respmeter gate` on real servers."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from calibration.repository import make_repository
from calibration.slowed import slowed_server
from paths import ROOT
from respmeter.results.reader import read_gate

SMALL = '[workloads.w]\nbench = "-t lrange_600 -c 20 -P 4 --duration 0.05 --warmup 0"\n'
# Sorting keeps the server busy and the generator idle, however loaded the machine is.
HEAVY = """[workloads.w]
bench = "-c 4 --duration 0.12 --warmup 0.01 sort list limit 0 1"
prefill = "-n 2000 -r 1000000 lpush list __rand_int__"
"""


@pytest.fixture(scope="module")
def failed(shared_respmeter):
    respmeter = shared_respmeter
    (respmeter.folder / "job.md").write_text("An earlier step.\n")
    respmeter.environment["GITHUB_STEP_SUMMARY"] = str(respmeter.folder / "job.md")
    flags = ["--out", "result", "--json", "gate.json", "--junit", "gate.xml", "--markdown", "gate.md"]
    slowed = slowed_server(respmeter.folder, 100)
    return respmeter("gate", respmeter.scenario(HEAVY), "--baseline", "redis", "--candidate", slowed, *flags, status=1)


def test_a_gross_slowdown_fails_and_is_measured_rightly(failed, shared_respmeter):
    verdict = json.loads((shared_respmeter.folder / "gate.json").read_text())
    changes = {comparison["metric"]: comparison["change"] for comparison in verdict["comparisons"]}
    assert verdict["verdict"] == "FAIL"
    # A half, unless something else wants the server's core. Then the gate says so, and only CPU is exact.
    assert -0.75 < changes["throughput"] < (0 if verdict["disturbed_rounds"] else -0.1)
    assert changes["cpu"] == pytest.approx(1, abs=0.5)
    assert "FAIL" in failed.out


def test_the_sides_alternate_in_bursts_and_take_turns_to_start(failed, shared_respmeter):
    gate = read_gate(shared_respmeter.folder / "result")
    assert {run.server for run in gate.runs if run.number % 2} == {"baseline", "candidate"}
    assert len({json.dumps(run.cores) for run in gate.runs}) == 1
    assert all(len(test.slices) > 1 for test in gate.measurements)
    assert all(test.count("ops") == test.window.server_counts["calls:SORT"] for test in gate.measurements)


def test_every_output_carries_the_verdict_and_is_rebuilt_the_same(failed, shared_respmeter):
    folder = shared_respmeter.folder
    suite = ElementTree.parse(folder / "gate.xml").getroot()[0]
    assert int(suite.get("failures")) == len(suite.findall("testcase/failure")) > 0
    assert (folder / "job.md").read_text() == "An earlier step.\n\n" + (folder / "gate.md").read_text()
    paths = [folder / "result" / name for name in ("report.html", "verdict.json", "plots/intervals.png")]
    before = [path.read_bytes() for path in paths]
    for path in paths:
        path.unlink()
    shared_respmeter("report", "result")
    assert [path.read_bytes() for path in paths] == before


def test_setups_compared_in_whole_runs_pass_a_wide_tolerance(respmeter):
    scenario = respmeter.scenario(HEAVY + "whole_runs = true")
    done = respmeter(
        "gate", scenario, "--candidate-setup", "native", "--tolerance", "90%", "--out", "result", "--strict"
    )
    assert "PASS" in done.out
    gate = read_gate(respmeter.folder / "result")
    assert {(run.server, run.tls_version) for run in gate.runs} == {("baseline", None), ("candidate", "TLSv1.3")}


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--strict"], 3)])
def test_running_out_of_time_is_inconclusive(respmeter, flags, status):
    sides = ["--baseline", "redis", "--candidate", "redis"]
    done = respmeter("gate", respmeter.scenario(HEAVY), *sides, "--time-budget", "1s", *flags, status=status)
    assert "INCONCLUSIVE" in done.out
    assert ("warning" in done.err) == (status == 0)


@pytest.mark.parametrize(("config", "cause"), [("maxmemory=1", "OOM"), ("no-such=1", "Bad directive")])
def test_errors_or_a_server_that_dies_cannot_be_measured(respmeter, config, cause):
    done = respmeter("gate", respmeter.scenario(SMALL), "--candidate-config", config, status=4)
    assert "The candidate failed" in done.out
    assert cause in done.out
    assert "PASS" not in done.out


def test_a_saturated_generator_cannot_measure(respmeter):
    # So wide a bell that most draws are thrown away makes each request far dearer to write than to answer.
    keys = "-r 1000 --key-pattern gaussian --key-stddev 10000"
    scenario = respmeter.scenario(
        f'[workloads.w]\nbench = "{keys} -c 8 -P 4 --duration 0.1 --warmup 0 echo {"__rand_int__" * 100}"'
    )
    done = respmeter("gate", scenario, "--baseline", "redis", "--candidate", "redis", status=4)
    assert "generator was saturated" in done.out


def test_bad_usage_exits_with_2(respmeter):
    assert "needs two sides" in respmeter("gate", status=2).err
    assert "./none" in respmeter("gate", "--baseline", "redis", "--candidate", "./none", status=2).err


def test_the_example_workflow_uses_the_action_rightly(tmp_path):
    """actionlint checks an action's inputs and metadata only when a workflow uses it from a local path."""
    (tmp_path / ".git").mkdir()
    (workflows := tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / "respmeter").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path / "respmeter")
    example = (ROOT / "docs/gate-workflow.yml").read_text().replace("OWNER/respmeter@main", "./respmeter")

    def lint(text):
        (workflows / "gate.yml").write_text(text)
        return subprocess.run(
            [ROOT / "build/actionlint/bin/actionlint"], cwd=tmp_path, capture_output=True, text=True, check=False
        )

    assert "vars." not in example
    assert "secrets." not in example
    assert lint(example).returncode == 0, lint(example).stdout
    assert "is not defined in action" in lint(example.replace("candidate:", "challenger:")).stdout


def test_the_actions_step_passes_on_its_inputs_and_the_verdict(respmeter):
    _, hashes = make_repository(respmeter.folder, [0, 0])
    inputs = {"BASELINE": "git:HEAD^", "CANDIDATE": "git:HEAD", "SCENARIO": str(respmeter.scenario(HEAVY))}
    inputs |= {"BUILD": 'sh build.sh && test -z "$OUT"', "PROGRAM": "server", "REPO": "repository", "OUT": "a result"}
    inputs |= {"XDG_CACHE_HOME": str(respmeter.folder / "cache")}
    inputs |= {"TOLERANCE": "7%", "TIME_BUDGET": "0.5", "STRICT": "true", "ARGUMENTS": "--metric memory\n--seed 5"}
    environment = respmeter.environment | inputs | {"GITHUB_OUTPUT": "outputs"}
    done = subprocess.run([ROOT / "scripts/gate-action.sh"], cwd=respmeter.folder, env=environment, check=False)
    assert done.returncode == 3
    assert (respmeter.folder / "outputs").read_text() == "verdict=INCONCLUSIVE\n"
    manifest = read_gate(respmeter.folder / "a result").manifest
    assert (manifest.plan.seed, manifest.gate.cases[0].tolerances["memory"]) == (5, 0.07)
    assert [revision.commit.hash for revision in manifest.environment.revisions.values()] == hashes
