"""What a result claims was observed: cores, the path, TLS, and the outcome of steps."""

import os
from dataclasses import replace

import pytest

from respmeter.results.reader import read_study
from respmeter.rig.deploy.client_end import ClientEnd
from respmeter.rig.host.local import local_host
from respmeter.rig.measure.single_run import measure
from respmeter.rig.preflight.resources import gather
from respmeter.scenario.values import TERMINATORS

LAST_CORE = max(os.sched_getaffinity(0))
ON_LAST_CORE = f'[cores]\nuse = "{LAST_CORE}"\n'
BRIEF = '[workloads.w]\nbench = "-c 2 -n 200 ping"\n'
RECONNECTING = '[workloads.w]\nbench = "-k 0 -c 1 -n 6 {} ping"\n'
BY_URI = '[servers.s]\nuri = "redis://127.0.0.1:1"\n'  # refused before anything connects
STEPS = '[workloads.w]\nbench = "-c 1 --rps 100 --reconnect --allow-errors ping"\n'


def failure_of(plan):
    with local_host() as host:
        return measure(gather(host, plan, "."), plan.runs()[0]).record.failure or ""


def change_terminator(monkeypatch, name, edit):
    kind = TERMINATORS[name]
    monkeypatch.setitem(TERMINATORS, name, replace(kind, config=lambda tunnel: edit(kind.config(tunnel))))


def test_hitch_stays_on_its_cores_with_several_workers(plan_of, run_once):
    run = run_once(plan_of(f'setups = ["hitch-hitch"]\n{ON_LAST_CORE}terminator_workers = 3\n{BRIEF}')).record
    roles = ("server", "server_terminator", "client_terminator", "generator")
    assert run.windows[0].cores == {role: [LAST_CORE] for role in roles}
    assert run.tls_group == "x25519"
    assert {role: name.split()[0] for role, name in run.tls_libraries.items()} == dict.fromkeys(roles[1:3], "OpenSSL")


def test_a_thread_that_leaves_its_cores_fails_the_run(plan_of):
    first = min(os.sched_getaffinity(0))
    plan = plan_of(f"[servers.s.config]\nbio_cpulist = {first}\n{ON_LAST_CORE}{BRIEF}")
    assert f"was given core {LAST_CORE}, but a part of it moved to core {first}" in failure_of(plan)


def test_a_terminator_that_carried_nothing_fails_the_run(plan_of, monkeypatch):
    flags = ClientEnd.flags

    def past_the_terminator(end, *arguments, **keywords):
        return flags(ClientEnd(end.provisioned, end.folder, end._security), *arguments, **keywords)

    monkeypatch.setattr(ClientEnd, "flags", past_the_terminator)
    failure = failure_of(plan_of('setups = ["stunnel-native"]\n[workloads.w]\nbench = "-c 8 -n 3000 ping"'))
    assert "stunnel (the client terminator) did not carry the load" in failure


@pytest.mark.parametrize("setup", ["native+1.2+mutual", "haproxy-nginx", "nginx-haproxy+1.2"])
def test_both_ends_are_held_to_the_group_that_is_asked_for(plan_of, run_once, setup):
    assert run_once(plan_of(f'setups = ["{setup}"]\n[tls]\ngroup = "P-521"\n{BRIEF}')).record.tls_group == "secp521r1"


def test_a_terminator_that_picks_another_cipher_fails_the_run(plan_of, monkeypatch):
    change_terminator(monkeypatch, "stunnel", lambda text: text.replace("128_GCM_SHA256", "256_GCM_SHA384"))
    failure = failure_of(plan_of(f'setups = ["stunnel"]\n{BRIEF}'))
    assert "ended with TLSv1.3, TLS_AES_256_GCM_SHA384, x25519, where [tls] asks for" in failure


@pytest.mark.parametrize(
    ("client", "flag", "resumes", "warns"),
    [
        ("stunnel", "", False, False),
        ("haproxy", "", False, False),
        ("nginx", "", False, False),
        ("nginx", "--tls-resume", True, False),
        ("hitch", "", True, True),
    ],
)
def test_a_client_terminator_resumes_only_if_asked_or_is_reported(
    plan_of, run_once, monkeypatch, client, flag, resumes, warns
):
    change_terminator(monkeypatch, "stunnel", lambda text: text.replace("debug = warning", "debug = info"))
    outcome = run_once(plan_of(f'setups = ["{client}-stunnel+1.2"]\n{RECONNECTING.format(flag)}'))
    assert ("previous session reused" in outcome.files["server_terminator.log"]) == resumes
    assert ("session_resumption" in [warning.name for warning in outcome.record.windows[0].warnings]) == warns


def test_a_snapshot_that_failed_fails_the_run(plan_of):
    # The server's folder is gone, so its child cannot write.
    start = 'cd "$3" && rmdir "$3" && exec "$0" --bind "$1" --port "$2"'
    command = f"""['sh', '-c', '{start}', '{{program}}', '{{host}}', '{{port}}', '{{dir}}']"""
    step = 'steps = [{ command = "BGSAVE", until = "rdb_bgsave_in_progress=0" }]'
    failure = failure_of(plan_of(f"[servers.s]\ncommand = {command}\n{STEPS}{step}"))
    assert "BGSAVE failed (rdb_last_bgsave_status:err)" in failure


def test_a_restart_that_lost_its_keys_says_so_and_has_no_rate(in_process, respmeter):
    text = f'repeats = 1\n{STEPS}init_commands = ["DEBUG POPULATE 3000"]\nsteps = [{{ action = "restart" }}]'
    out = " ".join(in_process("run", respmeter.scenario(text), "--out", "result").out.split())
    assert read_study(respmeter.folder / "result").runs[0].windows[0].steps[0].keys == (3000, 0)
    assert "3,000 keys before, 0 after" in out
    assert "of memory a second" not in out


@pytest.mark.parametrize(
    ("servers", "arguments", "cause"),
    [
        ("[servers.s]\ncluster = 3\n", "gate --candidate-setup stunnel-stunnel", "not through a terminator"),
        ("", "gate --candidate-setup hitch-native+mutual", "presents no certificate"),
        (BY_URI, "gate --baseline ./old --candidate ./new", "--baseline: a server given by URI"),
        (BY_URI, "run --server ./old --server ./new", "--server: a server given by URI"),
        ('[servers.s]\ncommand = "other {host} {port}"\n', "run --server ./new", "would not start that program"),
    ],
)
def test_a_setup_or_program_that_would_not_be_used_is_refused(in_process, respmeter, servers, arguments, cause):
    command, *flags = arguments.split()
    refused = in_process(command, respmeter.scenario(servers + BRIEF), *flags, status=2)
    assert cause in " ".join(refused.err.split())
