"""Requests that fail and are sent again."""

import time

import pytest

from bench_driving import threaded, wait_until, warnings_of


@threaded
@pytest.mark.parametrize("flags", ["", "--retry-delay 5ms --rps 1000 --no-spin"])
def test_a_retried_request_runs_once_and_is_timed_from_its_first_attempt(bench, start_server, flags):
    server = start_server(maxmemory=1)
    run = bench.start(server, f"--threads 2 -c 2 -P 2 -n 40 -r 40 --sequential --retries 1000000000 {flags} -t incr")
    wait_until(lambda: server.errors("OOM") > 4, "a retry")
    time.sleep(0.2)
    server.client.config_set("maxmemory", 0)
    summary = run.finish().summary
    assert summary["ops"] == summary["jobs"] == server.calls("incr") == server.client.dbsize() == 40
    assert (summary["errors"], summary["retries"]) == (0, server.errors("OOM"))
    assert 0 < summary["retried"] <= 4
    assert summary["latency_ms"]["max"] >= 200
    assert "requests_retried" in warnings_of(summary)


def test_pauses_grow_and_the_last_failure_is_an_error(bench, start_server):
    server = start_server(maxmemory=1)
    summary = bench.run(server, "-c 1 -n 2 --retries 3 --retry-delay 5ms --retry-backoff 3 INCR k", status=1).summary
    assert (summary["errors"], summary["retried"], summary["retries"], server.errors("OOM")) == (2, 2, 6, 8)
    assert summary["seconds"] >= 2 * (0.005 + 0.015 + 0.045)


@pytest.mark.parametrize(("flags", "retries"), [("", 0), ("--retry-on BUSY,ERR", 2)])
def test_an_error_that_cannot_pass_is_retried_only_if_named(bench, server, flags, retries):
    summary = bench.run(server, f"-c 1 -n 1 --retries 2 {flags} INCRBY k x", status=1).summary
    assert (summary["errors"], summary["retries"]) == (1, retries)


def test_a_request_that_still_waits_for_its_retry_at_the_end_counts_at_its_age(bench, start_server):
    server = start_server(maxmemory=1)
    flags = "-c 3 --duration 0.3 --drain 0 --retries 1 --retry-delay 1m INCR k"
    summary = bench.run(server, flags, status=1).summary
    assert (summary["unanswered"], summary["latency_is_lower_bound"]) == (3, True)


def test_requests_lost_with_the_server_are_sent_again_and_the_gap_is_in_their_latency(bench, start_server):
    server = start_server()
    server.client.client_pause(60000, all=False)
    run = bench.start(server, "-c 2 -n 20 --reconnect --retries 1 INCR k")
    wait_until(lambda: server.stat("blocked_clients") == 2, "both requests")
    server.kill()
    time.sleep(0.2)
    server.start()
    summary = run.finish().summary
    assert (summary["ops"], summary["retries"], summary["unanswered"], server.calls("incr")) == (20, 2, 0, 20)
    assert summary["latency_ms"]["max"] >= 200


def test_a_transaction_is_not_retried_in_parts(bench, server):
    flags = "--retries 1 --in-order --command MULTI --command 'INCR k' --command EXEC"
    assert "only single commands" in bench.run(server, flags, status=2).stderr


@pytest.mark.parametrize(("percent", "warned"), [("49.9", True), ("50", False)])
def test_a_miss_rate_above_the_threshold_is_warned_of(bench, server, percent, warned):
    server.client.set("there", 1)
    summary = bench.run(server, f"-c 1 -n 2 --miss-warning {percent} MGET there absent").summary
    assert ("miss_rate" in warnings_of(summary)) == warned
