"""Runs over SSH, on network namespaces that stand in for machines."""

import os
import re
import signal

import pytest

from machine_lab import IMPATIENT, named, network
from processes import wait_for
from respmeter.results.reader import read_study

pytestmark = [pytest.mark.long, pytest.mark.skipif(os.geteuid() != 0, reason="only root can make network namespaces")]

LONG = 'repeats = 2\nsetups = ["stunnel-hitch"]\n[workloads.w]\nbench = "-t set --duration 60 --rps 500 -r 100 -c 4"\n'


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with network(tmp_path_factory.mktemp("network")) as lab:
        yield lab


@pytest.fixture
def controller(respmeter, lab):
    respmeter.wrapper = lab.enter("controller")
    respmeter.environment |= IMPATIENT
    return respmeter


def await_load(lab):
    wait_for(lambda: named(lab.processes("load-1"), "respmeter-bench") and named(lab.processes("server"), "hitch"))


def test_the_tls_experiment_runs_between_two_machines(controller, lab):
    setups = ["plain", "native", "native-stunnel", "stunnel-hitch", "hitch-native", "haproxy-nginx", "nginx-haproxy"]
    scenario = controller.scenario(
        f'repeats = 1\nsetups = {setups}\n[workloads.w]\nbench = "-t set -n 3000 -r 100 -c 5"'
    )
    controller("run", scenario, "--out", "result", *lab.flags("load-1"))
    study = read_study(controller.folder / "result")

    assert len(study.measurements) == len(setups)
    for one in study.measurements:
        assert one.count("ops") == one.window.server_counts["calls:SET"] == 3000
        assert one.run.round_trip_ms["load-1"] > 0
        assert one.window.machines["server"].received_mbps > 0
        config = (study.folder / f"runs/{one.run.number:04}/server.conf").read_text()
        assert 'requirepass "<hidden>"' in config
        assert ("10.77.0.2" in config) == one.run.setup.endswith(("plain", "native"))
    stored = "".join(
        path.read_text() for path in study.folder.glob("**/*") if path.suffix in (".json", ".conf", ".log")
    )
    assert not re.search(r"\b[0-9a-f]{32}\b|PRIVATE KEY", stored)
    wait_for(lambda: not lab.leftovers())


def test_two_generators_fill_a_cluster_exactly_and_a_full_link_is_named(controller, lab):
    scenario = controller.scenario("""
        repeats = 1
        setups = ["native"]
        servers.nodes.cluster = 3
        [workloads.w]
        bench = "-t set -n 801 -r 801 --sequential -c 8 -d 10000"
    """)
    lab.run("load-2", "tc qdisc add dev eth0 root tbf rate 8mbit burst 32kb latency 200ms")
    try:
        controller("run", scenario, "--out", "result", "--link-mbps", "8", *lab.flags("load-1", "load-2"))
    finally:
        lab.run("load-2", "tc qdisc delete dev eth0 root")
    (one,) = read_study(controller.folder / "result").measurements
    assert one.count("ops") == one.window.server_counts["calls:SET"] == 801
    assert [share.ops for share in one.window.shares] == [401, 400]
    assert "The link of load-2 was at its limit" in (controller.folder / "result/report.md").read_text()


def test_an_unknown_host_key_is_refused(controller, lab):
    (strange := controller.folder / "ssh_config").write_text(
        f"UserKnownHostsFile {controller.folder}/known_hosts\n{lab.ssh_config.read_text()}"
    )
    known = (lab.folder / "known_hosts").read_text().splitlines()
    (controller.folder / "known_hosts").write_text(f"{known[0]}\n10.77.0.3 {(lab.folder / 'user.pub').read_text()}")
    refused = controller("run", controller.scenario(LONG), *lab.flags("load-1"), "--ssh-config", strange, status=2)
    assert "the host key of load-1 is unknown or has changed" in refused.err
    wait_for(lambda: not lab.leftovers())


def test_a_machine_without_respmeter_is_named(controller, lab):
    flags = [*lab.flags("load-1"), "--remote-python", "/no/python"]
    refused = controller("run", controller.scenario(LONG), *flags, status=2)
    assert re.search(r"cannot run respmeter with /no/python \(.*No such file.*--remote-python", refused.err)
    wait_for(lambda: not lab.leftovers())


def test_a_killed_controller_leaves_nothing_on_any_machine(controller, lab):
    rig = controller.start("run", controller.scenario(LONG), *lab.flags("load-1"))
    await_load(lab)
    assert not any("PRIVATE KEY" in " ".join(process.cmdline()) for process in named(lab.processes("server"), "python"))
    assert not list(lab.folder.glob("*/respmeter-*.pem"))
    rig.kill()
    controller.finish(rig, status=-signal.SIGKILL)
    wait_for(lambda: not lab.leftovers())


def test_a_cut_link_fails_the_run_and_leaves_nothing_beyond_it(controller, lab):
    rig = controller.start("run", controller.scenario(LONG), "--out", "result", *lab.flags("load-1"))
    await_load(lab)
    lab.ip("controller", "link set load-1 down")
    assert "load-1 was lost" in controller.finish(rig, status=1).err
    (run,) = read_study(controller.folder / "result").runs
    assert "load-1 was lost" in run.failure
    wait_for(lambda: not lab.leftovers())
