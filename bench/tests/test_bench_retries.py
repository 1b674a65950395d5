"""Requests that fail and are sent again."""

import csv
import time
from datetime import datetime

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


@threaded
def test_each_request_that_fails_for_good_is_listed_with_its_key(bench, server, tmp_path):
    path = tmp_path / "failed.csv"
    keys = [f'a,"{number}' for number in range(0, 100, 3)]
    server.client.mset(dict.fromkeys(keys, "text"))
    flags = f"--threads 2 -c 2 -P 4 -n 100 --key-prefix 'a,\"' --key-max 99 --sequential --failures {path}"
    for retries in ("", "--retries 2 --retry-on ERR"):
        assert bench.run(server, f"{flags} {retries} INCR __key__", status=1).summary["errors"] == len(keys)
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert sorted((row["key"], row["retries"]) for row in rows) == sorted((key, n) for key in keys for n in "02")
    assert {(row["command"], row["status"]) for row in rows} == {
        ("INCR", "ERR value is not an integer or out of range")
    }
    assert datetime.fromisoformat(rows[-1]["timestamp"]).timestamp() == pytest.approx(time.time(), abs=600)


@pytest.mark.parametrize(("path", "status", "text"), [("/no/such/file", 2, "cannot write"), ("/dev/full", 1, "disk")])
def test_a_file_of_failures_that_cannot_be_written_is_an_error(bench, server, path, status, text):
    assert text in bench.run(server, f"-c 1 -n 1 --failures {path} --allow-errors INCRBY k x", status=status).stderr


def test_a_transaction_is_not_retried_in_parts(bench, server):
    flags = "--retries 1 --in-order --command MULTI --command 'INCR k' --command EXEC"
    assert "only single commands" in bench.run(server, flags, status=2).stderr


@pytest.mark.parametrize(("percent", "warned"), [("49.9", True), ("50", False)])
def test_a_miss_rate_above_the_threshold_is_warned_of(bench, server, percent, warned):
    server.client.set("there", 1)
    summary = bench.run(server, f"-c 1 -n 2 --miss-warning {percent} MGET there absent").summary
    assert ("miss_rate" in warnings_of(summary)) == warned
