"""--sentinel: finding the primary, and following it."""

import contextlib
import signal

import pytest

from bench_driving import plain_only, wait_until, warnings_of
from bench_sentinel import Watched

sanitized = pytest.mark.parametrize("flavour", ["asan"])  # once is enough for what takes seconds


@pytest.fixture
def watch(start_server, certificates):
    with contextlib.ExitStack() as stack:
        yield lambda **how: Watched(stack, start_server, certificates, **how)


def written(server):
    return set(server.client.scan_iter("key:durability:*", count=10000))


@sanitized
def test_a_failover_s_losses_agree_with_a_count_of_both_servers_keys(bench, watch):
    watched = watch(tls=True)
    watched.primary.client.execute_command("ACL", "SETUSER", "default", "-slaveof", "-replicaof")  # keeps its keys
    run = bench.start(watched.tls_flags, "-t durability -c 4 --threads 2 --rps 2000 --no-spin --duration 1m --driven")
    run.wait_for("ready")
    run.tell("go")
    run.wait_for_load()
    watched.fail_over()
    wait_until(
        lambda: len({key.split(b":")[2] for key in written(watched.replica) - written(watched.primary)}) == 2,
        "both threads",
    )
    summary = run.finish(status=1).summary

    old, new = written(watched.primary), written(watched.replica)
    assert 0 < summary["lost"] <= len(old - new) <= summary["lost"] + summary["indeterminate"]
    assert summary["acknowledged"] <= len(old | new) <= summary["acknowledged"] + summary["indeterminate"]
    assert summary["indeterminate"] <= 8
    (failover,) = summary["failovers"]
    assert failover["address"] == f"127.0.0.1:{watched.replica.tls_port}"
    assert sum(period["writes"] for period in summary["lost_periods"]) == summary["lost"]
    assert 0 < summary["lost_periods"][0]["t"] < failover["t"]
    assert f"{summary['lost']} acknowledged writes were lost" in run.stderr


@sanitized
def test_a_failover_that_has_begun_is_awaited_before_the_writes_are_read_back(bench, watch):
    watched = watch()
    run = bench.start(watched, "-t durability -c 2 -n 100 --driven")
    run.go()
    wait_until(lambda: len(written(watched.replica)) == 100, "the replica to have the writes")
    watched.begin_failover()
    assert run.finish().summary["lost"] == 0
    assert (watched.primary.calls("exists"), watched.replica.calls("exists")) == (0, 100)


@sanitized
def test_a_frozen_primary_is_left_and_the_gap_begins_when_it_froze(bench, watch):
    watched = watch()
    run = bench.start(watched, "-t durability --wait-replicas 1 -c 4 --rps 1000 --no-spin --duration 1m --driven")
    run.wait_for("ready")
    run.tell("go")
    wait_until(lambda: watched.primary.calls("wait") > 100, "replicated writes")
    with watched.primary.frozen():
        stalled = len(run.records("slice")) + 2
        assert run.wait_for("slice", stalled + 1)["ops"] == 0
        watched.fail_over()
        wait_until(lambda: watched.replica.calls("wait") > 4, "the load to follow")
        summary = run.finish().summary

    (gap,), (failover,) = summary["gaps"], summary["failovers"]
    assert gap["t"] < run.wait_for("slice", stalled)["t"] < failover["t"] < gap["t"] + gap["seconds"]
    assert summary["acknowledged"] > 0 == summary["lost"]
    assert summary["short_waits"] > 0, "the new primary has no replica"


@sanitized
def test_a_later_burst_and_a_later_test_go_to_the_new_primary(bench, watch, closed_port):
    watched = watch(requirepass="hush")
    flags = f"--sentinel 127.0.0.1:{closed_port} {watched.flags} --sentinel-password hush"
    run = bench.start(flags, "-t set,incr -c 2 --rps 500 --no-spin --duration 1m --driven")
    first = run.go("go for 50ms")
    watched.fail_over()
    watched.replica.client.config_resetstat()
    second = run.go("go for 50ms")
    run.tell("next")
    run.wait_for("ready", 2)
    third = run.go("go for 50ms")
    sets, _ = run.finish().records("summary")
    assert [watched.primary.calls("set"), watched.primary.calls("incr")] == [first["ops"], 0]
    assert [watched.replica.calls("set"), watched.replica.calls("incr")] == [second["ops"], third["ops"]]
    assert [failover["address"] for failover in sets["failovers"]] == [watched.replica.address]


@plain_only
def test_what_is_wrong_with_the_sentinel_is_named(bench, watch, closed_port):
    watched = watch(requirepass="hush")
    sentinel = f"--sentinel {watched.sentinel.address}"
    for flags, cause in {
        watched.flags: "give its password with --sentinel-password",
        f"{watched.flags} --sentinel-password wrong": "check --sentinel-password",
        f"{sentinel} --sentinel-password hush --master other": "knows no master 'other'",
        f"--sentinel {watched.primary.address} --master shop": "names a Sentinel, not a server",
        f"--sentinel 127.0.0.1:{closed_port} --master shop": f"127.0.0.1:{closed_port}: Connection refused",
    }.items():
        assert cause in bench.run(flags, "-t set", status=1).stderr
    assert watched.primary.calls("set") == 0

    run = bench.start(watched, "--sentinel-password hush -t set -c 1 --rps 100 --no-spin --duration 1m")
    run.wait_for_load()
    watched.sentinel.kill()
    run.wait_for("slice", len(run.records("slice")) + 6)
    run.process.send_signal(signal.SIGINT)
    assert "sentinel_silent" in warnings_of(run.finish(status=130).summary)


@plain_only
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--sentinel localhost:26379", "needs --master"),
        ("--master shop", "need --sentinel"),
        ("--sentinel localhost --master shop --cluster", "drop it, or --cluster"),
        ("--sentinel a:1,b:2 --master shop", "expected one HOST:PORT"),
        ("--sentinel [::1:1 --master shop", "expected one HOST:PORT"),
        ("--sentinel a:65536 --master shop", "expected one HOST:PORT"),
    ],
)
def test_flags_that_name_no_primary_are_refused(bench, flags, cause):
    assert cause in bench.run("--check", flags, status=2).stderr
