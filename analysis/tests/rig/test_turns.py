"""Studies whose variants take turns, and studies that repeat to a precision."""

import json
import shutil
from types import SimpleNamespace

import pytest

from respmeter.errors import UsageError
from respmeter.results.generator.records import Done, Start, Summary
from respmeter.results.model import Turns
from respmeter.results.reader import read_study
from respmeter.rig.host import machine
from respmeter.rig.host.local import local_host
from respmeter.rig.load.generator import Generator
from respmeter.rig.measure import audit
from respmeter.rig.measure.active_run import ActiveRun
from respmeter.rig.preflight.resources import gather
from respmeter.rig.preflight.turns import choose_methods
from respmeter.scenario import files
from respmeter.scenario.plan import Overrides, make_plan
from respmeter.stats import stopping

PAIR = 'turns = true\nsetups = ["plain", "native"]\n'
LOAD = '[workloads.w]\nbench = "-t get -r 100 -c 2 --duration 0.05"\n'
RUN = ("run", "study.toml", "--out", "result", "--resume")


@pytest.fixture(autouse=True)
def _without_timing_the_cipher(monkeypatch):
    monkeypatch.setattr("respmeter.rig.environment._cipher_speed", lambda *_: None)


def methods_of(plan):
    with local_host() as host:
        return choose_methods(gather(host, plan, "."))


def began(folder):
    return {one.run.number: one.began for one in read_study(folder).measurements}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"{PAIR}{LOAD}whole_runs = true", "whole_runs = true"),
        (f'{PAIR}{LOAD}whole_runs = false\nprobes = "memory"', "without pauses"),
        (PAIR + LOAD.replace("-c 2", "--rps 100"), "fixed rate"),
        (f'{PAIR}servers.s.config.appendonly = "yes"\n{LOAD}', "persistence"),
        (f"{PAIR}servers.s.replicas = 1\n{LOAD}", "replica"),
        (f"{PAIR}servers.s.config.io-threads = 2\n{LOAD}", "spinning"),
        (f'{PAIR}workloads.w.bench = "setex k 1 v"', "expire"),
    ],
)
def test_whole_runs_stay_where_turns_would_mislead(plan_of, text, reason):
    [method] = methods_of(plan_of(text)).values()
    assert reason in method.reason
    assert not method.turns


def test_data_sets_that_fit_only_one_at_a_time_get_whole_runs(plan_of, monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda: 1.5e9)
    assert "fit in memory" in methods_of(plan_of(f'{PAIR}{LOAD}prefill = true\nmemory = "1g"'))["w"].reason


def test_only_a_scenario_or_flag_that_asks_for_turns_gets_them(plan_of):
    old = PAIR.replace("turns = true", "") + LOAD + "whole_runs = false"
    assert methods_of(plan_of(old))["w"].turns == {}
    assert methods_of(plan_of(old, turns=True))["w"].turns == {"plain-plain": 0.01, "native-native": 0.01}
    assert methods_of(plan_of(f"turns = true\n{LOAD}"))["w"].turns == {}
    assert not plan_of(PAIR + LOAD, turns=False).turns
    paced = PAIR.replace("true", '"40ms"') + LOAD.replace("-c 2", "--rps 100") + "whole_runs = false"
    assert set(methods_of(plan_of(paced))["w"].turns.values()) == {0.04}
    assert [make_plan(files.load("tls-matrix"), Overrides(quick=quick)).turns for quick in (False, True)] == [0, 1]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ('turns = "yes"\n', {}, "turns: expected true or false"),
        ("", {"precision": "0.02"}, "--precision: expected a percentage"),
        ("", {"precision": "0%"}, "--precision: expected a percentage above 0"),
        ("", {"time_budget": "soon"}, "--time-budget: expected a time"),
    ],
)
def test_a_bad_turn_precision_or_budget_is_refused(plan_of, text, flags, message):
    with pytest.raises(UsageError, match=message):
        plan_of(text + LOAD, **flags)


def test_variants_take_turns_are_checked_and_are_resumed_together(respmeter, in_process):
    paced = '[workloads.paced]\nbench = "-t get -r 100 -c 2 --duration 0.05"\nrate_from = "w"\nrate_share = 0.1'
    respmeter.scenario(f'turns = true\nrepeats = 1\nsetups = ["plain", "native", "stunnel"]\n{LOAD}{paced}')
    folder = respmeter.folder / "result"
    sentences = [
        "In w, the variants of a repeat are up together",
        "In paced, each variant runs alone, since at a fixed",
    ]
    assert all(text in in_process(*RUN, "--dry-run").out for text in sentences)
    assert "w, 3 variants in turns" in in_process(*RUN).err

    found = [one for one in read_study(folder).measurements if one.run.workload == "w"]
    turns = {one.run.setup: one.run.turns.seconds for one in found}
    assert turns == {"plain-plain": 0.03, "native-native": 0.03, "native-stunnel": 0.03}
    for one in found:
        assert one.window.server_counts["calls:GET"] == one.count("ops") > 0
        assert one.window.cores.keys() == one.window.usage.keys() >= {"server", "generator"}
    page = (folder / "report.md").read_text()
    assert all(text in page for text in sentences)
    for plot in ("throughput", "latency-time", "latency-heatmap"):
        assert f"{plot}-paced." in page
        assert f"{plot}-w." not in page

    before = began(folder)
    shutil.rmtree(folder / "runs/0002")
    in_process(*RUN)
    assert [number for number, at in began(folder).items() if at != before[number]] == [1, 2, 3]


def test_variants_connect_one_at_a_time_for_each_test(respmeter, in_process, monkeypatch):
    taken, take = [], Generator.take

    def noting_take(generator, kind):
        slices, record = take(generator, kind)
        if getattr(record, "test", "") in ("SET", "GET"):
            taken.append((generator.pid, kind, record.test))
        return slices, record

    monkeypatch.setattr(Generator, "take", noting_take)
    monkeypatch.setattr(ActiveRun, "prepare", lambda run, real=ActiveRun.prepare: (taken.append("starts"), real(run)))
    respmeter.scenario(f"repeats = 1\n{PAIR}{LOAD.replace('get', 'set,get')}")
    in_process(*RUN)
    order = [one for one in taken if one == "starts" or one[1] is not Done]
    first, second = order[1][0], order[3][0]
    assert order[:8] == [
        *("starts", (first, Start, "SET"), "starts", (second, Start, "SET")),
        *((first, Summary, "SET"), (first, Start, "GET"), (second, Summary, "SET"), (second, Start, "GET")),
    ]


def test_a_turn_that_is_hardly_longer_than_a_request_is_warned_of():
    summary = SimpleNamespace(ops=1, latency_ms={"p50": 6})
    [warning] = audit.check_turn(summary, Turns(seconds=0.01, runs=2))
    assert 'turns = "120ms"' in warning.remedy
    assert not [*audit.check_turn(summary, Turns(seconds=0.1, runs=2)), *audit.check_turn(summary, None)]


def test_a_variant_that_fails_leaves_the_others_to_take_turns_without_it(respmeter, in_process):
    servers = 'servers.a = {}\nservers.b = {}\nservers.broken.config.user = "default on nopass ~* +@all -get"\n'
    respmeter.scenario(f"turns = true\nrepeats = 1\n{servers}{LOAD}")
    assert "(w, broken, plain-plain) failed" in in_process(*RUN, status=1).err
    runs = read_study(folder := respmeter.folder / "result").runs
    assert {run.server: run.turns.runs for run in runs if not run.failure} == {"a": 2, "b": 2}
    before = began(folder)
    in_process(*RUN, status=1)
    assert began(folder) == before


def test_precision_adds_repeats_until_it_is_reached_or_the_time_is_up_and_resumes(respmeter, in_process, monkeypatch):
    monkeypatch.setattr(stopping, "LEAST_REPEATS", 4)
    respmeter.scenario(f"turns = true\nrepeats = 2\nservers.a = {{}}\nservers.b = {{}}\n{LOAD}")
    folder = respmeter.folder / "result"

    def progress():
        study = read_study(folder)
        assert not study.damaged
        return study.manifest.plan.repeats, len(study.runs)

    out = in_process(*RUN, "--precision", "0.0001%", "--time-budget", "1ms").out
    assert progress() == (2, 2)
    assert "partial: 2 of 4 runs" in out
    assert "ended before it reached ±0.0001%" in in_process(*RUN, "--time-budget", "1ms").out
    assert progress() == (2, 4)

    monkeypatch.setattr(stopping, "precision_of", lambda _found: 0.01)  # whatever the machine's noise
    in_process(*RUN, "--precision", "2%")
    assert progress() == (4, 8)
    assert "until the leading figures were within ±2%" in (folder / "report.md").read_text()
    assert json.loads((folder / "manifest.json").read_text())["flags"] == ["--precision", "2%"]
    assert "repeat " not in in_process(*RUN).err
