"""A cluster of Valkey 9, which can have several databases."""

import json
import shlex
import subprocess
from contextlib import ExitStack

import pytest

import other_servers
from paths import ROOT
from processes import wait_for
from respmeter.memtier import translate
from respmeter.rig.host.probes import LOOPBACK, free_port

GENERATOR = ROOT / "build" / "respmeter-bench"


def cluster(node, *words):
    return node.execute_command("CLUSTER", *words)


@pytest.fixture(scope="module")
def shared_nodes():
    buses = free_port(), free_port()
    flags = "--cluster-enabled", "yes", "--cluster-databases", "4", "--cluster-port"
    with ExitStack() as stack:
        nodes = [stack.enter_context(other_servers.running(other_servers.VALKEY, *flags, str(bus))) for bus in buses]
        for epoch, (node, slots) in enumerate(zip(nodes, [(0, 8191), (8192, 16383)], strict=True), 1):
            cluster(node, "SET-CONFIG-EPOCH", epoch)
            cluster(node, "ADDSLOTSRANGE", *slots)
        cluster(nodes[0], "MEET", LOOPBACK, nodes[1].port, buses[1])
        wait_for(lambda: all(b"cluster_state:ok" in cluster(node, "INFO") for node in nodes))
        yield nodes


@pytest.fixture
def nodes(shared_nodes):
    for node in shared_nodes:
        node.flushall()
        node.config_resetstat()
    return shared_nodes


def run(node, *arguments):
    command = [GENERATOR, "--json", "-", "-p", str(node.port), *arguments]
    done = subprocess.run(command, capture_output=True, timeout=20)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def keys_by_database(node):
    return {name: facts["keys"] for name, facts in node.info("keyspace").items()}


def test_memtiers_transaction_is_whole_on_its_keys_node_and_in_the_chosen_database(nodes):
    commands = "--command MULTI --command 'SET __key__ v' --command-key-pattern S --command EXEC"
    run(nodes[0], *translate(shlex.split(f"--cluster-mode --select-db 3 -t 1 -c 1 -n 90 {commands}")).arguments)
    calls = [[node.info("commandstats")[f"cmdstat_{name}"]["calls"] for name in ("multi", "exec")] for node in nodes]
    keys = [keys_by_database(node)["db3"] for node in nodes]
    assert (calls, sum(keys)) == ([[count, count] for count in keys], 30)


def test_a_replay_keeps_each_commands_database_across_a_redirect(nodes, tmp_path):
    source, target = nodes
    slot = cluster(source, "KEYSLOT", "b")
    cluster(target, "SETSLOT", slot, "IMPORTING", cluster(source, "MYID"))
    cluster(source, "SETSLOT", slot, "MIGRATING", cluster(target, "MYID"))
    (tmp_path / "capture").write_text('1 [1 c] "SET" "a" "1"\n2 [2 c] "SET" "b" "2"\n3 [0 c] "SET" "c" "3"\n')
    summary = run(source, "--cluster", "-c", "1", "--replay", tmp_path / "capture")
    assert (summary["ops"], summary["redirects"]) == (3, 1)
    assert [keys_by_database(node) for node in nodes] == [{"db0": 1}, {"db1": 1, "db2": 1}]
    for node in nodes:
        cluster(node, "SETSLOT", slot, "STABLE")
