"""Runs on the workers of a Dask cluster that is already there, on loopback."""

import json
import re
import select
import signal
import socket
import subprocess

import pytest

from calibration.repository import BUILD_FLAGS, make_repository
from machine_lab import living, loopback_dask, named
from paths import ROOT
from processes import wait_for
from respmeter import Machines, run
from respmeter.errors import UsageError
from respmeter.results.reader import read_gate, read_study
from respmeter.results.writer import RECORDS
from respmeter.rig.host.local import local_host
from respmeter.rig.host.remote.access import open_hosts
from respmeter.rig.host.remote.flags import MachineFlags

LONG = 'repeats = 3\n[workloads.w]\nbench = "-t set --duration 1.5 --rps 500 -r 100 -c 4"\n'


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """One generator's clock is an hour ahead."""
    with loopback_dask(tmp_path_factory.mktemp("dask")) as dask:
        shim = dask.folder / "clock_ahead.so"
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", shim, ROOT / "analysis/tests/support/clock_ahead.c"], check=True
        )
        dask.workers = dask.add_workers(db=[], near=[], ahead=["env", f"LD_PRELOAD={shim}"], doomed=[])
        yield dask


def hosts_of(flags):
    with local_host() as home, open_hosts(home, flags) as hosts:
        return hosts


def test_a_message_between_machines_is_timed_though_their_clocks_differ(respmeter, in_process, dask):
    scenario = 'repeats = 1\nworkloads.w.bench = "-t pubsub --subscribers 3 -c 2 --rps 200 -n 60 --drain 0.5"'
    in_process("run", respmeter.scenario(scenario), "--out", "result", *dask.flags("db", "near", "ahead"))
    (run,) = read_study(respmeter.folder / "result").measurements
    assert [run.count(name) for name in ("expected", "delivered", "undelivered")] == [180, 180, 0]
    assert run.slices.backlog[-1] == 0
    assert run.percentile_ms(100, "delivery") < 60_000  # not an hour
    assert 0 < run.window.clock_error_ms < 60_000
    assert "clocks agree to ±" in (respmeter.folder / "result/report.md").read_text()


def test_two_generators_share_every_load_exactly_though_their_clocks_differ(respmeter, in_process, dask):
    (respmeter.folder / "count.lua").write_text("return redis.call('incr', KEYS[1])")
    scenario = respmeter.scenario("""
        repeats = 1
        setups = ["stunnel-hitch"]
        [workloads.fill]
        bench = "-t set -n 20001 -r 20001 --sequential -c 7 --threads 2"
        probes = "info:db0"
        [workloads.paced]
        bench = "--script count.lua --rps 1000 --duration 1 -c 4 evalsha __sha__ 1 n"
    """)
    with socket.socket(type=socket.SOCK_DGRAM) as statsd:
        statsd.bind(("127.0.0.1", 0))
        live = ["--statsd", statsd.getsockname()[1]]
        in_process("run", scenario, "--out", "result", *live, *dask.flags("db", "near", "ahead"))
        sent = b""
        while select.select([statsd], [], [], 0)[0]:
            sent += statsd.recv(65536) + b"\n"
    study = read_study(respmeter.folder / "result")
    fill, paced = sorted(study.measurements, key=lambda one: one.run.workload)

    assert fill.count("ops") == fill.window.server_counts["calls:SET"] == fill.histogram().count == 20001
    assert sum(map(int, re.findall(rb"fill.SET.operations:(\d+)", sent))) == 20001
    with (study.folder / f"runs/{paced.run.number:04}" / RECORDS).open() as lines:
        _, *slices, summary = map(json.loads, lines)
    assert all(0 < one["time"] - summary["began"] < 600 for one in slices)  # not an hour
    assert max(one["latency_ms"]["max"] for one in slices if "latency_ms" in one) == summary["latency_ms"]["max"]
    assert fill.window.info["db0"].startswith("keys=20001,")
    assert [share.ops for share in fill.window.shares] == [11429, 8572]  # four clients of seven, and three
    assert fill.offered.connections == 7
    assert paced.count("ops") == paced.window.server_counts["calls:EVALSHA"]
    assert paced.count("ops") + paced.count("unsent") + paced.count("unanswered") == 1000
    assert paced.window.skew.ms < 60_000  # not an hour
    assert set(paced.window.machines) == {"db", "near", "ahead"}
    configs = {path.name for path in study.folder.glob(f"runs/{paced.run.number:04}/*")}
    assert {"client_terminator.conf", "client_terminator-2.conf"} <= configs
    assert len({command[command.index("--seed") + 1] for command in paced.run.commands}) == 2
    report = (study.folder / "report.md").read_text()
    assert all(text in report for text in ("## Machines", "| ahead | a generator |", "The generators started within"))


def test_two_generators_follow_a_failover_and_their_losses_add_up(respmeter, in_process, dask):
    scenario = respmeter.scenario("""
        repeats = 1
        servers.s = { replicas = 1, sentinels = 1 }
        [workloads.w]
        bench = "-t durability -c 4 --rps 500 --duration 2.5"
        events = [{ at = 0.3, action = "failover" }]
        probes = "info:db0"
    """)
    in_process("run", scenario, "--out", "result", *dask.flags("db", "near", "ahead"))
    (run,) = read_study(respmeter.folder / "result").measurements

    kept = run.count("acknowledged") - run.count("lost")
    assert 0 < kept <= int(re.match(r"keys=(\d+)", run.window.info["db0"])[1]) <= kept + run.count("indeterminate")
    assert sum(period.writes for period in run.lost_periods) == run.count("lost") > 0
    assert len(run.window.shares) == 2


def test_the_gate_runs_unchanged(respmeter, in_process, dask):
    scenario = respmeter.scenario(
        '[workloads.w]\nwhole_runs = false\nbench = "-t set --duration 0.3 --rps 2000 -r 100 -c 4"'
    )
    flags = ["--baseline", "redis", "--candidate", "redis", "--time-budget", "2", "--out", "result"]
    in_process("gate", scenario, *flags, *dask.flags("db", "near", "ahead"))
    sides = read_gate(respmeter.folder / "result").measurements
    assert {side.run.server for side in sides} == {"baseline", "candidate"}
    assert all(side.count("ops") == side.window.server_counts["calls:SET"] > 0 for side in sides)
    assert all(len(side.slices) >= 3 and len(side.window.shares) == 2 for side in sides)


def test_a_data_set_travels_and_two_generators_send_each_row_once(respmeter, in_process, dask):
    (respmeter.folder / "rows.csv").write_text("id\n" + "".join(f"{n}\n" for n in range(301)))
    scenario = respmeter.scenario("""
        repeats = 1
        workloads.w = { bench = "--dataset rows.csv -n 301 -c 5 set k:__field:id__ __vector:4__", probes = "info:db0" }
    """)
    in_process("run", scenario, "--out", "result", *dask.flags("db", "near", "ahead"))
    [run] = read_study(respmeter.folder / "result").measurements
    assert run.window.info["db0"].startswith("keys=301,")
    assert [share.ops for share in run.window.shares] == [181, 120]


def test_a_revision_is_built_here_and_copied_to_the_servers_machine(respmeter, in_process, dask, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(respmeter.folder / "cache"))
    repository, _ = make_repository(respmeter.folder, [0])
    flags = ["--server", "git:main", *BUILD_FLAGS, "--repo", repository, "--repeats", "1", "--out", "result"]
    in_process("run", *flags, *dask.flags("db", "near"), "--", "-t", "set", "-n", "100")
    [run] = read_study(respmeter.folder / "result").measurements
    assert run.count("ops") == run.window.server_counts["calls:SET"] == 100


def test_a_lost_worker_fails_its_run_and_keeps_the_finished_ones(respmeter, dask):
    rig = respmeter.start("run", respmeter.scenario(LONG), "--out", "result", *dask.flags("db", "doomed"))
    wait_for((respmeter.folder / "result/runs/0001").exists)
    doomed = dask.workers["doomed"]
    family = wait_for(lambda: named(doomed.children(), "respmeter-bench") and doomed.children())
    doomed.kill()
    assert "doomed was lost" in respmeter.finish(rig, status=1).err
    first, second = read_study(respmeter.folder / "result").runs
    assert first.failure is None
    assert "doomed was lost" in second.failure
    assert "This report is partial" in (respmeter.folder / "result/report.md").read_text()
    wait_for(lambda: not living(family) and not dask.workers["db"].children())


def test_a_killed_controller_leaves_no_daemon_on_a_worker(respmeter, dask):
    rig = respmeter.start("run", respmeter.scenario(LONG), *dask.flags("db", "near"))
    workers = dask.workers
    wait_for(lambda: named(workers["near"].children(), "respmeter-bench"))
    family = [*workers["db"].children(), *workers["near"].children()]
    assert named(family, "redis")
    rig.kill()
    respmeter.finish(rig, status=-signal.SIGKILL)
    wait_for(lambda: not living(family) and not list(dask.folder.glob("*/respmeter-*")))


def test_a_worker_is_checked_before_the_first_run(respmeter, in_process, dask):
    other = dask.folder / "other" / "respmeter-0.0.1.dist-info"
    other.mkdir(parents=True)
    (other / "METADATA").write_text("Name: respmeter\nVersion: 0.0.1\n")
    dask.add_workers(old=["env", f"PYTHONPATH={other.parent}"], bare=["env", "PATH=/nowhere"])
    ca, pem = dask.tls_flags[1:4:2]
    for name, message in {
        "old": r"old has respmeter 0\.0\.1",
        "absent": "no worker 'absent'; it has ahead, bare, db",
    }.items():
        with pytest.raises(UsageError, match=message):
            hosts_of(MachineFlags("db", [name], scheduler=dask.address, tls_ca_file=ca, tls_cert=pem, tls_key=pem))
    flags = ["--setup", "hitch-native", "--out", "result", *dask.flags("db", "bare")]
    assert "on bare: hitch is not installed" in in_process("run", respmeter.scenario(LONG), *flags, status=2).err
    assert not (respmeter.folder / "result").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"scheduler": "tcp://scheduler.invalid:8786"}, "is not encrypted.*--allow-unencrypted"),
        ({"scheduler": "scheduler.invalid:8786"}, "is not encrypted"),
        ({"scheduler": "tls://127.0.0.1:1", "tls_ca_file": "absent", "tls_cert": "absent"}, "cannot connect"),
        ({}, "either --scheduler"),
        ({"ssh": True, "load_from": []}, "--load-from"),
        ({"ssh": True, "server_on": "it's"}, "is not a host"),
    ],
)
def test_a_dask_cluster_that_is_unsafe_or_half_named_is_refused(flags, message):
    with pytest.raises(UsageError, match=message):
        hosts_of(MachineFlags(**{"server_on": "a.invalid", "load_from": ["b.invalid"]} | flags))


def test_clients_that_run_side_by_side_make_one_measurement(run_once, plan_of):
    plan = plan_of('[workloads.w]\nbench = "-t set -n 3000 -r 100 -c 3"')
    load = plan.workloads["w"].model_copy(update={"beside": [("-t", "get", "-n", "50", "-r", "100", "-c", "2")]})
    outcome = run_once(plan.model_copy(update={"workloads": {"w": load}}))
    start, *slices, summary = map(json.loads, outcome.files["generator.jsonl"].splitlines())
    assert (start["test"], start["clients"], start["requests"]) == ("SET + GET", 5, 3050)
    assert {name: part["ops"] for name, part in summary["commands"].items()} == {"SET": 3000, "GET": 50}
    assert sum(one["ops"] for one in slices) == summary["ops"] == 3050
    assert sum(one["seconds"] for one in slices) == pytest.approx(summary["seconds"])
    assert "few_samples" not in {warning["name"] for warning in summary["warnings"]}


def test_the_python_api_takes_the_same_machines(tmp_path, dask):
    ca, pem = dask.folder / "ca.crt", dask.folder / "dask.pem"
    tls = {"tls_ca_file": ca, "tls_cert": pem, "tls_key": pem}
    machines = Machines(scheduler=dask.address, server_on="db", load_from="near", **tls)
    result = run(bench="-t set -n 1000 -c 2", repeats=1, machines=machines, out=tmp_path / "result")
    (measured,) = read_study(result.folder).measurements
    assert (result.runs()["ops"].item(), set(measured.window.machines)) == (1000, {"db", "near"})


def test_stunnel_is_renewed_between_tests_on_every_machine(respmeter, in_process, dask):
    scenario = 'repeats = 1\nsetups = ["stunnel-stunnel"]\nworkloads.w.bench = "-t set,get -n 301 -c 4"'
    in_process("run", respmeter.scenario(scenario), "--out", "result", *dask.flags("db", "near", "ahead"))
    tests = read_study(respmeter.folder / "result").measurements
    assert [one.window.server_counts[f"calls:{one.window.test}"] for one in tests] == [301, 301]
    assert all(one.window.usage["client_terminator"].cpu_seconds > 0 for one in tests)
