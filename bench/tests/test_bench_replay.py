"""Replay by captured client, and blocking reads."""

import gzip
import hashlib
import json
from collections import Counter

import pytest

from bench_driving import plain_only, threaded, warnings_of

READ = "XREADGROUP GROUP g c COUNT 100 BLOCK 0 STREAMS jobs >"
BLAMES_THE_SERVER = {"rate_not_reached", "latency_lower_bound"}


@pytest.fixture
def written(tmp_path):
    """Makes a capture of (client, command) pairs, `gap` seconds apart."""

    def write(lines, gap=0.001):
        quoted = [(client, " ".join(map(json.dumps, command.split()))) for client, command in lines]
        text = (f"{1e9 + n * gap:.6f} [0 10.0.0.1:{client}] {words}\n" for n, (client, words) in enumerate(quoted))
        (path := tmp_path / "capture").write_text("".join(text))
        return path

    return write


@threaded
@pytest.mark.parametrize("pace", ["", "--rps 5000 --threads 2", "--replay-speed 5 -P 4"])
def test_each_captured_client_keeps_its_connection_and_its_order(bench, server, written, pace):
    path = written([(n * n % 7, f"RPUSH list{n * n % 7} {n}") for n in range(200)])
    run = bench.run(server, f"--replay {path} {pace}")
    assert (run.records("start")[0]["clients"], run.summary["ops"], run.summary["distinct_keys"]) == (4, 200, 4)
    for client in (0, 1, 2, 4):
        assert server.client.lrange(f"list{client}", 0, -1) == [b"%d" % n for n in range(200) if n * n % 7 == client]


@threaded
def test_copies_multiply_the_clients_and_spread_over_the_keys(bench, server, written):
    path = written([(n % 2, f"INCR n:{n}") for n in range(10)])
    run = bench.run(server, f"--replay {path} --replay-copies 4 --threads 2 -n 400 --replay-spread 1000")
    assert [run.records("start")[0][name] for name in ("clients", "threads")] == [8, 2]
    assert run.summary["ops"] == server.calls("incr") == 400
    assert 300 < run.summary["distinct_keys"] == server.client.dbsize()
    assert all(int(key[2:]) < 1000 for key in server.client.scan_iter())


def test_a_loop_at_full_speed_keeps_the_mix_of_the_capture(bench, server, written):
    path = written([(1, "GET k")] * 19 + [(2, "SET k v")])
    commands = bench.run(server, f"--replay {path} --duration 0.1").summary["commands"]
    assert abs(commands["GET"]["ops"] / 19 - commands["SET"]["ops"]) <= 2


def test_another_number_of_clients_is_said_to_lose_the_order(bench, server, written):
    run = bench.run(server, f"-c 5 --replay {written([(1, 'PING')] * 10)}")
    assert run.records("start")[0]["clients"] == 5
    assert "replay_order" in warnings_of(run.summary)


@pytest.mark.parametrize("pace", ["", "--replay-speed 1"])
def test_a_consumer_with_reads_to_spare_sends_them_all_and_the_replay_ends(bench, server, written, pace):
    server.client.xgroup_create("jobs", "g", mkstream=True)
    path = written([(1, READ), (2, "XADD jobs * f v"), (1, "INCR done")] * 3 + [(1, READ), (1, "INCR done")] * 40)
    with server.watching() as received:
        summary = bench.run(server, f"--replay {path} {pace} --drain 0.05").summary
    assert Counter(command.words[0] for command in received) == {"XREADGROUP": 43, "XADD": 3, "INCR": 43}
    assert summary["ops"] + summary["waiting"] == 89
    assert "latency_lower_bound" not in warnings_of(summary)


@plain_only
def test_a_last_read_that_waits_is_not_part_of_the_window(bench, server, written):
    path = written([(1, "BLPOP nothing 0.9"), (2, "PING")])
    summary = bench.run(server, f"--replay {path} --drain 20").summary
    assert summary["ops"] == 2
    assert summary["seconds"] < summary["wait"]["latency_ms"]["min"] / 1000


@plain_only
def test_what_a_waiting_consumer_leaves_unsent_is_not_blamed_on_the_server(bench, server, written):
    server.client.xgroup_create("jobs", "g", mkstream=True)
    path = written([(1, READ), (2, "PING")], gap=0.11)
    summary = bench.run(server, f"--replay {path} --replay-speed 1 --duration 0.65").summary
    assert (summary["ops"], summary["waiting"], summary["unanswered"], summary["unsent"]) == (3, 3, 0, 0)


@plain_only
def test_a_wait_is_not_latency_nor_is_it_for_what_stands_behind_it(bench, server):
    summary = bench.run(server, "-c 1 -n 2 BLPOP nothing 0.5 ';' PING").summary
    assert (summary["ops"], summary["wait"]["count"]) == (2, 1)
    assert summary["latency_ms"]["max"] < 499 < summary["wait"]["latency_ms"]["min"]


@plain_only
def test_clients_that_all_wait_are_named_as_the_limit_of_the_rate(bench, server):
    summary = bench.run(server, "-c 2 --rps 1000 --duration 0.5 --drain 0.1 BLPOP nothing 0").summary
    assert summary["waiting"] == 2
    assert summary["seconds"] == pytest.approx(0.5)
    assert {"clients_waiting", "only_waits"} <= warnings_of(summary).keys()
    assert not BLAMES_THE_SERVER & warnings_of(summary).keys()


def test_a_gzipped_capture_is_read_as_far_as_it_goes_unless_it_is_damaged(bench, server, written):
    path = written([(1, f"SET k{n} {'v' * 300}") for n in range(1000)])
    packed = gzip.compress(path.read_bytes().replace(b"\n", b"\r\n"))
    path.write_bytes(packed)
    assert bench.run(server, f"-P 50 --replay {path}").summary["ops"] == server.client.dbsize() == 1000
    path.write_bytes(packed[:1000])
    assert "replay_skipped" in warnings_of(bench.run(server, f"--replay {path}").summary)
    path.write_bytes(packed[:-8] + bytes(8))
    assert "damaged" in bench.run(server, f"--replay {path}", status=2).stderr


def test_a_check_names_what_the_capture_takes_for_granted(bench, written, tmp_path):
    (script := tmp_path / "given.lua").write_text("given")
    given, loaded, unknown = (hashlib.sha1(text).hexdigest() for text in (b"given", b"loaded", b"unknown"))
    commands = [
        *("SCRIPT LOAD loaded", f"EVALSHA {loaded.upper()} 0", f"EVALSHA {given} 0", f"EVALSHA {unknown} 0"),
        *("XGROUP CREATE jobs new $", "XREADGROUP GROUP new c STREAMS jobs >", READ),
        *("XADD jobs MAXLEN ~ 9 * f v", "XACK jobs g 17-0", "XACK other g 17-0"),
        *("SET a 1", "MGET a a a b"),
    ]
    run = bench.run("--check", f"--script {script} --replay {written([(1, one) for one in commands])} --duration 1")
    plan = json.loads(run.stdout)
    needs = {kind: [need["name"] for need in found] for kind, found in plan["needs"].items()}
    assert needs == {"scripts": [unknown], "functions": [], "groups": ["g"], "keys": ["b"]}
    warnings = warnings_of(plan)
    assert list(warnings) == [f"replay_{name}" for name in ("scripts", "groups", "stale_ids", "unrepeatable", "data")]
    assert warnings["replay_stale_ids"].startswith("1 command")
    assert "at most 75%" in warnings["replay_data"]
    assert unknown in run.stderr


def test_a_capture_that_makes_all_that_it_uses_is_checked_without_a_warning(bench, written):
    path = written([(1, "XGROUP CREATE jobs g $ MKSTREAM"), (1, READ), (2, "SET a 1"), (3, "GET a")])
    assert bench.run("--check", f"--replay {path}").stderr == ""
