"""A real cluster: routing, redirects, replicas and failover."""

import contextlib
import itertools
import signal
import subprocess
import threading
import time

import pytest

from bench_driving import PATIENCE, threaded, wait_until
from bench_servers import Cluster, Migration, Server, free_port


@pytest.fixture(scope="module")
def start_cluster(certificates):
    with contextlib.ExitStack() as stack:
        yield lambda: Cluster(lambda **config: stack.enter_context(contextlib.closing(Server(certificates, **config))))


@pytest.fixture(scope="module")
def shared_cluster(start_cluster):
    return start_cluster()


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.reset()
    return shared_cluster


def redirects(cluster, kind):
    return cluster.total(lambda node: node.errors(kind))


def key_counts(cluster):
    return [node.client.dbsize() for node in cluster.primaries]


@threaded
@pytest.mark.parametrize(("over", "port"), [("flags", "port"), ("tls_flags", "tls_port")])
def test_keys_with_no_tag_go_straight_to_their_nodes_and_are_reported_per_node(bench, cluster, over, port):
    summary = bench.run(getattr(cluster, over), "--threads 2 -c 4 -P 4 -n 1000 -r 1000 --sequential -t set").summary
    assert (summary["redirects"], redirects(cluster, "MOVED"), sum(key_counts(cluster))) == (0, 0, 1000)
    assert {name: node["ops"] for name, node in summary["nodes"].items()} == {
        f"127.0.0.1:{getattr(node, port)}": node.calls("set") for node in cluster.primaries
    }


def test_a_users_own_tag_keeps_its_keys_on_one_node(bench, cluster):
    summary = bench.run(cluster, "-c 2 -n 100 -r 100 --sequential SET {account}:__rand_int__ v").summary
    assert (sorted(key_counts(cluster)), summary["redirects"]) == ([0, 0, 100], 0)


@pytest.mark.parametrize(
    ("flags", "keys"),
    [("-r 50 -t mget", 150), ("-t get", 3), ("-r 50 get k{tag}__key__", 50), ("-r 50 -t get,mget", 200)],
)
def test_fill_sets_a_key_under_every_tag_that_it_can_have(bench, cluster, flags, keys):
    assert bench.run(cluster, f"--fill {flags}").summary["ops"] == sum(key_counts(cluster)) == keys
    assert {summary["misses"] for summary in bench.run(cluster, f"-c 3 -n 300 {flags}").records("summary")} == {0}


def test_the_tag_placeholder_spreads_keys_over_the_nodes_and_finds_them_again(bench, cluster):
    bench.run(cluster, "-c 2 -n 90 -r 90 --sequential SET k:{tag}:__rand_int__ v")
    summary = bench.run(cluster, "-c 5 -n 200 -r 90 GET k:{tag}:__rand_int__").summary
    assert (key_counts(cluster), summary["hits"], summary["redirects"]) == ([30, 30, 30], 200, 0)


@pytest.mark.parametrize("keys", ["", "-r 100"])
def test_every_built_in_test_runs_on_a_cluster(bench, cluster, keys):
    summaries = bench.run(cluster, f"-c 3 -n 60 {keys}").records("summary")
    assert {(summary["ops"], summary["redirects"]) for summary in summaries} == {(60, 0)}


def test_scripts_cache_aside_and_churn_work_on_every_node(bench, cluster, tmp_path):
    (tmp_path / "get.lua").write_text("return redis.call('STRLEN', KEYS[1])")
    flags = "-k 0 -c 2 -n 60 -r 60 --sequential"
    assert bench.run(cluster, f"{flags} --cache-aside GET __key__").summary["misses"] == sum(key_counts(cluster)) == 60
    assert bench.run(cluster, f"{flags} --script {tmp_path}/get.lua EVALSHA __sha__ 1 __key__").summary["ops"] == 60


@threaded
def test_a_live_reshard_loses_and_repeats_no_request(bench, cluster):
    move = Migration(cluster)
    flags = f"--threads 2 -c 4 -P 4 -r 50 --duration 50 --drain 30 --slice 20ms INCR {move.tag}__rand_int__"
    run = bench.start(cluster, flags)
    run.wait_for_load()
    move.begin()
    move.move_keys()
    wait_until(lambda: move.source.errors("ASK"), "an ASK")
    move.end()
    wait_until(lambda: move.source.errors("MOVED"), "a MOVED")
    run.process.send_signal(signal.SIGINT)
    summary = run.finish(130).summary
    counters = move.target.client.mget(move.target.client.keys())
    assert (summary["ops"], summary["errors"]) == (sum(map(int, counters)), 0)
    assert summary["redirects"] == redirects(cluster, "ASK") + redirects(cluster, "MOVED")


@pytest.mark.parametrize("endpoint", ["ip", "hostname", "unknown-endpoint"])
@pytest.mark.parametrize(("kind", "expected"), [("ASK", 20), ("MOVED", 1)])
def test_ask_is_followed_each_time_and_moved_once(bench, cluster, endpoint, kind, expected):
    move = Migration(cluster)
    move.source.client.config_set("cluster-preferred-endpoint-type", endpoint)
    run = bench.start(cluster, f"--driven -c 1 -n 20 INCR {move.tag}")
    run.wait_for("ready")
    move.begin()
    if kind == "MOVED":
        move.end()
    run.go()
    if kind == "ASK":
        move.end()
    summary = run.finish().summary
    assert (summary["ops"], summary["errors"], move.target.client.get(move.tag)) == (20, 0, b"20")
    assert summary["redirects"] == summary["nodes"][move.source.address]["redirects"] == expected
    assert redirects(cluster, kind) == expected
    assert summary["asks"] == redirects(cluster, "ASK")
    assert summary["nodes"][f"{'localhost' if endpoint == 'hostname' else '127.0.0.1'}:{move.target.port}"]["ops"] == 20


@pytest.mark.parametrize(("kind", "expected"), [("ASK", 10), ("MOVED", 2)])
def test_a_redirected_transaction_is_sent_again_whole_and_counted_once(bench, cluster, kind, expected):
    move = Migration(cluster)
    run = bench.start(cluster, f"--driven -c 1 -P 2 -n 40 MULTI ';' INCR {move.tag} ';' INCR {move.tag} ';' EXEC")
    run.wait_for("ready")
    move.begin()
    if kind == "MOVED":
        move.end()
    run.go()
    if kind == "ASK":
        move.end()
    summary = run.finish().summary
    assert (summary["ops"], summary["jobs"], summary["errors"], summary["redirects"]) == (40, 10, 0, expected)
    assert move.target.client.get(move.tag) == b"20"


def mix(*commands):
    return " ".join(f"--command '{command}'" for command in commands)


def transaction_calls(cluster):
    return [[node.calls(name) for name in ("multi", "incr", "exec")] for node in cluster.primaries]


@pytest.mark.parametrize("load", ["", "-P 4 --sliding", "--rps 3000", "-k 0"])
def test_a_transaction_of_several_command_flags_is_whole_on_its_keys_node(bench, cluster, load):
    commands = mix("MULTI", "INCR __key__", "EXEC", "GET __key__")
    summary = bench.run(cluster, f"-c 3 -n 80 --per-client -r 60 --sequential --in-order {load} {commands}").summary
    assert (summary["ops"], summary["redirects"], sum(key_counts(cluster))) == (240, 0, 60)
    assert transaction_calls(cluster) == [[keys] * 3 for keys in key_counts(cluster)]


def test_the_transaction_flag_gives_each_pass_one_key_and_a_round_trip_to_each_command(bench, cluster):
    commands = f"{mix('PING', 'WATCH __key__', 'MULTI', 'INCR __key__')} --weight 2 {mix('EXEC', 'UNWATCH')}"
    summary = bench.run(cluster, f"-c 1 -n 210 -r 30 --sequential --transaction {commands}").summary
    assert (summary["ops"], summary["jobs"], summary["redirects"]) == (210, 30, 0)
    assert transaction_calls(cluster) == [[keys, 2 * keys, keys] for keys in key_counts(cluster)]
    assert [node.calls("unwatch") for node in cluster.primaries] == key_counts(cluster)
    assert cluster.total(lambda node: node.stat("total_reads_processed")) >= 210


def test_the_commands_of_a_transaction_walk_through_the_keys_in_step(bench, cluster):
    commands = mix("MULTI", "SET __key__ v", "GET __key__", "EXEC")
    summary = bench.run(cluster, f"-c 2 -n 80 -r 20 --sequential --in-order {commands}").summary
    assert (summary["hits"], sum(key_counts(cluster))) == (20, 20)


@pytest.mark.parametrize("kind", ["ASK", "MOVED"])
def test_a_transaction_that_is_sent_command_by_command_follows_a_redirect_whole(bench, cluster, kind):
    move = Migration(cluster)
    commands = mix(f"WATCH {move.tag}", "MULTI", f"INCR {move.tag}", "EXEC")
    run = bench.start(cluster, f"--driven -c 1 -n 40 --in-order {commands}")
    run.wait_for("ready")
    move.begin()
    if kind == "MOVED":
        move.end()
    run.go()
    if kind == "ASK":
        move.end()
    summary = run.finish().summary
    assert (summary["ops"], summary["jobs"], move.target.client.get(move.tag)) == (40, 10, b"10")


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (mix("MULTI", "INCR a", "EXEC"), "add --in-order"),
        ("--in-order " + mix("EXEC", "MULTI", "INCR a"), "no EXEC"),
        (f"--in-order {mix('MULTI', 'INCR __key__')} --command-keys zipf {mix('GET __key__', 'EXEC')}", "one key"),
        (f"--in-order {mix('MULTI', 'INCR a')} --weight 1000000000 {mix('EXEC')}", "lower the weights"),
    ],
)
def test_a_transaction_that_cannot_stay_whole_is_refused(bench, flags, remedy):
    assert remedy in bench.run("--check", f"--cluster -r 10 {flags}", status=2).stderr


def test_nodes_that_announce_addresses_are_verified_by_the_name_of_the_host_flag(bench, start_server, certificates):
    node = start_server(pem=certificates.named, cluster_enabled="yes", cluster_port=free_port(), tls_cluster="yes")
    node.client.config_set("cluster-announce-ip", "127.0.0.1")
    node.cluster("ADDSLOTSRANGE", 0, 16383)
    flags = f"{node.tls_flags} --verify-name --cluster -c 1 -n 5 PING"
    summary = bench.run("-h localhost", flags).summary
    assert set(summary["nodes"]) == {f"127.0.0.1:{node.tls_port}"}
    assert "IP address mismatch" in bench.run("-h 127.0.0.1", flags, status=1).stderr


@threaded
def test_a_name_that_a_redirect_brings_is_looked_up_aside_from_the_load(bench, scripted, server):
    def moving(peer):
        for words in peer.requests():
            layout = b"*1\r\n*3\r\n:0\r\n:16383\r\n*2\r\n$0\r\n\r\n:%d\r\n" % old.listener.getsockname()[1]
            peer.send(layout if words[0] == b"CLUSTER" else b"-MOVED 12539 localhost:%d\r\n" % server.port)

    old = scripted(moving)
    summary = bench.run(old, "--cluster --threads 2 -c 4 -n 40 INCR key").summary
    assert summary["nodes"][f"localhost:{server.port}"]["ops"] == int(server.client.get("key")) == 40


def test_at_a_set_rate_a_stalled_node_is_not_in_the_other_nodes_latency_from_the_write(bench, cluster):
    healthy, stalled = cluster.primaries[:2]
    run = bench.start(cluster, "-c 2 -r 1000 --rps 1000 --duration 50 --slice 20ms -t set")
    run.wait_for_load()
    with stalled.frozen():
        time.sleep(0.3)
    caught_up = healthy.calls("set") + 100
    wait_until(lambda: healthy.calls("set") > caught_up, "the backlog to be sent")
    run.process.send_signal(signal.SIGINT)
    nodes = run.finish(130).summary["nodes"]
    node = nodes[healthy.address]
    assert node["from_write"]["latency_ms"]["p90"] < node["latency_ms"]["p90"] / 2
    assert nodes[stalled.address]["from_write"]["latency_ms"]["max"] > node["from_write"]["latency_ms"]["p90"]
    assert run.stdout.count("    from the write") == 3


def test_a_cluster_run_has_one_thread_and_as_many_keys_as_asked_for(bench, cluster):
    run = bench.run(cluster, "-c 3 -t set -r 20 -n 1000")
    assert (run.records("start")[0]["threads"], sum(key_counts(cluster))) == (1, 20)


def test_nodes_that_announce_host_names_are_verified_by_them(bench, cluster):
    cluster.primaries[1].client.config_set("cluster-preferred-endpoint-type", "hostname")
    summary = bench.run(cluster.tls_flags, "--verify-name -c 2 -n 100 -r 100 -t set").summary
    assert set(summary["nodes"]) == {f"localhost:{node.tls_port}" for node in cluster.primaries}


@pytest.mark.parametrize(
    ("choice", "on_primaries"), [("no", True), ("yes", False), ("all", True), ("prefer", False), ("nearest", True)]
)
def test_rfr_chooses_where_reads_go_and_writes_stay_on_primaries(bench, cluster, choice, on_primaries):
    # A node lists a replica only once it has heard that the replica holds data.
    seed = cluster.primaries[1]
    wait_until(lambda: all(len(slots) == 4 for slots in seed.cluster("SLOTS")), "the replicas to be listed")
    summaries = bench.run(cluster, f"--rfr {choice} -c 2 -n 200 -r 100 -t set,get").records("summary")
    assert [(summary["ops"], summary["redirects"]) for summary in summaries] == [(200, 0)] * 2
    assert [node.calls("get") > 0 for node in cluster.primaries] == [on_primaries] * 3
    assert [node.calls("get") > 0 for node in cluster.replicas] == [choice != "no"] * 3


def shard(scripted, delays, replica_lives=None):
    """A primary and its replica, which take so many seconds for each request."""

    def serve(peer, index):
        for words in peer.requests():
            if words[0] == b"CLUSTER":
                entries = (b"*2\r\n$0\r\n\r\n:%d\r\n" % node.listener.getsockname()[1] for node in nodes)
                peer.send(b"*1\r\n*4\r\n:0\r\n:16383\r\n" + b"".join(entries))
            elif index == 1 and replica_lives and not replica_lives.is_set():
                return
            else:
                time.sleep(delays[index])
                peer.send(b"+OK\r\n")
                reads[index] += words[0] == b"GET"

    reads = [0, 0]
    nodes = [scripted(lambda peer, index=index: serve(peer, index)) for index in range(2)]
    return nodes[0], reads


@pytest.mark.parametrize("slow", [0, 1])
def test_nearest_reads_from_the_node_that_answers_faster(bench, scripted, slow):
    primary, reads = shard(scripted, [0.05 * (index == slow) for index in range(2)])
    bench.run(primary, "--cluster --rfr nearest -c 1 -n 100 GET key")
    assert 0 < reads[slow] < 20


def test_preferred_replicas_give_way_to_the_primary_while_they_are_down(bench, scripted):
    lives = threading.Event()
    lives.set()
    primary, reads = shard(scripted, [0, 0], lives)
    run = bench.start(primary, "--cluster --rfr prefer -c 1 --rps 1000 --duration 50 --reconnect GET key")
    wait_until(lambda: reads[1] > 10, "reads from the replica")
    assert reads[0] == 0
    lives.clear()
    wait_until(lambda: reads[0] > 50, "reads from the primary")
    before = reads[1]
    lives.set()
    wait_until(lambda: reads[1] > before + 10, "the replica to be used again")
    run.process.send_signal(signal.SIGINT)
    assert run.finish(130).summary["unanswered"] <= 2


def test_a_command_that_is_declared_to_read_goes_to_the_replicas(bench, cluster):
    seed = cluster.primaries[1]
    wait_until(lambda: all(len(slots) == 4 for slots in seed.cluster("SLOTS")), "the replicas to be listed")
    script = "--command 'EVAL \"#!lua flags=no-writes\\nreturn 1\" 1 __key__'"
    summary = bench.run(cluster, f"--rfr yes -c 1 -n 60 -r 100 --in-order {script} --command-reads {script}").summary
    assert summary["redirects"] == 0
    assert [sum(node.calls("eval") for node in nodes) for nodes in (cluster.primaries, cluster.replicas)] == [30, 30]


def test_a_redirect_is_counted_for_its_command(bench, cluster):
    move = Migration(cluster)
    flags = f"--by-command --in-order --command 'INCR {move.tag}' --command PING"
    run = bench.start(cluster, f"--driven -c 1 -n 20 {flags}")
    run.wait_for("ready")
    move.begin()
    run.go()
    move.end()
    commands = run.finish().summary["commands"]
    assert [(one["redirects"], one["asks"]) for one in commands.values()] == [(redirects(cluster, "ASK"), 10), (0, 0)]


def test_a_cluster_without_the_flag_gives_moved_errors(bench, cluster):
    summary = bench.run(cluster.primaries[0], "-c 2 -n 100 -r 100 -t set", status=1).summary
    assert summary["errors_by_kind"] == {"MOVED": 100 - summary["ops"]}


def test_a_cluster_with_one_database_refuses_another_before_any_load(bench, cluster, tmp_path):
    (tmp_path / "capture").write_text('1 [2 a] "SET" "key" "value"\n')
    assert "cluster-databases" in bench.run(cluster, f"--replay {tmp_path}/capture", status=1).stderr
    assert "cluster-databases" in bench.run(cluster, "--dbnum 2 -c 2 -n 10 -t set", status=1).stderr
    assert "use --dbnum" in bench.run(cluster, "SELECT 2 ';' SET key value", status=2).stderr
    assert sum(key_counts(cluster)) == 0


def test_the_flag_without_a_cluster_is_a_clear_failure(bench, server):
    assert "cluster support disabled" in bench.run(server, "--cluster PING", status=1).stderr


@pytest.mark.parametrize("flavour", ["asan"])
def test_a_failover_is_a_gap_and_the_old_primary_need_not_return(bench, start_cluster):
    cluster = start_cluster()
    lost, heir = cluster.primaries[0], cluster.replicas[0]
    flags = "--threads 2 -c 4 -r 1000 --rps 1000 --duration 50 --slice 50ms --reconnect --reconnect-for 3 -t set"
    run = bench.start(cluster, flags)
    run.wait_for_load()
    began = time.monotonic()
    lost.kill()
    wait_until(lambda: any(piece["disconnects"] for piece in run.records("slice")), "the loss to be noticed")
    noticed = time.monotonic()
    time.sleep(0.3)
    heir.cluster("FAILOVER", "TAKEOVER")
    wait_until(lambda: [client["cmd"] for client in heir.client.client_list("normal")].count("set") == 4, "the clients")
    run.wait_for_load()
    run.wait_for_load()
    longest = time.monotonic() - began
    wait_until(lambda: time.monotonic() > noticed + 3.5, "--reconnect-for to pass")
    run.process.send_signal(signal.SIGINT)
    summary = run.finish(130).summary
    assert summary["failure"] is None
    assert 0.3 < max(gap["seconds"] for gap in summary["gaps"]) < longest
    assert summary["nodes"][heir.address]["ops"] > 0
    assert summary["errors"] == 0
    assert 4 <= summary["disconnects"] <= 8  # a process that is dying may still accept a connection


def test_asking_for_the_layout_does_not_hold_up_the_other_nodes(bench, scripted):
    """Only the first question is answered. While a later one is open, the healthy node must still get requests."""
    asking, served_meanwhile, questions = threading.Event(), threading.Semaphore(0), itertools.count()

    def healthy(peer):
        for words in peer.requests():
            if words[0] != b"CLUSTER":
                peer.send(b"+OK\r\n")
                if asking.is_set():
                    served_meanwhile.release()
            elif next(questions) == 0:
                entry = b"*3\r\n:%d\r\n:%d\r\n*2\r\n$9\r\n127.0.0.1\r\n:%d\r\n"
                ports = [node.listener.getsockname()[1] for node in nodes]
                peer.send(b"*2\r\n" + entry % (0, 16382, ports[0]) + entry % (16383, 16383, ports[1]))
            else:
                asking.set()
                peer.reader.read()
                asking.clear()

    lose = threading.Event()
    nodes = [scripted(healthy), scripted(lambda peer: lose.wait(PATIENCE))]
    run = bench.start(nodes[0], "--cluster -c 1 --duration 50 --slice 50ms --reconnect SET key value")
    run.wait_for_load()
    lose.set()
    # A thread that waited for the answer would have one request in flight at most.
    assert all(served_meanwhile.acquire(timeout=5) for _ in range(10))


@pytest.mark.parametrize("flavour", ["asan"])
def test_writes_are_read_back_from_a_slot_that_is_moving_and_a_wait_follows_its_write(bench, cluster):
    migration = Migration(cluster)
    flags = f"-t durability --key-prefix {migration.tag} -c 2 -P 2 --rps 1000 --no-spin --duration 1m --driven"
    run = bench.start(cluster.tls_flags, f"{flags} --wait-replicas 1 --wait-timeout 20 --drain 20")
    run.go("go for 50ms")
    migration.begin()
    run.go("go for 50ms")
    migration.target.client.flushall()
    moved = migration.target.calls("set")
    summary = run.finish(status=1).summary
    migration.move_keys()
    migration.end()
    assert summary["lost"] == moved == migration.target.calls("wait") > 0
    assert summary["acknowledged"] == moved + migration.source.calls("set") > moved


def test_a_spread_replay_sends_each_moved_key_to_its_own_node(bench, cluster, tmp_path):
    lines = ['"MULTI"', '"INCR" "{u:1}:a"', '"INCR" "{u:1}:2"', '"EXEC"', '"SET" "k:3" "v"']
    (path := tmp_path / "capture").write_text("".join(f"1.0 [0 c{n}] {line}\n" for line in lines for n in (1, 2)))
    summary = bench.run(cluster, f"--replay {path} --replay-spread 1000 -n 500").summary
    assert (summary["ops"], summary["redirects"], len(summary["nodes"])) == (500, 0, 3)


def test_the_rows_of_a_data_set_go_to_their_nodes_and_are_verified_there(bench, cluster, tmp_path):
    (tmp_path / "rows.csv").write_text("id,text\n" + "".join(f"{n},v{n}\n" for n in range(300)))
    rows = f"--cluster --dataset {tmp_path / 'rows.csv'} SET k:__field:id__ __field:text__"
    assert bench.run(cluster, f"-c 3 -n 300 {rows}").summary["redirects"] == 0
    assert sum(key_counts(cluster)) == 300
    command = [*bench.command, "--verify", *f"{cluster.flags} {rows}".split()]
    assert subprocess.run(command, capture_output=True, check=True).stdout.startswith(b"300 keys verified")


def test_every_node_gets_the_function_and_calls_with_keys_of_its_own(bench, cluster):
    summary = bench.run(cluster, "--cluster -c 3 -n 300 -t fcall --num-keys-in-fcall 3").summary
    assert (summary["ops"], summary["redirects"], len(summary["nodes"])) == (300, 0, 3)
