"""The mechanisms that studies are built from, and the shipped studies at a tiny size."""

import re

import pytest

from benchmark.synthetic import Truth, write_study
from respmeter.errors import UsageError
from respmeter.report.grid import Grid
from respmeter.report.study import answer, profiles
from respmeter.results.effects import effects
from respmeter.results.model import Trial
from respmeter.results.reader import read_study
from respmeter.rig.load import capacity
from respmeter.rig.load.steps import PAUSE
from respmeter.rig.measure.profiling import stacks
from respmeter.scenario import files

AXES = """
axes = { policy = ["a", "b"], size = [1, 2], keys = 100 }
quick_axes = { keys = 10 }
servers."${policy}".config = { maxmemory-policy = "${policy}" }
workloads.w.bench = "-r ${keys} -d ${size} set ${other} v"
"""


def test_axes_multiply_what_mentions_them(plan_of):
    plan = plan_of(AXES, quick=True, axes=["size=3,4"])
    assert {name: server.config["maxmemory-policy"] for name, server in plan.servers.items()} == {"a": "a", "b": "b"}
    assert {name: " ".join(load.arguments) for name, load in plan.workloads.items()} == {
        "w size=3": "-r 10 -d 3 set ${other} v",
        "w size=4": "-r 10 -d 4 set ${other} v",
    }


def test_a_copy_takes_its_rate_from_the_matching_copy(plan_of):
    plan = plan_of(AXES + 'workloads.paced = { bench = "-d ${size}", rate_from = "w" }')
    assert plan.workloads["paced size=2"].rate_from == "w size=2"


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        (AXES, ["sise=1"], "--axis: expected NAME=VALUE for one of .*policy, size, keys"),
        (AXES.replace("-r ${keys}", ""), [], "axes.keys: no server or workload mentions"),
        (AXES.replace('["a", "b"]', "[]"), [], "axes.policy: expected text or a number"),
        (AXES, ["policy=a,a"], "give each value once"),
        (AXES + "workloads.w.events = [{ command = 'SAVE' }]", [], "each event needs its time"),
        (AXES + "workloads.w.probes = ['disk']", [], "expected fsync, memory or info:FIELD"),
    ],
)
def test_a_mistake_in_them_is_refused(plan_of, text, flags, expected):
    with pytest.raises(UsageError, match=expected):
        plan_of(text, axes=flags)


def test_a_steps_time_stall_and_bytes_per_key_are_measured(respmeter):
    scenario = """
        repeats = 1
        [workloads.w]
        bench = "--rps 500 -c 2 --slice 50ms ping"
        steps = [{ command = "DEBUG SLEEP 0.6" }, { command = "DEBUG POPULATE 20000 key 1000" }, { command = "NOSUCH" }]
    """
    done = respmeter("run", respmeter.scenario(scenario), "--out", "result")
    study = read_study(respmeter.folder / "result")
    (run,) = study.measurements
    sleep, populate, _ = effects(run, study.manifest.plan.workloads["w"].steps)
    assert 0.6 <= sleep.seconds <= run.window.steps[1].start - run.window.steps[0].start - PAUSE + 0.001
    assert 590 < sleep.stall_ms <= run.histogram().percentile_ms(100)
    assert 1000 < populate.bytes_per_key < 1200
    assert "NOSUCH: missing, since the server refused" in done.out
    assert [warning.name for warning in run.window.warnings] == ["step_missing"]


def test_an_event_comes_at_its_time_and_its_fork_is_marked(plan_of, run_once, tmp_path):
    (data := tmp_path / "a disk é").mkdir()
    workload = """[workloads.w]
        bench = "-t set -r 1000 --rps 500 --duration 1.5"
        events = [{ at = 0.5, command = "BGSAVE", until = "rdb_bgsave_in_progress=0" }, { at = 60, command = "SAVE" }]
        probes = ["fsync", "memory", "info:rdb_saves"]"""
    record = run_once(plan_of(f'servers.r.folder = "{data}"\n{workload}')).record
    (window,) = record.windows
    assert [fork.name for fork in window.forks] == ["snapshot"]
    assert 0.5 <= window.steps[0].start == pytest.approx(window.forks[0].start, abs=0.2)
    assert window.steps[1].missing == "the load had ended by then"
    assert (window.info, [one.name for one in window.warnings]) == ({"rdb_saves": "1"}, ["step_missing"])
    assert record.fsync_ms > 0
    assert window.memory[0][1] > 1e6
    assert not list(data.iterdir())


def test_the_search_finds_the_knee_despite_one_hiccup():
    tried = []

    def try_rate(rate):
        tried.append(rate)
        return Trial(rps=rate, latency_ms=1, held=rate <= 730 and len(tried) != 3, generator_limited=False)

    assert 720 < max(trial.rps for trial in capacity.search(try_rate, 1000, 8) if trial.held) <= 730


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        (
            {"a": 100, "b": 150, "c": 120},
            "b is best, with 150,000 ops/s. Against the leader, c has 120,000 ops/s, or −20%",
        ),
        ({"a": 100, "b": 150, "c": 120}, "). Also behind it: a (100,000 ops/s)."),
        ({"a": 100, "b": 150, "c": 149}, "b leads with 150,000 ops/s, but within the noise of c."),
        ({"a": 149, "b": 150, "c": 151}, "no difference stands out from the noise"),
    ],
)
def test_an_answer_names_a_best_only_where_the_data_does(plan_of, tmp_path, rates, expected):
    plan = plan_of(
        "repeats = 3\nreport.lead = 'throughput'\nservers = { a = {}, b = {}, c = {} }\nworkloads.w.bench = ''"
    )
    jitter = {"a": (1, 1.02, 0.98), "b": (0.98, 1, 1.02), "c": (1.02, 0.98, 1)}
    write_study(
        tmp_path / "r", plan, ["GET"], lambda run: Truth(1000 * rates[run.server] * jitter[run.server][run.repeat - 1])
    )
    assert expected in answer.opening(Grid(read_study(tmp_path / "r")))[0].items[0]


def test_a_study_too_large_for_the_machine_is_refused_with_the_size_that_fits(respmeter):
    refusal = respmeter("run", "big-data", "--axis", "keys=900000000000", status=2).err
    keys = re.search(r"([\d,]+) keys would fit", refusal)[1].replace(",", "")
    assert 1e5 < int(keys) < 9e11
    assert not (respmeter.folder / "runs").exists()


def test_a_run_is_expected_to_last_as_long_as_the_longest_of_its_loads(respmeter, in_process):
    load = 'bench = "-t get --duration 1"\nbeside = "-t incr --rps 100 -n 6000"'
    assert (
        "in about 0:01:0"
        in in_process("run", respmeter.scenario(f"repeats = 1\n[workloads.w]\n{load}"), "--dry-run").out
    )


def test_a_scenario_can_be_listed_copied_and_planned(respmeter):
    assert {line.split()[0] for line in respmeter("list").out.splitlines()} == set(files.shipped())
    respmeter("copy", "scripts")
    assert "exists" in respmeter("copy", "scripts", status=2).err
    assert "20 runs in 5 repeats, in about 0:00:44" in respmeter("run", "scripts.toml", "--quick", "--dry-run").out
    assert not (respmeter.folder / "runs").exists()


@pytest.mark.parametrize(
    ("name", "flags", "said", "plot"),
    [
        (
            "persistence",
            "--axis keys=2000 --axis seconds=2.3 --workload full-load",
            "An fsync in the current folder",
            "timeline-full-load-1",
        ),
        (
            "tls-threads",
            "--axis threads=64 --axis seconds=1 --server valkey@9 --cores 0",
            "too few cores for threads=64",
            "answer",
        ),
        (
            "persistence",
            "--axis kill_at=0.2 --axis killed_seconds=0.7 --workload killed",
            "lost in 2 of 4 cases",
            "timeline-killed-1",
        ),
        pytest.param(
            "failover",
            "--workload planned",
            "The worst run (sentinel) lost",
            "timeline-planned-1",
            marks=pytest.mark.long,
        ),
        ("big-data", "--axis keys=200000", "Cold replica sync takes", "timeline-save-under-writes-1"),
        (
            "eviction",
            "--axis policy=allkeys-lfu,volatile-ttl --axis warmup=0 --axis seconds=0.3",
            "Hit ratio is",
            "answer",
        ),
        (
            "scripts",
            "--axis seconds=0.1 --workload lua --workload transaction --workload rate-limiter",
            "CPU per job:",
            "answer",
        ),
        ("handshakes", "--axis seconds=0.2 --setup native+rsa+1.2", "CPU per connection:", "answer"),
        (
            "capacity",
            "--axis seconds=0.1 --axis halvings=2 --axis target=1s --setup plain",
            "keeps it up to",
            "capacity-reads",
        ),
    ],
)
def test_a_shipped_study_runs_and_leads_with_its_answer(respmeter, name, flags, said, plot):
    respmeter("run", name, "--quick", "--repeats", 1, "--out", "result", *flags.split())
    opening = (respmeter.folder / "result/report.md").read_text().split("\n## ")[1]
    assert files.load(name).scenario().report.question in opening
    assert said in opening
    assert "disagree" not in opening
    assert (respmeter.folder / f"result/plots/{plot}.png").exists()
    assert [path.name for path in respmeter.folder.iterdir() if path.name.startswith("respmeter-")] == []


def test_stacks_are_folded_and_a_send_from_openssl_is_not_tls():
    frames = [
        "\t ffff tcp_sendmsg ([kernel.kallsyms])",
        "\t 1f [unknown] (/lib/libssl.so.3)",
        "\t 2f main (/bin/server)",
    ]
    folded = stacks.fold_lines([*frames, "", frames[1], *frames[1:], "", *frames[1:], "", frames[2]])
    counts = {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in folded.splitlines())}
    assert counts == {"server`main": 1, "server`main;libssl.so.3`?": 2, "server`main;libssl.so.3`?;tcp_sendmsg_[k]": 1}
    assert profiles.shares(counts) == {profiles.TLS: 0.5, profiles.NETWORK: 0.25, profiles.REST: 0.25}


def test_profiles_unwind_through_openssl_and_stay_out_of_the_statistics(respmeter):
    scenario = respmeter.scenario(
        'repeats = 1\nsetups = ["plain", "hitch"]\nworkloads.w.bench = "-t set --duration 1 -r 99"'
    )
    respmeter("run", scenario, "--profile", "--out", "result")
    study = read_study(respmeter.folder / "result")
    found = {(profile.run.setup, role): folded for profile in study.profiles for role, folded in profile.stacks.items()}
    assert len(study.measurements) == 2
    assert profiles.shares(found["plain-plain", "server"])[profiles.TLS] == 0
    assert profiles.shares(found["plain-plain", "server"])[profiles.NETWORK] > 0.1
    assert profiles.shares(found["native-hitch", "server_terminator"])[profiles.TLS] > 0.02
    assert any("`aeMain;" in stack and stack.endswith("_[k]") for stack in found["plain-plain", "server"])
    assert len(list(study.folder.glob("plots/flame-*.svg"))) == 3


def test_without_permission_for_perf_it_says_how_to_get_it(respmeter):
    respmeter.stand_in("perf", "echo 'Access to performance monitoring is limited.' >&2; exit 255")
    assert "perf_event_paranoid" in respmeter("run", "scripts", "--profile", status=2).err
