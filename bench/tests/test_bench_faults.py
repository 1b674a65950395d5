"""Servers that are missing, die, stall or send nonsense, and command lines past the limits."""

import signal
import time

import pytest

from bench_driving import plain_only, threaded, warnings_of
from bench_scripted import answering


@threaded
def test_a_closed_port_is_a_failure_that_names_the_address(bench, closed_port):
    run = bench.run(f"-p {closed_port}", "--threads 2 --connect-timeout 0 PING", status=1)
    assert f"127.0.0.1:{closed_port}: Connection refused" in run.stderr
    assert run.stdout == ""


def test_a_missing_unix_socket_is_named(bench):
    assert "no-such.sock: No such file" in bench.run(f"-s {bench.folder.parent}/no-such.sock", "PING", status=1).stderr


@threaded
def test_a_server_killed_mid_run_ends_it_and_the_partial_result_is_kept(bench, start_server):
    server = start_server()
    run = bench.start(server, "--threads 2 -c 4 --duration 50 --slice 20ms -t set,get")
    run.wait_for_load()
    server.kill()
    summary = run.finish(1).summary
    assert server.address in summary["failure"]
    assert summary["failure"] in run.stderr
    assert summary["ops"] == sum(piece["ops"] for piece in run.records("slice")) > 0
    assert summary["seconds"] < 40


@pytest.mark.parametrize("over", ["flags", "tls_flags"])
def test_a_server_that_stops_reading_lets_the_run_end_on_time_without_spinning(bench, server, over):
    run = bench.start(getattr(server, over), "--driven -c 1 -P 16 -d 1000000 --duration 0.6 --drain 0 -t set")
    run.wait_for("ready")
    with server.frozen():
        run.tell("go")
        run.wait_for("done")
        summary = run.finish(1).summary
    assert (summary["seconds"], summary["unanswered"]) == (pytest.approx(0.6), 16)
    assert summary["generator"]["cpu_seconds"] < 0.3
    assert "no request got a reply" in summary["failure"]


@pytest.mark.parametrize("flags", ["", "--ping", "--reconnect"])
def test_more_clients_than_maxclients_is_a_clear_failure(bench, start_server, flags):
    server = start_server(maxclients=10)
    server.client.connection_pool.disconnect()
    assert "maxclients" in bench.run(server, f"-c 11 --duration 30 {flags} PING", status=1).stderr


def test_a_request_that_times_out_fails_the_run_and_enters_the_latency(bench, server):
    summary = bench.run(server, "-c 1 -n 5 --timeout 0.2 BLPOP nothing 0", status=1).summary
    assert (summary["ops"], summary["timed_out"], summary["latency_is_lower_bound"]) == (0, 1, True)
    assert summary["latency_ms"]["max"] >= 200
    assert "--timeout" in summary["failure"]


def test_a_login_that_gets_no_answer_times_out(bench, server):
    with server.frozen():
        run = bench.run(server, "--ping --connect-timeout 0.1 -c 1 PING", status=1)
    assert "timed out after 0.1 s" in run.stderr


@threaded
@pytest.mark.parametrize("pace", ["", "--rps 1000"])
def test_a_restart_under_reconnect_is_a_gap_of_its_length(bench, start_server, pace):
    server = start_server()
    run = bench.start(server, f"--threads 2 -c 4 {pace} --duration 50 --slice 50ms --reconnect INCR k")
    run.wait_for_load()
    began = time.monotonic()
    server.kill()
    time.sleep(0.4)
    server.start()
    # Every thread must be back, or the run would end inside a gap.
    while server.stat("connected_clients") < 5 and time.monotonic() < began + 30:
        time.sleep(0.01)
    run.wait_for_load()
    run.wait_for_load()
    longest = time.monotonic() - began
    run.process.send_signal(signal.SIGINT)
    summary = run.finish(130).summary
    gap = max(summary["gaps"], key=lambda gap: gap["seconds"])
    assert 0.25 < gap["seconds"] < longest
    assert sum(piece["ops"] == 0 for piece in run.records("slice") if piece["t"] > gap["t"]) >= 4
    assert summary["disconnects"] == summary["connects"] == 4
    assert "connection_lost" in warnings_of(summary)
    assert not pace or summary["latency_ms"]["max"] > 350


def test_requests_lost_with_a_connection_are_reported_and_the_count_still_adds_up(bench, scripted):
    def script(peer):
        for served, _ in enumerate(peer.batches(1)):
            if served == 9:
                return
            peer.send(b"+OK\r\n")

    summary = bench.run(scripted(script), "-c 1 -n 35 --reconnect GET k").summary
    assert (summary["ops"], summary["unanswered"], summary["disconnects"]) == (32, 3, 3)


def test_a_server_that_never_comes_back_fails_the_run(bench, start_server):
    server = start_server()
    run = bench.start(server, "-c 2 --duration 50 --slice 20ms --reconnect --reconnect-for 0.2 PING")
    run.wait_for_load()
    server.kill()
    assert "still down after 0.2 s" in run.finish(1).stderr


def test_a_push_between_two_replies_leaves_them_matched_to_their_requests(bench, scripted):
    push = b">2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\nk\r\n"
    server = scripted(answering(b"$1\r\nv\r\n" + push + b"-ERR no\r\n" + push, batch=2))
    commands = bench.run(server, "-c 1 -n 20 --allow-errors GET k ';' INCR k").summary["commands"]
    assert (commands["GET"]["hits"], commands["GET"]["errors"], commands["INCR"]["errors"]) == (10, 0, 10)


def test_replies_cut_at_every_byte_are_counted_right(bench, scripted):
    replies = b"$5\r\n+OK\r\n\r\n$-1\r\n_\r\n-ERR no\r\n+OK\r\n:12\r\n*2\r\n*1\r\n$0\r\n\r\n%1\r\n+a\r\n,1.5\r\n"

    def script(peer):
        for _ in peer.batches(7):
            for byte in replies:
                peer.send(bytes([byte]))
                time.sleep(0.001)

    summary = bench.run(scripted(script), "-c 1 -P 7 -n 14 --allow-errors GET k").summary
    assert (summary["ops"], summary["errors"], summary["hits"], summary["misses"]) == (12, 2, 6, 4)
    assert summary["bytes_received"] == 2 * len(replies)


NONSENSE = {
    "garbage": b"HTTP/1.1 400 Bad Request\r\n\r\n",
    "endless nesting": b"*1\r\n" * 100000,
    "a huge string": b"$99999999999999\r\n",
    "a huge array": b"*99999999999999\r\n",
    "an endless line": b"+" + b"x" * 2**21,
    "a reply too many": b"+OK\r\n+OK\r\n",
}


@pytest.mark.parametrize("name", NONSENSE)
def test_nonsense_is_a_protocol_error(bench, scripted, name):
    assert "protocol error" in bench.run(scripted(answering(NONSENSE[name])), "-c 1 -n 1 GET k", status=1).stderr


@plain_only
def test_a_reply_larger_than_the_memory_allowed_is_counted(bench, scripted):
    def script(peer):
        for _ in peer.batches(1):
            peer.send(b"$%d\r\n" % (200 * 2**20))
            for _ in range(200):
                peer.send(bytes(2**20))
            peer.send(b"\r\n")

    run = bench.run(scripted(script), "-c 1 -n 1 GET k", wrapper=["prlimit", f"--data={64 * 2**20}"])
    assert run.summary["hits"] == 1


def test_json_that_cannot_be_written_is_a_failure(bench, server):
    assert "incomplete" in bench.run(server, "--json /dev/full -c 1 -n 5 PING", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("-c 1000001", "-c"),
        ("-P 1000001", "-P"),
        ("--threads 10001", "--threads"),
        ("-d 1073741825", "-d"),
        ("-c 200 -P 1000000 -d 1000000 -t set", "lower -c, -P or -d"),
        ("-n 5 --duration 1", "--duration"),
        ("--threads 2 --rps 100 --ramp-clients 1 --duration 1", "--ramp-clients"),
        ("--tls --cacert no-such.pem", "--cacert"),
        ("--tls --tls-ciphers NO-SUCH", "--tls-ciphers"),
        ("--no-such-flag", "--no-such-flag"),
    ],
)
def test_bad_usage_is_refused_by_name_before_any_connection(bench, server, flags, named):
    assert named in bench.run(server, flags, status=2).stderr
    assert server.stat("total_connections_received") == 0


def test_more_clients_than_open_files_are_refused_with_the_remedy(bench, server):
    assert "ulimit" in bench.run(server, "-c 500 PING", wrapper=["prlimit", "--nofile=100"], status=2).stderr
