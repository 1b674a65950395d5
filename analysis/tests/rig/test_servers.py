"""Other servers, topologies and terminators, and servers that are already running."""

import json

import pytest
import redis

from respmeter.errors import UsageError
from respmeter.results.reader import read_study
from respmeter.rig.daemons.certificates import CA
from respmeter.rig.deploy.deployment import deploy
from respmeter.rig.host.local import local_host
from respmeter.rig.preflight.resources import gather
from respmeter.scenario import files
from respmeter.scenario.plan import Overrides, make_plan

COUNTED = '[workloads.w]\nbench = "-t set,get -n 1003 -P 4 -c 6 -r 500"\nprefill = true\n'
KVROCKS = '[servers.k]\nprogram = "kvrocks"\ncommand = "{program} --bind {host} --port {port} --dir {dir}"\n'


def assert_counts_agree(outcome):
    assert [window.server_counts[f"calls:{window.test}"] for window in outcome.record.windows] == [1003, 1003]
    assert [window.warnings for window in outcome.record.windows] == [[], []]
    assert outcome.summaries[1].hits == 1003


@pytest.mark.parametrize(
    ("setup", "version"),
    [
        ("native-haproxy", "1.3"),
        ("native-nginx+1.2+rsa", "1.2"),
        ("haproxy-nginx+mutual", "1.3"),
        ("nginx-haproxy+mutual+1.2", "1.2"),
    ],
)
def test_haproxy_and_nginx_work_at_both_ends(plan_of, run_once, setup, version):
    outcome = run_once(plan_of(COUNTED, setups=[setup], terminator_workers=2))
    assert_counts_agree(outcome)
    assert outcome.record.tls_version == f"TLSv{version}"
    assert outcome.record.windows[0].usage["server_terminator"].cpu_seconds > 0.0005


@pytest.mark.parametrize("program", ["redis@7.4", "valkey@9"])
def test_a_version_is_fetched_and_runs_with_tls(plan_of, run_once, program):
    outcome = run_once(plan_of(COUNTED, setups=["native"], programs=[program]))
    assert_counts_agree(outcome)
    assert f"version={program.partition('@')[2]}." in outcome.files["server.log"]


def test_kvrocks_runs_from_a_template_and_what_it_lacks_is_missing(plan_of, run_once):
    assert_counts_agree(run_once(plan_of(KVROCKS + COUNTED, setups=["hitch"])))
    steps = 'steps = [{ action = "replica" }, { command = "DEBUG POPULATE 10" }]\nprobes = ["info:no_such_field"]'
    (window,) = run_once(plan_of(f'{KVROCKS}[workloads.w]\nbench = "--rps 100 -c 1 ping"\n{steps}')).record.windows
    assert [(step.seconds, bool(step.missing)) for step in window.steps] == [(None, True)] * 2
    assert window.info == {"no_such_field": None}


@pytest.mark.parametrize("setup", ["plain", "native"])
def test_a_cluster_is_made_and_its_nodes_counts_add_up(plan_of, run_once, setup):
    outcome = run_once(plan_of("servers.c.cluster = 3\n" + COUNTED, setups=[setup]))
    assert_counts_agree(outcome)
    assert len(json.loads(outcome.files["generator.jsonl"].splitlines()[-1])["nodes"]) == 3


def test_replicas_follow_the_primary_and_have_their_own_cpu(plan_of, run_once):
    workload = "[workloads.w]\nbench = \"-n 400 -c 2 -r 100 --command 'SET __key__ v ; WAIT 2 0'\""
    outcome = run_once(plan_of('servers.r = { replicas = 2, config = { requirepass = "hush-hush" } }\n' + workload))
    assert (outcome.summaries[0].jobs, outcome.summaries[0].unanswered) == (200, 0)
    assert outcome.record.windows[0].usage["replica"].cpu_seconds > 0
    assert "hush-hush" not in "".join(outcome.files.values())


@pytest.fixture
def running(plan_of):
    """A server with a plain and a TLS port, which the rig under test did not start."""
    plan = plan_of('servers.r.config.requirepass = "p@ss word"\n' + COUNTED, setups=["native"])
    with local_host() as host, deploy(gather(host, plan, "."), plan.runs()[0]) as deployment:
        deployment.start()
        port = deployment.backend.primaries[0].port
        uris = [
            f"redis://:p%40ss%20word@127.0.0.1:{port}",
            f"rediss://default:p%40ss%20word@localhost:{deployment.entry.port}",
        ]
        client = redis.Redis("127.0.0.1", port, password="p@ss word", protocol=2, driver_info=None)
        yield ["--uri", uris[0], "--uri", uris[1], "--cacert", f"{deployment.folder}/{CA}", "--repeats", 2], client


def test_two_uris_compare_as_setups_with_cpu_from_info(running, respmeter):
    respmeter("run", respmeter.scenario(COUNTED), *running[0], "--out", "result")
    study = read_study(respmeter.folder / "result")
    assert {(run.setup, run.tls_version) for run in study.runs} == {("plain-plain", None), ("native-native", "TLSv1.3")}
    assert all(test.cpu_us_per("ops") > 0 and not test.window.warnings for test in study.measurements)
    assert (study.folder / "report.md").read_text().count("The idle round trip of") == 2
    stored = b"".join(path.read_bytes() for path in study.folder.rglob("*") if path.suffix in (".json", ".md", ".toml"))
    assert b"ss%20word" not in stored
    assert b"ss word" not in stored


def test_without_info_cpu_is_missing_not_zero(running, respmeter):
    flags, client = running
    client.execute_command("ACL", "SETUSER", "default", "-info")
    respmeter("run", respmeter.scenario(COUNTED), *flags, "--out", "result")
    assert "does not tell its CPU time" in " ".join((respmeter.folder / "result/report.md").read_text().split())
    header, *rows = (line.split(",") for line in respmeter("export", "result").out.splitlines())
    assert {row[header.index("cpu_us_per_op")] for row in rows} == {""}


def test_someone_elses_data_is_written_to_or_flushed_only_when_allowed(running, respmeter):
    flags, client = running
    client.set("theirs", 1)

    def check(workload, *more, status):
        return respmeter(
            "run", respmeter.scenario(f"[workloads.w]\n{workload}"), *flags, "--dry-run", *more, status=status
        ).err

    assert "--allow-writes" in check("bench = '-t set'", status=2)
    assert "--allow-writes" in check("bench = '-t get -r 10'", status=2)  # the prefill writes
    assert "--allow-admin" in check("bench = 'flushall'", "--allow-writes", status=2)
    assert "needs a server that respmeter starts" in check("bench = 'ping'\nsteps = [{action = 'restart'}]", status=2)
    check("bench = '-t get -r 10'\nprefill = false", status=0)
    check("bench = 'flushall'", "--allow-writes", "--allow-admin", status=0)
    assert client.keys() == [b"theirs"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('servers.s.command = "kvrocks --port {port}"', r"must use \{host\}"),
        (KVROCKS.replace("{dir}", "{folder}"), r"command has \{folder\}"),
        ('setups = ["native"]\n' + KVROCKS, "needs tls_command"),
        ('setups = ["hitch"]\nservers.s.cluster = 3', "not through a terminator"),
        ('servers.s.uri = "http://:secret@host"', "uri: expected redis://USER"),
        ('servers.s = { uri = "redis://127.0.0.1:1", config = { save = "" } }', "used as it is"),
        ('setups = ["plain+rsa"]', "only a TLS setup takes options"),
    ],
)
def test_a_server_that_cannot_be_run_so_is_refused(plan_of, text, expected):
    with pytest.raises(UsageError, match=expected) as refusal:
        plan_of(f"{text}\n{COUNTED}")
    assert "secret" not in str(refusal.value)


def test_keydb_is_found_by_name(respmeter, monkeypatch):
    respmeter.stand_in("keydb-server", "echo KeyDB server v=6.3.4")
    monkeypatch.setenv("PATH", respmeter.environment["PATH"])
    with local_host() as host:
        resources = gather(host, make_plan(files.load("scripts"), Overrides(programs=["keydb"])), ".")
    assert (resources.servers["redis"].version, resources.servers["redis"].major) == ("KeyDB server v=6.3.4", 6)
