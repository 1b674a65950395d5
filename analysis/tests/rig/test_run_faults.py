"""What `respmeter run` does when something is missing, breaks, lies or is killed."""

import shutil
import signal
import socketserver
import sys
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
import pytest
import redis

from processes import is_gone, wait_for
from respmeter.results.reader import read_study
from respmeter.rig.host import probes, sampling
from respmeter.rig.host.child import Child, Launch
from respmeter.rig.host.local import local_host
from respmeter.rig.host.programs import locate
from respmeter.rig.measure.single_run import measure
from respmeter.rig.preflight.resources import gather

SHORT = '[workloads.w]\nbench = "-t set -n 2000 -r 100 -c 5"\n'
LONG = '[workloads.w]\nbench = "-t get --duration 1.5 -r 100 -c 5"\n'


def processes_under_load(rig):
    """The rig's descendants, once its server is answering the workload."""

    def find():
        with suppress(psutil.Error, OSError, redis.RedisError, StopIteration):
            family = psutil.Process(rig.pid).children(recursive=True)
            server = next(process for process in family if process.name().startswith("redis"))
            config = dict(
                line.split(" ", 1)
                for line in next(Path(server.cwd()).parent.glob("*/server.conf")).read_text().splitlines()
            )
            client = redis.Redis("127.0.0.1", int(config["port"].strip('"')), protocol=2, driver_info=None)
            return (family, server, client) if client.info("stats")["keyspace_hits"] else None

    return wait_for(find)


def test_a_bad_workload_is_refused_before_anything_starts(respmeter):
    scenario = respmeter.scenario('[workloads.w]\nbench = "-t set,gte"')
    assert "workloads.w: -t: there is no test 'gte'" in respmeter("run", scenario, "--out", "result", status=2).err
    assert not (respmeter.folder / "result").exists()


def test_mutual_tls_through_a_hitch_client_is_refused(respmeter):
    scenario = respmeter.scenario('setups = ["hitch-native"]\ntls.mutual = true\n' + SHORT)
    assert "hitch as a client presents no certificate" in respmeter("run", scenario, status=2).err


def test_a_missing_program_is_named_with_its_install_command(respmeter):
    respmeter.environment["PATH"] = str(respmeter.folder)
    done = respmeter("run", respmeter.scenario('setups = ["hitch"]\n' + SHORT), status=2)
    assert "hitch is not installed; install it with: sudo apt-get install hitch" in done.err


def test_a_failed_run_is_recorded_with_its_log_and_the_rest_go_on(respmeter):
    servers = "repeats = 1\n[servers.good]\n[servers.bad]\nconfig = { no-such-directive = 1 }\n"
    respmeter("run", respmeter.scenario(servers + SHORT), "--out", "result", status=1)
    study = read_study(respmeter.folder / "result")
    assert [test.run.server for test in study.measurements] == ["good"]
    report = (study.folder / "report.md").read_text()
    assert "1 of 2 runs failed" in report
    assert "Bad directive" in report


def failure_of(plan):
    with local_host() as host:
        return measure(gather(host, plan, "."), plan.runs()[0]).record.failure


def test_error_replies_fail_the_run(plan_of):
    assert "OOM" in failure_of(plan_of("servers.r.config.maxmemory = 1\n" + SHORT))


@pytest.mark.parametrize("dropped", ["ocsp-dir", "pem-file"])
def test_a_hitch_client_that_listens_but_is_unwell_fails_the_run(respmeter, plan_of, monkeypatch, dropped):
    script = f'[ "$1" = --client ] && sed -i /^{dropped}/d client_terminator.conf\nexec {locate("hitch").path} "$@"'
    respmeter.stand_in("hitch", f"ulimit -c 0\n{script}")
    monkeypatch.setenv("PATH", respmeter.environment["PATH"])
    assert "hitch (the client terminator)" in failure_of(plan_of('setups = ["hitch-native"]\n' + LONG))


def test_a_port_that_was_taken_meanwhile_is_replaced(respmeter, plan_of):
    script = f"""[ "$1" = --version ] || [ -e tried ] || {{ touch tried; echo 'bind: Address already in use'; exit 1; }}
        exec {shutil.which("redis-server")} "$@\""""
    assert failure_of(plan_of(SHORT, programs=[str(respmeter.stand_in("server", script))])) is None


@pytest.mark.parametrize("nth", [0, 1], ids=["server", "terminator"])
def test_a_stranger_who_took_the_port_is_not_measured(plan_of, run_once, monkeypatch, nth):
    """The stranger listens, so the port is open although our daemon could not bind it."""
    with socketserver.TCPServer((probes.LOOPBACK, 0), socketserver.BaseRequestHandler) as stranger:
        threading.Thread(target=stranger.serve_forever, args=(0.01,), daemon=True).start()
        asked, free_port = count(), probes.free_port
        monkeypatch.setattr(
            probes, "free_port", lambda *where: stranger.server_address[1] if next(asked) == nth else free_port(*where)
        )
        try:
            outcome = run_once(plan_of(f'setups = ["{"hitch" if nth else "plain"}"]\n{SHORT}'))
        finally:
            stranger.shutdown()
    assert next(asked) > nth + 1
    assert outcome.record.windows[0].server_counts["calls:SET"] == 2000


def test_a_server_killed_under_load_is_blamed(respmeter):
    rig = respmeter.start("run", respmeter.scenario("repeats = 1\n" + LONG), "--out", "result")
    processes_under_load(rig)[1].kill()
    assert "(the server) was killed by signal 9" in respmeter.finish(rig, status=1).err


def test_another_client_and_an_unplanned_fork_are_flagged(respmeter):
    rig = respmeter.start("run", respmeter.scenario("repeats = 1\n" + LONG), "--out", "result")
    client = processes_under_load(rig)[2]
    client.get("a stranger's key")
    client.bgsave()
    assert "disagree with the server's" in " ".join(respmeter.finish(rig).out.split())
    (test,) = read_study(respmeter.folder / "result").measurements
    assert [warning.name for warning in test.window.warnings] == ["count_mismatch", "unplanned_fork"]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_nothing_outlives_the_rig(respmeter, number, status):
    rig = respmeter.start("run", respmeter.scenario('setups = ["stunnel-hitch"]\n' + LONG), "--out", "result")
    family = processes_under_load(rig)[0]
    assert {"hitch", "respmeter-bench"} < {process.name() for process in family}
    rig.send_signal(number)
    respmeter.finish(rig, status)
    wait_for(lambda: all(map(is_gone, family)) and not list(respmeter.temporary.iterdir()))


def test_nor_does_a_server_that_daemonizes(respmeter, plan_of):
    pid_file = respmeter.folder / "pid"
    command = f"{{program}} --bind {{host}} --port {{port}} --dir {{dir}} --daemonize yes --pidfile '{pid_file}'"
    plan = plan_of(f'servers.s.command = "{command}"\n' + SHORT)
    with local_host() as host:
        failure = measure(gather(host, plan, "."), plan.runs()[0]).record.failure
        stray = psutil.Process(int(wait_for(lambda: pid_file.exists() and pid_file.read_text())))
    try:
        assert "not daemonize" in failure
        wait_for(lambda: is_gone(stray))
    finally:
        with suppress(psutil.NoSuchProcess):
            stray.kill()


@pytest.mark.parametrize(
    ("role", "number", "expected"),
    [
        ("server", signal.SIGSTOP, "a request timed out"),
        ("server_terminator", signal.SIGSTOP, "a request timed out"),
        ("server_terminator", signal.SIGKILL, "hitch (the server terminator)"),
        ("client_terminator", signal.SIGKILL, "(the client terminator) was killed by signal 9"),
        ("generator", signal.SIGKILL, "respmeter-bench was killed by signal 9"),
    ],
)
def test_a_process_that_crashes_or_hangs_mid_run_fails_it(plan_of, monkeypatch, role, number, expected):
    family, victims, begin, receive = [], [], Child.__init__, Child.receive
    others = set(psutil.Process().children(recursive=True))

    def begin_and_note(child, launch, group):
        begin(child, launch, group)
        if ("--driven" if role == "generator" else f"{role}.conf") in " ".join(launch.argv):
            victims.append(child.pid)

    def strike_at_the_first_slice(child, timeout):
        line = receive(child, timeout)
        if line and '"type":"slice"' in line and not family:
            family.extend(set(psutil.Process().children(recursive=True)) - others)
            for process in sampling.family(victims[-1]):
                process.send_signal(number)
        return line

    monkeypatch.setattr(Child, "__init__", begin_and_note)
    monkeypatch.setattr(Child, "receive", strike_at_the_first_slice)
    load = '[workloads.w]\nbench = "-t set --duration 20 --slice 20ms --timeout 0.5 -c 2 --rps 500"'
    assert expected in failure_of(plan_of(f'setups = ["stunnel-hitch"]\n{load}'))
    wait_for(lambda: all(map(is_gone, family)))


def test_a_stunnel_that_hangs_in_one_test_is_not_replaced_for_the_next(plan_of, monkeypatch):
    """Under --duration, requests without a reply are no failure by themselves."""
    stunnels, begin, receive = [], Child.__init__, Child.receive

    def begin_and_note(child, launch, group):
        begin(child, launch, group)
        if "server_terminator.conf" in " ".join(launch.argv):
            stunnels.append(psutil.Process(child.pid))

    def stop_at_a_slice_of_set(child, timeout):
        line = receive(child, timeout)
        if line and '"type":"slice"' in line and '"test":"SET"' in line:
            stunnels[0].suspend()
        return line

    monkeypatch.setattr(Child, "__init__", begin_and_note)
    monkeypatch.setattr(Child, "receive", stop_at_a_slice_of_set)
    load = '[workloads.w]\nbench = "-t set,get --duration 0.5 --slice 20ms -c 2"'
    assert "a PING got no answer" in failure_of(plan_of(f'setups = ["stunnel"]\n{load}'))
    assert len(stunnels) == 1


BURNER = """
import os, sys, threading, time
def burn():
    while time.thread_time() < 0.2:
        pass
print(flush=True); input()
thread = threading.Thread(target=burn); thread.start(); thread.join()
if not os.fork():
    burn(); os._exit(0)
os.wait()
if not os.fork():
    burn(); print(flush=True); input()
os.wait()
"""


def test_cpu_counts_ended_threads_and_children_both_ended_and_alive(tmp_path):
    with local_host() as host:
        pid = host.spawn(Launch([sys.executable, "-c", BURNER], str(tmp_path), str(tmp_path / "log"), converses=True))
        assert host.receive_until(pid, "", 30)[0]
        before = sampling.read_cpu(pid)
        host.send(pid, "go")
        assert host.receive_until(pid, "", 30)[0]
        usage = sampling.usage_between(before, sampling.read_cpu(pid), None)
    assert usage.cpu_seconds == pytest.approx(0.6, abs=0.06)


def test_memory_counts_a_child_that_is_forked_during_the_reading(tmp_path, monkeypatch):
    program = (
        "import os; data = b'x' * 100_000_000; print(flush=True); input(); os.fork() or print(flush=True); input()"
    )
    family = sampling.family
    with local_host() as host:
        pid = host.spawn(Launch([sys.executable, "-c", program], str(tmp_path), str(tmp_path / "log"), converses=True))
        assert host.receive_until(pid, "", 30)[0]

        def fork_once_listed(root):
            monkeypatch.undo()
            listed = family(root)
            host.send(pid, "fork")
            assert host.receive_until(pid, "", 30)[0]
            return listed

        monkeypatch.setattr(sampling, "family", fork_once_listed)
        assert 100e6 < sampling.read_memory(pid) < 130e6
