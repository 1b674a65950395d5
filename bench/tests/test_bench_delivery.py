"""Messages are followed from when they were due until they arrived, and the counts are the server's."""

import contextlib
import time

import pytest

from bench_driving import plain_only, threaded, wait_until, warnings_of
from bench_sentinel import Watched
from bench_servers import Cluster

STREAM = "respmeter:stream:0"


def counts(summary):
    return [summary[name] for name in ("expected", "delivered", "undelivered", "duplicated")]


@threaded
@pytest.mark.parametrize(
    "flags", ["--threads 2 -P 4", "--subscribe shard -3 -d 10-3000", "--subscribe pattern --channel-prefix 'a*['"]
)
def test_every_subscriber_gets_every_message_of_its_channel(bench, server, flags):
    summary = bench.run(server, f"-t pubsub --subscribers 24 --channels 12 -c 4 -n 300 --drain 30 {flags}").summary
    assert counts(summary) == [600, 600, 0, 0]
    assert summary["delivery"]["count"] == 600
    assert summary["delivery_ms"].keys() == summary["latency_ms"].keys()


@plain_only
def test_expected_is_the_sum_of_the_replies_to_publish(bench, server):
    run = bench.start(server, "-t pubsub --subscribers 7 --channels 3 --channels-each 2 -c 2 -n 200 --driven")
    run.wait_for("ready")
    # They are there before the first message. What a stranger publishes is not counted.
    replies = {f"respmeter:channel:{n}": server.client.publish(f"respmeter:channel:{n}", "x" * 40) for n in range(3)}
    with server.watching() as received:
        run.go()
    published = [command.words[1] for command in received if command.words[0] == "PUBLISH"]
    summary = run.finish().summary
    assert len(published) == 200
    assert summary["expected"] == summary["delivered"] == sum(replies[channel] for channel in published)


@pytest.mark.parametrize("test", ["pubsub", "stream"])
def test_messages_larger_than_a_read_arrive_over_tls_and_the_warm_up_is_left_out(bench, server, test):
    summary = bench.run(server.tls_flags, f"-t {test} -d 300000 -c 1 -n 10 --rps 200 --warmup 20ms --drain 30").summary
    assert summary["warmup"]["ops"]
    assert counts(summary) == [10, 10, 0, 0]


@plain_only
def test_a_server_frozen_for_one_second_in_six_has_a_delivery_p99_near_940_ms(bench, server):
    def delivered():
        return sum(piece["delivered"] for piece in run.records("slice"))

    run = bench.start(server, "-t pubsub --rps 1000 -n 6000 --slice 50ms --no-spin --drain 30")
    run.wait_for_load()
    before = delivered()
    with server.frozen():
        time.sleep(1)
    wait_until(lambda: delivered() > before + 1000, "what was due in the freeze")
    caught_up = time.time()
    summary = run.finish().summary
    # The slowest 1% are the 60 messages that were due first. One is due every millisecond.
    assert 930 < summary["delivery_ms"]["p99"] < 1000 * (caught_up - summary["began"]) - before


def test_a_subscriber_dropped_for_its_output_buffer_is_reported_with_what_it_missed(bench, start_server):
    server = start_server()
    run = bench.start(server, "-t pubsub --subscribers 2 -d 100000 -c 1 -n 20 --driven")
    run.wait_for("ready")
    server.client.config_set("client-output-buffer-limit", "pubsub 50000 0 0")
    run.go()
    summary = run.finish().summary
    assert "output buffer limits" in (server.socket.parent / "log").read_text()
    assert (summary["dropped_subscribers"], summary["expected"]) == (2, 40)
    assert [drop["received"] + drop["missed"] for drop in summary["drops"]] == [20, 20]
    assert summary["undelivered"] == sum(drop["missed"] for drop in summary["drops"]) > 0
    assert {"subscriber_dropped", "undelivered"} <= warnings_of(summary).keys()


@threaded
def test_consumers_that_keep_up_acknowledge_every_entry(bench, server):
    summary = bench.run(server, "-t stream --channels 2 --consumers 5 --threads 2 -c 4 -n 500 -3 --drain 30").summary
    assert counts(summary) == [500, 500, 0, 0]
    groups = [server.client.xinfo_groups(f"respmeter:stream:{n}")[0] for n in range(2)]
    assert [(group["pending"], group["lag"]) for group in groups] == [(0, 0)] * 2
    assert sum(group["entries-read"] for group in groups) == 500


def test_the_backlog_of_a_slow_consumer_agrees_with_xinfo(bench, server):
    server.client.xadd(STREAM, {"left": "by an earlier run"})
    run = bench.run(server, "-t stream --work 10ms -c 2 --rps 1000 -n 400 --slice 100ms --drain 0.05")
    (group,) = server.client.xinfo_groups(STREAM)
    backlog = [piece["backlog"] for piece in run.records("slice")]
    assert backlog[0] < backlog[-1] == run.summary["undelivered"] == group["lag"]
    assert run.summary["delivered"] == group["entries-read"]
    assert run.summary["delivery_ms"]["max"] > 9 * (run.summary["delivered"] - 1)
    assert "undelivered" in warnings_of(run.summary)
    in_time = run.summary["delivered"] - run.summary["delivered_in_drain"]
    assert in_time <= 100 * run.summary["seconds"] + 2


def test_an_entry_that_is_delivered_again_counts_as_duplicated(bench, server):
    run = bench.start(server, "-t stream --consumers 2 -c 1 --rps 200 --duration 60 --slice 20ms")
    wait_until(lambda: sum(piece["delivered"] for piece in run.records("slice")) > 5, "deliveries")
    server.client.xgroup_setid(STREAM, "respmeter", "0")
    wait_until(lambda: sum(piece["duplicated"] for piece in run.records("slice")) > 5, "repeats")
    run.process.terminate()
    summary = run.finish(130).summary
    assert summary["delivered"] <= server.client.xlen(STREAM) < summary["delivered"] + summary["duplicated"]


@plain_only
def test_parts_hear_each_other_on_a_common_clock(bench, server):
    line = "-t pubsub --subscribers 2 -c 2 -n 100 --driven --drain 1"
    runs = [bench.start(server, f"{line} --part {part}/2 --clock-ahead {ahead}") for part, ahead in [(1, 0), (2, -50)]]
    for run in runs:
        run.wait_for("ready")
    for run in runs:
        run.tell("go")
    for run in runs:
        run.wait_for("done")
    first, second = (run.finish().summary for run in runs)
    assert (first["expected"], first["delivered"]) == (100, 100)
    assert "undelivered" not in first
    assert first["delivery_ms"]["min"] < 50_000 < second["delivery_ms"]["max"]  # as the second was wrongly told


@plain_only
def test_in_a_cluster_each_subscriber_finds_its_node(bench, start_server):
    cluster = Cluster(start_server)
    for flags in ("-t pubsub", "-t pubsub --subscribe shard", "-t stream"):
        assert counts(bench.run(cluster, f"{flags} --channels 9 -c 3 -n 200 --drain 30").summary) == [200, 200, 0, 0]


@plain_only
def test_subscribers_and_consumers_follow_a_failover(bench, start_server, certificates):
    with contextlib.ExitStack() as stack:
        watched = Watched(stack, start_server, certificates)
        line = "-c 1 --rps 200 --duration 120 --slice 20ms --allow-errors"
        runs = [bench.start(watched.flags, f"-t {test} {line}") for test in ("pubsub", "stream")]
        for run in runs:
            run.wait_for_load()
        watched.fail_over()
        new = watched.replica
        wait_until(lambda: new.client.pubsub_numsub("respmeter:channel:0")[0][1], "the subscriber on the new primary")
        wait_until(lambda: new.calls("xreadgroup") > 5, "reads from the new primary")
        for run in runs:
            run.process.terminate()
            assert run.finish(130).summary["dropped_subscribers"] == 1


def test_beside_another_test_subscribers_only_count(bench, start_server):
    server = start_server()
    flags = "--subscribers 4 --subscribe tracking --channel-prefix key: --subscriber-keys 'key:*;other:*'"
    summary = bench.run(server, f"-t set -c 1 -n 50 {flags}").summary
    assert 2 * 49 <= summary["delivered"] <= 4 * 50  # a server that heeds the ACL tells only two of them
    assert not {"expected", "undelivered", "delivery_ms"} & summary.keys()
    assert server.client.acl_getuser("respmeter-listener-1")["keys"] == ["~other:*"]
    assert "delivered" not in bench.run(server, "-t set -c 1 -n 1").summary


def test_a_refused_subscription_ends_the_run_before_any_message(bench, start_server):
    server = start_server()
    server.client.execute_command("ACL", "SETUSER", "default", "-subscribe")
    assert "NOPERM" in bench.run(server, "-t pubsub", status=1).stderr
    assert server.calls("publish") == 0


@plain_only
@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("-t pubsub --consumers 2", "need -t stream"),
        ("-t stream --subscribers 2", "give --consumers"),
        ("-t stream --channels 3 --consumers 2", "each stream needs a consumer"),
        ("-t pubsub --subscribe tracking", "such as -t set"),
        ("-t get --channels 2", "need -t pubsub"),
    ],
)
def test_a_flag_that_no_test_would_heed_is_refused(bench, flags, remedy):
    assert remedy in bench.run("--check", flags, status=2).stderr
