"""Servers that the rig starts, and that differ from Redis in their directives, flags or logs."""

import re
import shlex
import socket
import subprocess
from contextlib import ExitStack

import pytest

from other_servers import KVROCKS, VALKEY, path_of
from respmeter.errors import RunError, UsageError
from respmeter.installed import generator_path
from respmeter.rig.deploy.deployment import deploy
from respmeter.rig.host import programs
from respmeter.rig.host.local import local_host
from respmeter.rig.host.probes import LOOPBACK, CommandRefusedError
from respmeter.rig.preflight.resources import gather
from respmeter.rig.servers import config, info, template
from respmeter.scenario import files
from respmeter.scenario.gate import Side, _side_server
from respmeter.scenario.plan import Overrides, make_plan
from respmeter.scenario.secrets import Secrets
from respmeter.terminators import haproxy

COUNTED = '[workloads.w]\nbench = "-t get -n 203 -c 2 -r 50"\nprefill = true\n'
ANY = programs.Program("/bin/server", "1.0")


def assert_counts_agree(outcome):
    assert outcome.record.windows[0].server_counts["calls:GET"] == outcome.summaries[0].hits == 203


@pytest.fixture
def started(plan_of):
    """The backend of a plan's first run, until the test ends."""
    with ExitStack() as stack:

        def start(text, **overrides):
            plan, host = plan_of(text + "\n" + COUNTED, **overrides), stack.enter_context(local_host())
            deployment = stack.enter_context(deploy(gather(host, plan, "."), plan.runs()[0]))
            deployment.start()
            return deployment.backend

        yield start


@pytest.fixture
def like_keydb(respmeter):
    """No package has KeyDB. This is Redis with KeyDB's version, directives and complaint about cores."""
    script = f"""[ "$1" = --version ] && exec echo KeyDB server v=255.255.255
grep -E '^(enable-debug-command|cluster-port|cluster-databases) ' "$1" && exit 1
grep -q '^server-threads "9"' "$1" &&
  echo "WARNING: server-threads is greater than this machine's core count.  Truncating to 2 threads"
grep -v ^server-threads "$1" > "$1.redis"
exec {path_of("redis")} "$1.redis\""""
    return str(respmeter.stand_in("keydb-server", script))


def test_what_a_server_takes_is_found_out_whatever_its_version(like_keydb, plan_of, run_once):
    text = f'servers.s.config.io-threads = 9\n{COUNTED}events = [{{ command = "DEBUG SLEEP 0", at = 5 }}]'
    outcome = run_once(plan_of(text, programs=[like_keydb]))
    assert_counts_agree(outcome)
    assert re.findall(r".*-threads.*", outcome.files["server.conf"]) == ['server-threads "9"']
    assert any("ran 2 threads, not 9" in warning.message for warning in outcome.record.windows[0].warnings)


def test_a_cluster_needs_no_directive_that_redis_6_lacks(like_keydb, plan_of, run_once):
    assert_counts_agree(run_once(plan_of("servers.s.cluster = 1\n" + COUNTED, programs=[like_keydb])))


def test_a_cluster_of_valkey_has_its_databases(started):
    backend = started("servers.s.cluster = 1", programs=[VALKEY])
    assert backend.host.ask(backend.primaries[0], "SELECT", "15") == "OK"


def test_snapshots_are_found_in_keydbs_log():
    log = "7:9:M 01 Jan 1970 00:00:01.000 * Background saving started\n"
    log += "7:9:M 01 Jan 1970 00:00:01.250 * Background saving terminated with success\n"
    assert [(span.name, span.start, span.seconds) for span in info.forks(log, 0, 5)] == [("snapshot", 1, 0.25)]


@pytest.mark.parametrize(
    ("server", "setup"),
    [
        ("""config = { io-threads = 2, save = "", appendonly = false, requirepass = 'a"b\\ é#' }""", "native+mutual"),
        ("cluster = 2", "plain"),
        ("replicas = 1", "plain"),
    ],
)
def test_kvrocks_runs_by_its_name_alone(plan_of, run_once, server, setup):
    outcome = run_once(plan_of(f"[servers.s]\n{server}\n{COUNTED}", programs=[KVROCKS], setups=[setup]))
    assert_counts_agree(outcome)
    assert f'workers "{2 if "io-threads" in server else 1}"' in outcome.files["server.conf"]


@pytest.mark.parametrize("how", ["", 'command = "{program} --bind {host} --port {port} --dir {dir}"'])
def test_a_directive_that_kvrocks_would_ignore_fails_the_run(started, how):
    with pytest.raises(RunError, match="Kvrocks has no directive appendfsync;"):
        started(f'[servers.s]\n{how}\nconfig = {{ appendonly = false, appendfsync = "always" }}', programs=[KVROCKS])


@pytest.mark.parametrize("program", ["redis", KVROCKS])
def test_a_directive_given_twice_takes_effect_twice(started, program):
    backend = started('servers.s.config.rename-command = [["KEYS", ""], ["FLUSHDB", ""]]', programs=[program])
    for command in (["KEYS", "*"], ["FLUSHDB"]):
        with pytest.raises(CommandRefusedError, match="unknown command"):
            backend.host.ask(backend.primaries[0], *command)


@pytest.mark.parametrize("value", ["[[900, 1], [300, 10]]", '["900 1", "300 10"]', '["900 1", [300, 10]]'])
def test_each_way_to_repeat_a_directive_gives_two_lines(plan_of, value):
    given = plan_of(f"servers.s.config.save = {value}\n{COUNTED}").servers["s"].config
    assert re.findall("save.*", config.recipe(ANY, given, ".", 1, None).config) == ['save "900" "1"', 'save "300" "10"']


def test_passwords_in_a_repeated_directive_are_hidden(plan_of):
    plan = plan_of(f'servers.s.config.user = ["ann on >hush-1", "bob on >hush-2"]\n{COUNTED}')
    assert "hush" not in Secrets(plan).hide_in_plan(plan).model_dump_json()


@pytest.mark.parametrize(
    ("form", "expected"),
    [("", "--cache_mode no --x a b --x c"), ('config_flag = "--{name}={value}"', "--cache_mode=no '--x=a b' --x=c")],
)
def test_a_template_chooses_the_form_of_its_flags(plan_of, form, expected):
    text = f'[servers.s]\ncommand = "s {{host}} {{port}}"\n{form}\n'
    text += 'config = { cache_mode = false, x = [["a", "b"], ["c"]] }\n'
    server = plan_of(text + COUNTED).servers["s"]
    assert template.recipe(ANY, server, server.config, ".", "h", 1, None, ".").argv("")[3:] == shlex.split(expected)


def test_a_form_of_flag_that_drops_the_value_is_refused(plan_of):
    with pytest.raises(UsageError, match=r"must use \{name\} and \{value\}"):
        plan_of(f'[servers.s]\ncommand = "s {{host}} {{port}}"\nconfig_flag = "--{{name}}"\n{COUNTED}')


def test_a_server_that_changes_folder_finds_its_certificates(plan_of, run_once):
    text = """[servers.s]
command = "{program} --bind {host} --port {port} --dir {dir}"
tls_command = "--tls-port {tls_port} --tls-cert-file {cert} --tls-key-file {key} --tls-ca-cert-file {ca}"
"""
    assert_counts_agree(run_once(plan_of(text + COUNTED, setups=["native+mutual"])))


def test_an_old_nginx_is_named_as_the_cause(respmeter, monkeypatch):
    respmeter.stand_in("nginx", "echo 'nginx version: nginx/1.18.0 (Ubuntu)' --with-stream >&2")
    monkeypatch.setenv("PATH", respmeter.environment["PATH"])
    with pytest.raises(UsageError, match=r"nginx 1\.18\.0 is too old.*1\.19\.5"):
        programs.locate("nginx")


def test_haproxy_does_not_size_itself_by_a_huge_limit_on_files(monkeypatch, plan_of, run_once):
    outcome = run_once(plan_of(COUNTED, setups=["native-haproxy"]))
    assert int(re.search(r"maxconn (\d+)", outcome.files["server_terminator.conf"])[1]) < haproxy.MOST_FILES / 2
    monkeypatch.setattr(haproxy.resource, "getrlimit", lambda _which: (1024, 1 << 30))
    assert int(programs.locate("haproxy").installation) == haproxy.MOST_FILES


@pytest.mark.parametrize("name", ["kvrocks", "valkey"])
def test_a_servers_own_capture_replays_to_the_same_data(request, tmp_path, name):
    server = request.getfixturevalue(name)
    with socket.create_connection((LOOPBACK, server.port), 30) as monitor, monitor.makefile("rb") as lines:
        monitor.sendall(b"MONITOR\r\n")
        captured = [lines.readline()]
        server.eval("return redis.call('incr', KEYS[1])", 1, "count")
        server.pipeline().incr("count").set("a b", b'\0\xff"\\\n').execute()
        while b'"EXEC"' not in captured[-1]:
            captured.append(lines.readline())
    (tmp_path / "capture").write_bytes(b"".join(captured))
    server.flushall()
    subprocess.run([generator_path(), "-p", str(server.port), "-c", "1", "--replay", tmp_path / "capture"], check=True)
    assert server.mget("count", "a b") == [b"2", b'\0\xff"\\\n']


def test_a_gates_side_may_repeat_a_directive():
    side = Side("redis", config=["rename-command=KEYS ''", "rename-command=FLUSHDB f", "hz=5", "hz=7"])
    given = _side_server(make_plan(files.load("gate"), Overrides()), "baseline", side, None).config
    assert (given["rename-command"], given["hz"]) == ((("KEYS", ""), ("FLUSHDB", "f")), "7")


def test_kvrocks_times_a_snapshot_but_no_restart_without_the_data(plan_of, run_once):
    text = """[workloads.w]
bench = "--rps 100 -c 1 ping"
steps = [
  { command = "BGSAVE", until = "rdb_bgsave_in_progress=0" }, { command = "DEBUG POPULATE 9" }, { action = "restart" }
]"""
    save, _, restart = run_once(plan_of(text, programs=[KVROCKS])).record.windows[0].steps
    assert save.seconds > 0
    assert (restart.seconds, "made no data" in restart.missing) == (None, True)


def test_a_replica_of_kvrocks_has_all_the_data_once_it_has_joined(started):
    backend = started("servers.s.replicas = 1", programs=[KVROCKS])
    backend.host.ask(backend.primaries[0], "EVAL", "for i = 1, 20000 do redis.call('SET', 'k', i) end", "0")
    backend.add_replica(60)
    assert backend.host.ask(backend._nodes[-1].endpoint, "GET", "k") == "20000"
