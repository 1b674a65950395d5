"""What is refused on a server that the rig did not start, and which files one that it starts may write."""

import pytest
import redis

import other_servers
from respmeter.errors import UsageError
from respmeter.rig.daemons.certificates import CA
from respmeter.rig.deploy.deployment import deploy
from respmeter.rig.host.local import local_host
from respmeter.rig.preflight import administration, confinement
from respmeter.rig.preflight.permissions import Permissions
from respmeter.rig.preflight.resources import gather

WRITES = "bench = '-t set -n 10'"


@pytest.fixture(scope="module")
def shared_server():
    with other_servers.running("redis", "--rename-command", "FLUSHDB", "TIDY", "--databases", "20") as client:
        yield client


@pytest.fixture
def server(shared_server):
    shared_server.flushall()
    return shared_server


@pytest.fixture
def guard(plan_of, tmp_path):
    """Returns the refusal, or an empty text."""

    def ask(workload, *uris, cacert=None, **allowed):
        try:
            with local_host() as host:
                plan = plan_of(f"[workloads.w]\n{workload}", uris=uris, cacert=cacert)
                gather(host, plan, str(tmp_path), Permissions(**allowed))
        except UsageError as error:
            return str(error)
        return ""

    return ask


@pytest.mark.parametrize(
    ("workload", "named"),
    [
        ("bench = 'FLUSH__empty__ALL'", "FLUSHALL"),
        ("bench = '--key-prefix FLUSH __prefix__ALL'", "FLUSHALL"),
        ("bench = '-d 4 __data__'", "whose name"),
        ("bench = 'slowlog reset'", "SLOWLOG"),
        ("bench = 'tidy'", "TIDY"),
        ("bench = 'pfselftest'", "PFSELFTEST"),
        ("bench = 'ping'\nlua = 'return 1'", "SCRIPT LOAD"),
        ("bench = '--script capture ping'", "SCRIPT LOAD"),
        ("bench = '--replay capture'", "FLUSHALL"),
        ("bench = 'ping'\nbeside = ['config resetstat']", "CONFIG"),
        ("bench = 'ping'\nprefill = '-n 1 flushall'", "FLUSHALL"),
        ("bench = 'ping'\ninit_lua = 'redis.call(\"flushall\")'", "FLUSHALL"),
        ("bench = 'ping'\nsteps = [{ command = ['FLUSHALL ASYNC'] }]", "FLUSHALL"),
        ("bench = 'ping'\nevents = [{ at = '1s', command = 'memory purge' }]", "MEMORY PURGE"),
    ],
)
def test_administration_is_seen_wherever_it_is_written(guard, server, tmp_path, workload, named):
    (tmp_path / "capture").write_text('1.0 [0 c] "eval" "return redis.call(\'flushall\')" "0"\n')
    refusal = guard(workload, server.uri, writes=True)
    assert named in refusal
    assert "--allow-admin" in refusal


@pytest.mark.parametrize(
    ("script", "harmless"),
    [
        ("for i = 1, 9 do if i < 5 then redis.call('SET', 'k' .. i, 1) end end", True),
        ('return server.pcall("get", KEYS[1]) or redis.status_reply("none")', True),
        ("redis.call('flush' .. 'all')", False),
        ("redis.call(ARGV[1])", False),
        ("local r = redis; r.call('flushall')", False),
        ("_G['red' .. 'is'].call('flushall')", False),
        ("redis.call('memory', ARGV[1])", False),
    ],
)
def test_a_script_passes_only_if_it_names_its_commands(script, harmless):
    commands = administration.with_script_calls(administration.spelled(["EVAL", script, "0"]))
    assert any(map(administration.objection, commands)) != harmless


def test_a_key_in_any_database_counts_even_without_info(guard, server):
    server.execute_command("ACL", "SETUSER", "blind", "on", ">word", "~*", "+@all", "-info")
    server.execute_command("ACL", "SETUSER", "unsure", "on", ">word", "~*", "+@all", "-scan")
    blind, unsure = (server.uri.replace("//", f"//{user}:word@") for user in ("blind", "unsure"))
    assert guard(WRITES, server.uri) == guard(WRITES, blind) == ""
    assert "refused SCAN" in guard(WRITES, unsure)
    server.pipeline(transaction=False).select(19).set("theirs", 1).select(0).execute()
    assert "--allow-writes" in guard(WRITES, server.uri)
    assert "--allow-writes" in guard(WRITES, blind)


def test_kvrocks_is_not_believed_when_it_says_that_it_has_no_keys(guard, kvrocks, plan_of, run_once):
    run_once(plan_of("[workloads.w]\nbench = '-t get -r 50 -n 10 -c 1'\nkey_count = 50", uris=[kvrocks.uri]))
    assert kvrocks.dbsize() == 0
    assert "--allow-writes" in guard(WRITES, kvrocks.uri)


def test_every_primary_behind_every_uri_is_asked(guard, server, plan_of):
    plan = plan_of(f"servers.c.cluster = 2\n[workloads.w]\n{WRITES}", setups=["native"])
    with local_host() as host, deploy(gather(host, plan, "."), plan.runs()[0]) as deployment:
        deployment.start()
        uris, cacert = (server.uri, f"rediss://127.0.0.1:{deployment.entry.port}"), f"{deployment.folder}/{CA}"
        assert guard(WRITES, *uris, cacert=cacert) == ""
        with redis.Redis("127.0.0.1", deployment.backend.primaries[1].port, protocol=2) as other:
            other.set("foo", 1)  # in slot 12182
        assert "--allow-writes" in guard(WRITES, *uris, cacert=cacert)


def test_each_side_of_a_gate_is_asked_at_its_own_uri_alone(server, plan_of):
    plan = plan_of(f"[workloads.w]\n{WRITES}", uris=[server.uri])
    server.set("theirs", 1)
    with local_host() as host, pytest.raises(UsageError, match=f"{server.port} is not known to be empty"):
        gather(host, plan.model_copy(update={"setups": ["native-native", "plain-plain"]}), ".")


@pytest.mark.parametrize("value", ["{}/outside", "../outside", "a/../../outside"])
def test_a_directive_writes_nothing_outside_the_private_folder(respmeter, in_process, value):
    config = f'{{ cluster-enabled = true, cluster-config-file = "{value.format(respmeter.folder)}" }}'
    scenario = respmeter.scenario(f"servers.s = {{ program = 'auto', config = {config} }}\n[workloads.w]\n{WRITES}")
    assert "outside the server's private folder" in in_process("run", scenario, "--dry-run", status=2).err
    assert not list(respmeter.folder.rglob("outside"))


def test_a_module_or_a_password_may_look_like_any_path():
    allowed = {"loadmodule": "/lib/module.so", "requirepass": "/../", "dbfilename": "a..rdb"}
    with pytest.raises(UsageError, match=r"config\.log-dir: /var"):
        confinement.check("config", allowed | {"log-dir": "stdout,/var"})
