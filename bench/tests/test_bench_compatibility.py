"""redis-benchmark's command lines, and the scripts that read its output, keep working."""

import csv
import os
import pty
import re
import signal
import subprocess

from bench_driving import PATIENCE, threaded, wait_until


def redis_benchmark(server, flags):
    command = ["redis-benchmark", *f"{server.flags} {flags}".split()]
    return subprocess.check_output(command, timeout=PATIENCE).decode()


def keys_left(server):
    """Without the stream of XADD, a test that redis-benchmark gained in 7.2."""
    return {key: server.client.type(key) for key in server.client.scan_iter() if key != b"mystream"}


def shape(text):
    """What a terminal would leave of the lines, with each number reduced to its count of decimals."""
    lines = [line.split("\r")[-1] for line in text.split("\n")]
    kept = [line for line in lines if line.strip() and "XADD" not in line]
    return [re.sub(r"\d+\.(\d+)|inf", lambda number: "0." + "0" * len(number[1] or "00"), line) for line in kept]


def test_the_built_in_tests_have_the_names_columns_and_keys_of_redis_benchmark(bench, server):
    theirs, their_keys = redis_benchmark(server, "-c 2 -n 100 --csv"), keys_left(server)
    server.reset()
    assert shape(bench.run(server, "-c 2 -n 100 --csv").stdout) == shape(theirs)
    assert keys_left(server) == their_keys


def test_the_built_in_tests_send_the_commands_of_redis_benchmark(bench, server):
    def sent(received):
        words = (command.words for command in received if command.words[0] not in ("CONFIG", "XADD"))
        # Its values are random letters, so only their length can agree.
        return [[len(word) if len(word) == 2 else word for word in command] for command in words]

    with server.watching() as theirs:
        redis_benchmark(server, "-c 1 -n 1 -r 1 -d 2 -q")
    with server.watching() as ours:
        bench.run(server, "-c 1 -n 1 -r 1 -d 2 -q")
    assert sent(ours) == sent(theirs)


def test_quiet_output_has_the_lines_of_redis_benchmark(bench, server):
    flags = "-c 2 -n 100 -q -t ping,set,lrange_100"
    assert shape(bench.run(server, flags).stdout) == shape(redis_benchmark(server, flags))


def test_the_full_output_gives_the_same_numbers_as_the_json(bench, server):
    run = bench.run(server, "-c 2 -n 100 -t set")
    summary = run.summary
    assert "====== SET ======\n  100 requests completed in" in run.stdout
    rate = float(re.search(r"throughput summary: (\S+) requests per second", run.stdout)[1])
    assert abs(rate - summary["ops_per_sec"]) < 0.011
    shown = dict(zip(*(line.split() for line in run.stdout.strip().splitlines()[-2:]), strict=True))
    assert all(float(shown[name]) == summary["latency_ms"][name] for name in ("min", "p50", "p95", "p99", "max"))


def test_a_command_with_quotes_and_commas_parses_back_from_csv(bench, server):
    run = bench.run(server, """-c 1 -n 5 --csv SET k 'a,"b"'""")
    (row,) = csv.DictReader(run.stdout.splitlines())
    assert row["test"] == run.summary["test"] == 'SET k a,"b"'
    assert "warning" in run.stderr


def test_rand_int_in_a_custom_command_has_twelve_digits(bench, server):
    bench.run(server, "-c 2 -n 300 -r 3 SADD members m:__rand_int__")
    assert server.client.smembers("members") == {b"m:%012d" % number for number in range(3)}


def test_the_last_argument_can_come_from_standard_input(bench, server):
    value = bytes(range(256)) + b"\r\n;"
    bench.run(server, "-c 1 -n 2 -x SET k", stdin=value)
    assert server.client.get("k") == value


def test_json_on_standard_output_is_all_that_is_there(bench, server):
    lines = bench.run(server, "--json - -c 1 -n 5 PING").stdout.splitlines()
    assert lines[0].startswith('{"type":"start"')
    assert all(line.startswith('{"type":') for line in lines)


def test_a_loop_repeats_the_tests_until_interrupted(bench, server):
    run = bench.start(server, "-l -q -c 2 -n 20 -t set,get")
    run.wait_for("summary", 5)
    run.process.send_signal(signal.SIGINT)
    names = [summary["test"] for summary in run.finish(130).records("summary")]
    assert names[:5] == ["SET", "GET", "SET", "GET", "SET"]


@threaded
def test_idle_clients_connect_and_send_nothing(bench, server):
    with server.watching() as received:
        run = bench.start(server, "-I -c 20 --threads 2")
        wait_until(lambda: "20 idle clients" in run.stderr, "the clients")
        run.process.send_signal(signal.SIGINT)
        run.finish(130)
    assert received == []
    assert server.stat("total_connections_received") == 20 + 1


@threaded
def test_ctrl_c_writes_what_was_measured(bench, server):
    run = bench.start(server, "--threads 2 -c 4 --duration 50 --drain 30 --slice 20ms -q INCR k")
    run.wait_for_load()
    run.process.send_signal(signal.SIGINT)
    summary = run.finish(130).summary
    assert summary["interrupted"]
    assert summary["ops"] == int(server.client.get("k"))
    assert "requests per second" in run.stdout


def test_progress_shows_on_a_terminal_and_nowhere_else(bench, server):
    flags = "-c 2 --rps 1000 -n 200 --slice 50ms -t set"
    screen, terminal = pty.openpty()
    try:
        run = bench.run(server, flags, stderr=terminal)
        shown = os.read(screen, 65536).decode()
    finally:
        os.close(screen)
        os.close(terminal)
    assert re.search(r"\r\x1b\[KSET: +\d+% +\d+ ops/s +p99 [\d.]+ ms", shown)
    assert "\x1b" not in run.stdout + bench.run(server, flags).stderr
