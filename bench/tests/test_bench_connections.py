"""The ways to reach a server and log in."""

import time

import pytest

from bench_driving import threaded


def test_ipv6_works_by_flag_and_by_uri(bench, start_server):
    server = start_server(bind="::1")
    run = bench.run(server, "-h ::1 -c 2 -n 10 INCR k")
    bench.run(f"-u redis://[::1]:{server.port}", "-c 2 -n 10 INCR k")
    assert run.records("start")[0]["address"] == f"[::1]:{server.port}"
    assert server.client.get("k") == b"20"


def test_a_host_name_is_resolved(bench, server):
    assert bench.run(server, "-h localhost -c 2 -n 10 INCR k").summary["ops"] == server.calls("incr") == 10


def test_a_unix_socket_works(bench, server):
    assert bench.run(f"-s {server.socket}", "-c 2 -n 10 INCR k").summary["ops"] == server.calls("incr") == 10


def test_more_clients_than_a_unix_socket_has_backlog_wait_their_turn(bench, start_server):
    server = start_server(tcp_backlog=4)
    with server.frozen():
        run = bench.start(f"-s {server.socket}", "-c 50 -n 100 --connect-timeout 30 INCR k")
        time.sleep(0.3)
    assert run.finish().summary["ops"] == server.calls("incr") == 100


@pytest.mark.parametrize("batch", [1, 3])
def test_only_a_batch_of_connections_is_being_opened_at_one_time(bench, scripted, batch):
    waiting, counts = [], []

    def slow_to_greet(peer):
        for words in peer.requests():
            if words == [b"PING"]:
                waiting.append(peer)
                counts.append(len(waiting))
                time.sleep(0.1)
                waiting.remove(peer)
            peer.send(b"+PONG\r\n")

    bench.run(scripted(slow_to_greet), f"-c 6 --connect-batch {batch} --ping -n 6 GET k")
    assert (len(counts), max(counts)) == (6, batch)


def test_dbnum_selects_the_database_on_every_new_connection(bench, server):
    bench.run(server, "--dbnum 3 -k 0 -c 2 -n 10 -r 10 --sequential -t set")
    assert {name: database["keys"] for name, database in server.client.info("keyspace").items()} == {"db3": 10}


def test_a_database_that_does_not_exist_is_a_failure(bench, server):
    assert "SELECT was refused" in bench.run(server, "--dbnum 99 -c 1 -n 1 PING", status=1).stderr


def test_a_password_comes_from_a_flag_the_environment_or_a_uri_and_is_never_shown(bench, start_server):
    server = start_server(requirepass="s3cr@t")
    runs = [
        bench.run(server, "-a s3cr@t -c 2 -n 10 INCR k", env={"REDISCLI_AUTH": "overruled"}),
        bench.run(server, "-c 2 -n 10 INCR k", env={"REDISCLI_AUTH": "s3cr@t"}),
        bench.run(f"-u redis://:s3cr%40t@{server.address}/0", "-c 2 -n 10 INCR k"),
        bench.run(server, "-a s3cr3t-wrong -c 2 -n 10 INCR k", status=1),
    ]
    assert server.client.get("k") == b"30"
    assert "WRONGPASS" in runs[-1].stderr
    assert not any("s3cr" in run.stdout + run.stderr + (run.folder / "json").read_text() for run in runs)


def test_a_user_allowed_only_get_and_set_has_a_clean_run(bench, start_server):
    server = start_server(requirepass="admin")
    server.client.execute_command("ACL", "SETUSER", "app", "on", ">pw", "~*", "+get", "+set")
    flags = "-c 2 -n 10 -t set,get"
    runs = [
        bench.run(server, f"--user app -a pw {flags}"),
        bench.run(f"-u rediss://app:pw@localhost:{server.tls_port}", f"--cacert {server.certificates.ca} {flags}"),
    ]
    assert [(summary["ops"], summary["errors"]) for run in runs for summary in run.records("summary")] == [(10, 0)] * 4


def test_resp3_is_negotiated_and_its_maps_are_single_replies(bench, server):
    server.client.hset("h", mapping={"a": 1, "b": 2})
    summary = bench.run(server, "-3 -c 2 -P 4 -n 50 HGETALL h").summary
    assert (summary["ops"], summary["hits"], server.calls("hello")) == (50, 50, 2)
    assert summary["bytes_received"] == 50 * len(b"%2\r\n" + b"$1\r\na\r\n" * 4)


def test_invalidation_pushes_from_a_real_server_are_not_replies(bench, server):
    summary = bench.run(server, "-3 --enable-tracking -c 4 -P 4 -n 400 GET k ';' INCR k").summary
    assert (summary["ops"], summary["commands"]["INCR"]["ops"]) == (400, 200)
    assert (summary["commands"]["GET"]["hits"], summary["misses"]) == (199, 1)


@threaded
@pytest.mark.parametrize(("flags", "connections"), [("-k 0", 120), ("-k 0 -P 4", 30), ("--reconnect-every 10", 12)])
def test_churn_opens_as_many_connections_as_the_server_saw(bench, server, flags, connections):
    summary = bench.run(server, f"--threads 2 -c 2 -n 120 {flags} INCR k").summary
    assert server.stat("total_connections_received") == connections
    assert summary["connects"] == summary["connect"]["count"] == connections - 2
    assert (summary["ops"], summary["disconnects"]) == (120, 0)


@threaded
@pytest.mark.parametrize("flags", ["-k 0", "--reconnect-every 3 -P 2"])
def test_a_rate_limit_together_with_reconnects_finishes(bench, server, flags):
    summary = bench.run(server, f"--threads 2 -c 5 --rps 1000 -n 101 {flags} INCR k").summary
    assert summary["ops"] == server.calls("incr") == 101
