"""Suites of our own writing, in the format of redis/redis-benchmarks-specification."""

import pytest
import yaml

from respmeter.errors import UsageError
from respmeter.results.reader import read_study
from respmeter.rig.deploy.deployment import deploy
from respmeter.rig.host.local import local_host
from respmeter.rig.measure.active_run import open_run
from respmeter.rig.measure.single_run import measure
from respmeter.rig.preflight import server_selection
from respmeter.rig.preflight.permissions import Permissions
from respmeter.rig.preflight.resources import gather
from respmeter.rig.preflight.workloads import paced
from respmeter.scenario import files
from respmeter.scenario.gate import GateFlags, Side, make_gate_plan
from respmeter.scenario.plan import Overrides, make_plan

SUITE = r"""
version: 0.4
name: memtier_benchmark-shelves
description: Reads shelves.
dbconfig:
  configuration-parameters:
    save: '""'
    lazyfree-lazy-expire: yes
    hash-max-listpack-entries: 7
    port: 6379
  check:
    keyspacelen: 104
  preload_tool:
    run_image: some/image
    tool: memtier_benchmark
    arguments: '"--data-size" "5" --ratio 1:0 --key-pattern P:P -n allkeys --key-minimum 1 --key-maximum 100 -c 2 -t 1'
  init_commands:
  - '"RPUSH" "shelf" "two words"'
  - RPUSH shelf it's
  - [RPUSH, shelf, 'a "b"', 7]
  - DEBUG POPULATE 2
  init_lua: |
    redis.call('SET', 'length', redis.call('LLEN', 'shelf') .. redis.call('GET', 'memtier-100'))
  resources:
    requests:
      memory: 64mb
redis-topologies:
- oss-standalone
- oss-cluster-3-primaries
build-variants: [any]
clientconfig:
  tool: memtier_benchmark
  arguments: --command "LRANGE shelf 0 -1" -c 2 -t 1 --hide-histogram --test-time 120 --run-count=4
priority: 1
"""


def flag_value(words, flag):
    return words[words.index(flag) + 1] if flag in words else None


def client(arguments, tool="memtier_benchmark"):
    return {"tool": tool, "arguments": arguments}


def small(command="PING", **dbconfig):
    return {"dbconfig": dbconfig, "clientconfig": client(f"--command '{command}' -t 1 -c 2 -n 10")}


@pytest.fixture
def load(tmp_path):
    def write_and_load(suite, name="memtier_benchmark-shelves.yml"):
        text = yaml.safe_dump(suite) if isinstance(suite, dict) else suite
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return files.load(str(tmp_path / name))

    return write_and_load


@pytest.fixture
def plan(load):
    return lambda suite, **overrides: make_plan(load(suite), Overrides(**overrides))


@pytest.fixture(scope="module")
def host():
    with local_host() as machine:
        yield machine


def first_run(host, plan, permissions=None):
    return measure(gather(host, plan, ".", permissions or Permissions()), plan.runs()[0])


def test_the_server_is_configured_preloaded_and_initialized_in_that_order(plan, host):
    made = plan(SUITE)
    resources = gather(host, made, ".")
    with open_run(resources, made.runs()[0]) as run:
        run.prepare()
        server = run.deployment.backend.primaries[0]
        assert host.ask(server, "LRANGE", "shelf", "0", "-1") == ["two words", "it's", 'a "b"', "7"]
        assert host.ask(server, "GET", "length") == "4xxxxx"
        for name, value in {"save": "", "lazyfree-lazy-expire": "yes", "hash-max-listpack-entries": "7"}.items():
            assert host.ask(server, "CONFIG", "GET", name) == [name, value]


def test_the_stored_scenario_gives_the_same_plan(load):
    suite = load(SUITE)
    again = load(suite.text, "memtier_benchmark-shelves.toml")
    for overrides in (Overrides(), Overrides(quick=True, topology="oss-cluster-3-primaries")):
        assert make_plan(again, overrides) == make_plan(suite, overrides)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_suite_saved_on_windows_is_the_same(load, encoding):
    assert load(SUITE.replace("\n", "\r\n").encode(encoding)).table == load(SUITE).table


def test_an_older_suite_may_list_its_tables(plan):
    listed = [{"configuration-parameters": [{"maxmemory": 5000}]}, {"check": {"keyspacelen": 0}}]
    made = plan(small() | {"dbconfig": listed})
    assert (made.servers["server"].config, made.workloads["shelves"].key_count) == ({"maxmemory": "5000"}, 0)


def test_quick_shortens_the_measurement_and_keeps_the_preload(plan):
    full, quick = plan(SUITE), plan(SUITE, quick=True)
    assert [flag_value(made.workloads["shelves"].arguments, "--duration") for made in (full, quick)] == ["120", "2"]
    assert quick.workloads["shelves"].prefill == full.workloads["shelves"].prefill
    assert full.repeats == 4


@pytest.mark.parametrize(("requests", "shortened"), [("allkeys", "20000"), ("50", "50")])
def test_quick_keeps_a_count_a_count(plan, requests, shortened):
    arguments = plan({"clientconfig": client(f"-t 1 -c 10 -n {requests}")}, quick=True).workloads["shelves"].arguments
    assert (flag_value(arguments, "-n"), flag_value(arguments, "--duration")) == (shortened, None)


def test_a_producer_outlasts_its_consumers_under_quick_too(plan):
    clients = [client("--command 'LPUSH q x' --test-time 66"), client("--command 'BLPOP q 0' --test-time 60")]
    workload = plan({"clientconfigs": clients}, quick=True).workloads["shelves"]
    assert [flag_value(line, "--duration") for line in (workload.arguments, *workload.beside)] == ["2.2", "2"]


@pytest.mark.parametrize(
    ("flags", "pipeline"), [("-n 9", "32"), ("-d 4000", "4"), ("--pipe=3", "3"), ("--test-time 9", None)]
)
def test_a_preload_is_pipelined_unless_it_has_its_own_pace(plan, flags, pipeline):
    assert flag_value(plan(small(preload_tool=client(flags))).workloads["shelves"].prefill, "-P") == pipeline


@pytest.mark.parametrize(
    ("command", "requests"), [("SETBIT __key__ 7 1", "8"), ("RPUSH __key__ x", "90"), ("ZADD __key__ INCR 1 x", "90")]
)
def test_a_preload_that_only_repeats_itself_stops_after_one_pass(plan, host, command, requests):
    twice = f"--command '{command}' --command-key-pattern P " * 2
    preload = client(f"{twice} --key-minimum 1 --key-maximum 10 -t 1 -c 3 -n 90")
    made = plan(small(preload_tool=preload, check={"keyspacelen": 10}), programs=["redis"])
    assert flag_value(made.workloads["shelves"].prefill, "-n") == requests
    assert first_run(host, made).record.failure is None


def test_a_timed_preload_that_only_repeats_itself_becomes_one_pass(plan):
    preload = client("--ratio 1:0 --key-pattern P:P --key-maximum 99 -t 1 -c 4 --test-time 90")
    line = plan(small(preload_tool=preload)).workloads["shelves"].prefill
    assert (flag_value(line, "-n"), flag_value(line, "--duration")) == ("25", None)


def test_a_count_that_overlooks_the_last_key_is_corrected_openly(plan):
    preload = client("--command 'RPUSH __key__ x' --command-key-pattern P --key-maximum 10 -t 1 -c 1 -n 90")
    made = plan(small(preload_tool=preload, check={"keyspacelen": 10}))
    assert made.workloads["shelves"].key_count == 11
    assert "states 10 keys, but its preload names one more" in made.description


def test_a_suite_without_a_preload_starts_empty(plan, host):
    suite = {"clientconfig": client("--ratio 0:1 --key-maximum 10 -t 1 -c 1 -n 20")}
    assert first_run(host, plan(suite, quick=True)).summaries[0].misses == 20


@pytest.mark.parametrize(
    ("topology", "cluster", "replicas", "config"),
    [
        ("oss-cluster-3-primaries", 3, 0, {}),
        ("oss-standalone-01-replicas-04-io-threads", 0, 1, {"io-threads": "4", "io-threads-do-reads": "yes"}),
        ("oss-standalone-02-replicas-rdb", 0, 2, {"save": "10 1000"}),
        ("oss-standalone-01-replicas-aof-everysec", 0, 1, {"appendonly": "yes", "appendfsync": "everysec"}),
    ],
)
def test_the_topology_is_the_first_listed_or_the_chosen_one(plan, topology, cluster, replicas, config):
    listed = plan(small() | {"redis-topologies": [topology, "oss-standalone"]})
    chosen = plan(small() | {"redis-topologies": ["oss-standalone-08-io-threads"]}, topology=topology)
    for server in (listed.servers["server"], chosen.servers["server"]):
        assert (server.cluster, server.replicas, server.config) == (cluster, replicas, config)


@pytest.mark.parametrize("topology", ["oss-cluster-3-primaries", "oss-standalone-01-replicas"])
def test_keys_are_made_and_counted_once_in_any_topology(plan, host, topology):
    commands = [f"SET {key} 1" for key in "abcdef"]
    suite = small("GET a", init_commands=commands, check={"keyspacelen": 6})
    outcome = first_run(host, plan(suite, topology=topology))
    assert (outcome.record.failure, outcome.summaries[0].hits) == (None, 20)


def test_flags_cross_a_suite_with_servers_and_setups(plan):
    made = plan(SUITE, programs=["redis", "valkey@9.1"], setups=["plain", "native"], repeats=1)
    assert {name: server.program for name, server in made.servers.items()} == {n: n for n in ("redis", "valkey@9.1")}
    assert all(server.config["hash-max-listpack-entries"] == "7" for server in made.servers.values())
    assert len(made.runs()) == 4


def test_a_gate_gives_both_sides_the_suites_server_and_short_rounds(load):
    sides = GateFlags({"baseline": Side("redis"), "candidate": Side("valkey")})
    made, gate = make_gate_plan(load(SUITE), Overrides(topology="oss-standalone-02-io-threads"), sides, paced)
    assert [(server.program, server.config["io-threads"]) for server in made.servers.values()] == [
        ("redis", "2"),
        ("valkey", "2"),
    ]
    assert [case.workload for case in gate.cases] == ["shelves"]
    assert flag_value(made.workloads["shelves"].arguments, "--duration") == "2"


@pytest.mark.parametrize(("stated", "fails"), [(100, False), (104, False), (101, True), (0, True)])
def test_the_key_count_is_that_of_the_preload_or_of_the_whole_preparation(plan, host, stated, fails):
    suite = SUITE.replace("104", str(stated)).replace("--test-time 120", "-n 5")
    failure = first_run(host, plan(suite, programs=["redis"])).record.failure
    assert f"should hold {stated} keys, and holds 104" in failure if fails else failure is None


def test_several_clients_run_at_once_and_make_one_measurement(plan, host):
    clients = [client(f"--command '{command}' -t 1 -c 2 -n 50") for command in ("BLPOP q 0", "LPUSH q x")]
    [summary] = first_run(host, plan({"clientconfigs": clients}, setups=["native"])).summaries
    assert {name: part.ops for name, part in summary.commands.items()} == {"BLPOP": 100, "LPUSH": 100}


def test_a_reply_that_comes_long_after_the_deadline_is_awaited(plan, host):
    suite = {"clientconfig": client("--command 'BLPOP q 0.5' -t 1 -c 1 --test-time 0.1")}
    [summary] = first_run(host, plan(suite, programs=["redis"])).summaries
    assert (summary.ops, summary.latency_is_lower_bound) == (1, False)


def test_keys_that_expire_during_the_preparation_are_counted(plan, host):
    commands = ["SET brief 1 PX 1", "SET lasting 1", "DEBUG SLEEP 0.01", "GET brief"]
    suite = small(init_commands=commands, check={"keyspacelen": 2})
    assert first_run(host, plan(suite, programs=["redis"])).record.failure is None


def test_a_failed_init_command_fails_the_run(plan, host):
    failure = first_run(host, plan(small(init_commands=["SET a b", "LPUSH a c"]))).record.failure
    assert "command 2 of init_commands" in failure
    assert "WRONGTYPE" in failure


def test_a_running_server_is_prepared_only_with_permission(plan, host):
    own = plan(small(), programs=["redis"])
    with deploy(gather(host, own, "."), own.runs()[0]) as deployment:
        deployment.start()
        server = deployment.backend.primaries[0]
        host.ask(server, "SET", "precious", "1")
        uris = [f"redis://127.0.0.1:{server.port}"]
        with pytest.raises(UsageError, match="--allow-admin"):
            first_run(host, plan(small(init_commands="flushall"), uris=uris), Permissions(writes=True))
        writes = plan(small(init_lua="redis.call('SET', 'precious', 2)"), uris=uris)
        with pytest.raises(UsageError, match="--allow-writes"):
            first_run(host, writes)
        assert host.ask(server, "GET", "precious") == "1"
        assert first_run(host, writes, Permissions(writes=True)).record.failure is None
        assert host.ask(server, "GET", "precious") == "2"


@pytest.mark.parametrize(
    ("suite", "chosen"),
    [
        (small("SET __key__ SOME EX 5"), "v=7.4."),
        (small("HGETEX __key__ FIELDS 1 f"), "v=8."),
        (small("XREADGROUP GROUP g c CLAIM 5 STREAMS s >"), "v=8."),
        (small(r'RESTORE k 0 "\x00\x01v\x0c\x00checksum"'), "v=7.4."),
        (small(r'RESTORE k 0 "\x00\x01v\x0d\x00checksum"'), "v=8."),
        (small() | {"redis-topologies": ["oss-standalone-02-io-threads"]}, "v=8."),
        (small(init_commands="HGETDEL h FIELDS 1 f"), "v=8."),
        (small(**{"configuration-parameters": {"stream-idmp-duration": 100}}), "v=8."),
    ],
)
def test_a_newer_server_is_chosen_only_for_what_the_first_lacks(plan, host, monkeypatch, suite, chosen):
    monkeypatch.setattr(server_selection, "CANDIDATES", ("redis@7.4", "redis@8"))
    assert chosen in gather(host, plan(suite), ".").servers["server"].version


def test_a_command_that_no_server_has_is_named(plan, host, monkeypatch):
    monkeypatch.setattr(server_selection, "CANDIDATES", ("redis", "/no/such/server"))
    with pytest.raises(UsageError, match=r"no available server .* has no command SHELVE; /no/such/server is out of"):
        gather(host, plan(small("SHELVE __key__")), ".")


def test_a_directive_that_no_server_takes_is_named(plan, host, monkeypatch):
    monkeypatch.setattr(server_selection, "CANDIDATES", ("redis@7.4", "redis@8"))
    with pytest.raises(UsageError, match=r"(Redis [\d.]+ refuses the directive shelves[;.] ){2}"):
        gather(host, plan(small(**{"configuration-parameters": {"shelves": 1}})), ".")


def test_a_suite_that_asks_for_more_memory_than_is_free_is_refused(plan, host):
    suite = small(preload_tool=client("-n 1"), resources={"requests": {"memory": "900t"}})
    with pytest.raises(UsageError, match=r"asks for 989,560\.5 GB of memory"):
        gather(host, plan(suite), ".")


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        ({"clientconfigs": [client(""), client("", "queue-bench")]}, r"clientconfigs\[1\]: .* the tool queue-bench"),
        (small(preload_tool=client("", "loader")), "preload_tool: .* the tool loader"),
        (small(dataset="https://example.invalid/big.rdb"), "needs the data set https://example.invalid/big.rdb"),
        (small() | {"redis-topologies": ["oss-standalone-with-module"]}, "topology oss-standalone-with-module"),
        ({"clientconfig": client("--no-expiry")}, "clientconfig.arguments: --no-expiry needs --data-import"),
        ({"clientconfig": client("--command 'GET")}, "clientconfig.arguments: .*check the quotes"),
        (small(init_commands=['SET a "b']), "init_commands: .*check the quotes"),
        (small(init_commands=["SELECT 1"]), "SELECT would be lost"),
        (small(check={"keyspacelen": "many"}), "dbconfig.check.keyspacelen: expected a valid integer"),
        (small(preload_tol=client("")), "dbconfig.preload_tol: unknown key; did you mean preload_tool"),
        ({"exporter": {}}, "either clientconfig or clientconfigs"),
        ("name: a\n\tdbconfig: b", "not valid YAML: line 2"),
        ("name: !!python/name:os.getcwd", "not valid YAML"),
        ("```yaml\nname: a\n```", "remove the ``` lines"),
        ("", "expected a benchmark suite"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(plan, suite, message):
    with pytest.raises(UsageError, match=f"shelves.yml: .*{message}"):
        plan(suite)


def with_subscribers(tool, arguments, command):
    sender = client(f"--command '{command}' --key-prefix news- --key-minimum 1 --key-maximum 3 -t 1 -c 1 -n 30")
    return {"clientconfigs": [client(arguments, tool), sender]}


@pytest.mark.parametrize(
    ("tool", "arguments", "command", "least", "most"),
    [
        ("pubsub-sub-bench", "-clients 6 -channel-maximum=3 -subscriber-prefix news-", "PUBLISH __key__ x", 2, 60),
        (
            "bcast-listener",
            "--listener-count 3 --tracking-prefix news- --acl-user-patterns n*;*",
            "SET __key__ x",
            3,
            90,
        ),
    ],
)
def test_a_suites_subscribers_hear_its_load(respmeter, tool, arguments, command, least, most):
    (respmeter.folder / "suite.yml").write_text(yaml.safe_dump(with_subscribers(tool, arguments, command)))
    respmeter("run", "suite.yml", "--repeats", 1, "--out", "result")
    (run,) = read_study(respmeter.folder / "result").measurements
    assert most - least <= run.count("delivered") <= most  # nothing says how long to wait for the last message


def test_a_flag_of_a_subscribing_tool_that_would_be_ignored_is_refused(plan):
    with pytest.raises(UsageError, match=r"clientconfigs\[0\].arguments: .*-min-reconnect-interval"):
        plan(with_subscribers("pubsub-sub-bench", "-min-reconnect-interval 1", "PING"))
