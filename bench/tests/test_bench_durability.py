"""-t durability, against what real servers hold; and WAITs that fall short."""

import json
import signal

import pytest

from bench_driving import plain_only, threaded, wait_until, warnings_of

sanitized = pytest.mark.parametrize("flavour", ["asan"])
STEADY = "-t durability -c 4 -P 2 --threads 2 --rps 2000 --no-spin --duration 1m --driven"


def outcome(summary):
    return [summary[name] for name in ("acknowledged", "lost", "indeterminate", "refused")]


def start_writing(bench, server, flags=STEADY):
    run = bench.start(server, flags)
    run.wait_for("ready")
    run.tell("go")
    run.wait_for_load()
    return run


def restart(server):
    server.kill()
    server.start()
    calls = server.calls("set")
    wait_until(lambda: server.calls("set") > calls + 100, "the load to return")


@threaded
def test_every_write_has_a_key_of_its_own_whatever_the_seed(bench, server):
    for runs, part in enumerate(["1/2", "2/2", "2/2"], 1):
        flags = f"-t durability -c 8 -P 3 --threads 2 -n 6000 --seed 1 --part {part} -3 -d 1-9"
        assert outcome(bench.run(server.tls_flags, flags).summary) == [3000, 0, 0, 0]
        assert server.client.dbsize() == server.calls("exists") == 3000 * runs


@sanitized
def test_exactly_the_missing_writes_are_lost_and_dated_by_their_acknowledgement(bench, server):
    run = bench.start(server, "-t durability --dbnum 0 -c 2 --rps 2000 --no-spin --warmup 50ms --duration 1m --driven")
    first = run.go("go for 200ms")
    kept = set(server.client.keys())
    second = run.go("go for 200ms")
    gone = (set(server.client.keys()) - kept).pop()
    server.client.delete(gone)
    third = run.go("go for 200ms")
    summary = run.finish(status=1).summary
    assert outcome(summary)[:2] == [first["ops"] + second["ops"] + third["ops"], 1]
    (period,) = summary["lost_periods"]
    assert first["seconds"] - 0.002 <= period["t"] <= first["seconds"] + second["seconds"]


@sanitized
def test_without_persistence_a_kill_loses_all_that_the_server_had_taken(bench, start_server):
    server = start_server()
    run = start_writing(bench, server, f"{STEADY} --allow-errors")
    server.client.client_pause(60000, all=False)  # of writes, so that the count stands until the kill
    taken = server.client.dbsize()
    restart(server)
    summary = run.finish().summary
    assert 0 < taken - 8 <= summary["lost"] <= taken
    present = summary["acknowledged"] - summary["lost"]
    assert present <= server.client.dbsize() <= present + summary["indeterminate"]
    last = summary["lost_periods"][-1]
    assert last["t"] + last["seconds"] < summary["gaps"][0]["t"] + summary["gaps"][0]["seconds"]


@sanitized
def test_with_appendfsync_always_a_kill_loses_nothing(bench, start_server):
    server = start_server(appendonly="yes", appendfsync="always")
    run = start_writing(bench, server, f"{STEADY} --allow-errors")
    restart(server)
    summary = run.finish().summary
    assert summary["disconnects"] == 4
    assert summary["lost"] == 0 < summary["acknowledged"] <= server.client.dbsize()


@sanitized
def test_losses_are_unknown_if_nothing_can_be_read_back(bench, start_server):
    server = start_server()
    server.client.execute_command("ACL", "SETUSER", "default", "-exists")
    run = bench.run(server, "-t durability -n 100 --read-back-timeout 0.2 --allow-errors", status=1)
    assert outcome(run.summary) == [100, None, 0, 0]
    assert "NOPERM" in warnings_of(run.summary)["losses_unknown"]
    assert "unknown how many lost" in run.stdout

    run = start_writing(bench, server, f"{STEADY} --read-back-timeout 0.2")
    server.kill()
    assert run.finish(status=1).summary["lost"] is None


@sanitized
def test_the_writes_are_read_from_the_primary_of_a_server_that_became_a_replica(bench, start_server):
    old, new = start_server(), start_server(repl_diskless_sync_delay=600)  # so the old one keeps its keys
    run = bench.start(old, STEADY)
    before = run.go("go for 50ms")
    old.client.replicaof("127.0.0.1", new.port)
    after = run.go("go for 50ms")
    assert outcome(run.finish(status=1).summary) == [before["ops"], before["ops"], 0, after["errors"]]
    assert old.client.dbsize() == before["ops"] == new.calls("exists")
    assert after["errors"] == old.errors("READONLY") > 0


@plain_only
def test_an_interrupted_test_is_still_read_back(bench, server):
    run = bench.start(server, "-t durability --rps 1000 --no-spin --duration 1m")
    run.wait_for_load()
    run.process.send_signal(signal.SIGINT)
    assert run.finish(status=130).summary["lost"] == 0 < server.calls("exists")


@sanitized
def test_a_write_is_acknowledged_only_by_a_wait_of_enough_replicas(bench, start_server):
    primary = start_server(repl_diskless_sync_delay=0)
    replica = start_server(hz=100)
    replica.client.replicaof("127.0.0.1", primary.port)
    primary.client.set("a", "b")
    wait_until(lambda: primary.client.wait(1, 10) and replica.client.get("a"), "replication")
    enough = bench.run(primary, "-t durability -c 5 -n 20 --wait-replicas 1 --wait-timeout 20").summary
    assert (outcome(enough), enough["short_waits"]) == ([20, 0, 0, 0], 0)
    short = bench.run(primary, "-t durability -c 20 -n 20 --wait-replicas 2 --wait-timeout 1ms").summary
    assert (outcome(short), short["short_waits"]) == ([0, 0, 20, 0], 20)


@sanitized
def test_a_wait_that_falls_short_is_counted_in_any_workload(bench, server):
    with server.watching() as received:
        summary = bench.run(server, "-c 30 -n 60 set a b ';' wait __int:0-1__ 1").summary
    assert summary["short_waits"] == sum(one.words == ["wait", "1", "1"] for one in received) > 0
    assert "short_waits" in warnings_of(summary)
    assert "lost" not in summary


@plain_only
def test_the_description_has_the_read_back_and_counts_writes(bench):
    plan = json.loads(bench.run("--check", "-t durability --wait-replicas 2 --wait-timeout 50ms -n 7").stdout)
    key = "key:durability:<writer>:<serial>"
    assert plan["sends"] == [["SET", key, "<data>"], ["WAIT", "2", "50"], ["EXISTS", key], ["ROLE"]]
    assert (plan["requests"], plan["follow_ups"]) == (7, True)
    assert "DURABILITY" not in bench.run("--check", "").stdout
    assert "needs -t durability" in bench.run("--check", "-t set --wait-replicas 1", status=2).stderr
