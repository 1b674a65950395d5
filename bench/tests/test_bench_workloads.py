"""Mixes, sequences, scripts, blocking commands, cursors, cache-aside and replay."""

import subprocess

import pytest

from bench_driving import threaded, wait_until, warnings_of


@threaded
def test_a_mix_follows_its_weights_and_reports_each_command(bench, server):
    mix = "--command 'GET __key__' --weight 9 --command 'SET __key__ __data__'"
    summary = bench.run(server, f"--threads 2 -c 4 -P 8 -n 5000 -r 500 --seed 1 {mix}").summary
    get, put = summary["commands"]["GET"], summary["commands"]["SET"]
    assert (get["ops"], put["ops"]) == (server.calls("get"), server.calls("set"))
    assert put["ops"] == 5000 - get["ops"] == pytest.approx(500, abs=90)
    assert (get["hits"], get["misses"], put["hits"]) == (
        server.stat("keyspace_hits"),
        server.stat("keyspace_misses"),
        0,
    )


def test_each_command_of_a_mix_has_its_own_latency(bench, server):
    mix = "--in-order --command PING --weight 3 --command 'BLPOP nothing 0.1'"
    with server.watching() as received:
        commands = bench.run(server, f"-c 1 -n 8 {mix}").summary["commands"]
    assert [command.words[0] for command in received] == ["PING", "PING", "PING", "BLPOP"] * 2
    assert commands["PING"]["latency_ms"]["p50"] < 99 <= commands["BLPOP"]["latency_ms"]["min"]


@threaded
def test_a_sequence_is_counted_per_request_and_per_job_and_never_cut_short(bench, server):
    summary = bench.run(server, "--threads 2 -c 3 -P 2 -n 100 MULTI ';' INCR k ';' EXEC").summary
    assert (summary["ops"], summary["jobs"], summary["job"]["count"]) == (102, 34, 34)
    assert int(server.client.get("k")) == server.calls("exec") == 34


def test_a_job_lasts_until_its_last_reply(bench, server):
    summary = bench.run(server, "-c 1 -n 2 BLPOP nothing 0.1 ';' BLPOP nothing 0.1").summary
    assert summary["job"]["latency_ms"]["min"] >= 199


def test_an_error_inside_exec_is_an_error_and_fails_the_job(bench, server):
    server.client.lpush("list", "x")
    summary = bench.run(server, "-c 2 -n 40 MULTI ';' INCR n ';' INCR list ';' EXEC", status=1).summary
    assert (summary["ops"], summary["jobs"], summary["errors_by_kind"]) == (30, 0, {"WRONGTYPE": 10})
    assert summary["commands"]["EXEC"]["errors"] == server.errors("WRONGTYPE")


@pytest.mark.parametrize("protocol", ["", "-3"])
def test_hits_and_misses_inside_exec_agree_with_the_server(bench, server, protocol):
    server.client.set("there", "v")
    flags = f"{protocol} -c 2 -n 50 MULTI ';' GET there ';' GET gone ';' GET there ';' EXEC"
    summary = bench.run(server, flags).summary
    assert (summary["hits"], summary["misses"]) == (server.stat("keyspace_hits"), server.stat("keyspace_misses"))
    assert summary["hits"] == 20


def test_a_script_is_loaded_from_its_file_and_run_by_its_sha(bench, server, tmp_path):
    (tmp_path / "add.lua").write_text("return redis.call('INCRBY', KEYS[1], ARGV[1])")
    server.client.script_flush()
    summary = bench.run(server, f"-c 3 -n 50 --script {tmp_path}/add.lua EVALSHA __sha__ 1 total 2").summary
    assert (summary["ops"], server.calls("evalsha"), server.client.get("total")) == (50, 50, b"100")


def test_a_script_that_does_not_compile_stops_the_run_before_it_starts(bench, server, tmp_path):
    (tmp_path / "bad.lua").write_text("return (")
    run = bench.run(server, f"-c 1 --script {tmp_path}/bad.lua EVALSHA __sha__ 0", status=1)
    assert "SCRIPT LOAD was refused" in run.stderr


def test_blocked_clients_are_answered_when_data_comes(bench, server):
    run = bench.start(server, "-c 3 -n 3 BLPOP queue 0")
    wait_until(lambda: server.stat("blocked_clients") == 3, "the clients to block")
    server.client.rpush("queue", 1, 2, 3)
    assert (run.finish().summary["ops"], server.client.llen("queue")) == (3, 0)


def test_wait_takes_its_timeout_when_there_is_no_replica(bench, server):
    commands = bench.run(server, "-c 2 -n 4 SET k v ';' WAIT 1 100").summary["commands"]
    assert commands["WAIT"]["ops"] == 2
    assert commands["WAIT"]["latency_ms"]["min"] >= 99


def test_scan_follows_its_cursor_and_starts_over_at_the_end(bench, server):
    server.client.mset({f"k{number}": 1 for number in range(200)})
    server.client.mget([f"k{number}" for number in range(200)])  # finishes the rehash, which changes cursors
    cursors = [0]
    while cursor := server.client.scan(cursors[-1], count=20)[0]:
        cursors.append(cursor)
    with server.watching() as received:
        bench.run(server, f"-c 1 -n {2 * len(cursors)} SCAN __cursor__ COUNT 20")
    assert [int(command.words[1]) for command in received] == cursors * 2


@threaded
def test_cache_aside_sets_each_key_that_missed(bench, server):
    flags = "--threads 2 -c 4 -P 4 -n 1000 -r 100 --sequential -d 7 --cache-aside -t get"
    summary = bench.run(server, flags).summary
    assert summary["misses"] == server.calls("set") == summary["commands"]["SET"]["ops"] >= 100
    assert (summary["jobs"], summary["ops"]) == (1000, 1000 + summary["misses"])
    assert summary["hits"] == server.stat("keyspace_hits") > 0
    assert [len(value) for value in server.client.mget(server.client.keys())] == [7] * 100


def test_valkeys_placeholders_keep_their_number_through_a_sequence(bench, server):
    flags = "-c 1 -n 100 -r 1000000 -d 5 --seed 1 SET a:__rand_1st__ __data__ ';' HSET h __rand_1st__ __rand_2nd__"
    with server.watching() as received:
        bench.run(server, flags)
    jobs = [(put.words, hset.words) for put, hset in zip(received[::2], received[1::2], strict=True)]
    assert all(put[1] == f"a:{hset[2]}" and hset[2] != hset[3] and len(put[2]) == 5 for put, hset in jobs)
    assert len({put[1] for put, _ in jobs}) == 50


@pytest.fixture
def capture(server, tmp_path):
    """Records, with redis-cli, what is sent while the caller's function runs. Leaves the server empty."""

    def record(send):
        path = tmp_path / "capture.txt"
        with path.open("wb") as file:
            cli = subprocess.Popen(["redis-cli", *server.flags.split(), "monitor"], stdout=file)
        try:
            wait_until(lambda: path.read_bytes().startswith(b"OK"), "redis-cli")
            send(server.client)
            server.client.echo("the end")
            wait_until(lambda: path.read_bytes().endswith(b'"the end"\n'), "the capture")
        finally:
            cli.kill()
            cli.wait()
        server.reset()
        return path

    return record


def test_a_replayed_capture_rebuilds_the_same_data(bench, server, capture):
    awkward = bytes(range(256)) + b' "quoted" \\ __rand_int__'

    def send(client):
        client.set(awkward, awkward)
        client.rpush("list", "", ";", "a b")
        client.eval("return redis.call('INCR', KEYS[1])", 1, "scripted")
        client.pipeline().incr("n").incr("n").execute()
        client.pipeline(transaction=False).select(2).set("elsewhere", 1).select(0).execute()

    summary = bench.run(server, f"-c 1 --replay {capture(send)}").summary
    assert server.client.mget(awkward, "scripted", "n", "elsewhere") == [awkward, b"1", b"2", None]
    assert server.client.lrange("list", 0, -1) == [b"", b";", b"a b"]
    assert server.stat("db2")["keys"] == 1
    assert "replay_skipped" in warnings_of(summary)


@pytest.mark.parametrize(
    ("lines", "flags", "status"),
    [
        (['[0 c] "del" "precious"', '[20 c] "flushdb"'], "--replay {}", 1),
        (['[0 c] "multi"', '[1 c] "select" "1"', '[1 c] "flushdb"', '[1 c] "exec"'], "--replay {}", 2),
        ([], "-n 2 select 20 ';' flushdb", 1),
    ],
)
def test_nothing_runs_in_a_database_that_it_was_not_meant_for(bench, server, tmp_path, lines, flags, status):
    (path := tmp_path / "capture").write_text("".join(f"1.0 {line}\n" for line in lines))
    server.client.set("precious", 1)
    assert "--dbnum" in bench.run(server, f"-c 1 {flags.format(path)}", status=status).stderr
    assert server.client.keys() == [b"precious"]


@threaded
def test_threads_replay_each_line_once(bench, server, capture):
    path = capture(lambda client: [client.incr(f"k{number}") for number in range(50)])
    assert bench.run(server, f"--threads 2 -c 5 --replay {path}").summary["ops"] == 51
    assert server.client.mget([f"k{number}" for number in range(50)]) == [b"1"] * 50


def test_replay_speed_keeps_the_timing_of_the_capture(bench, server, capture):
    path = capture(lambda client: (client.ping(), client.blpop("nothing", 0.01), client.wait(1, 400)))
    times = [float(line.split()[0]) for line in path.read_text().splitlines()[1:]]
    with server.watching() as received:
        summary = bench.run(server, f"-c 4 --replay {path} --replay-speed 2").summary
    assert received[-1].words == ["ECHO", "the end"]
    assert received[-1].time - summary["began"] > (times[-1] - times[0]) / 2 - 0.01


@pytest.mark.parametrize("keys", [0, 3])
def test_functions_are_loaded_and_called_as_valkey_benchmark_does(bench, server, keys):
    bench.run(server, "-c 2 -n 10 -t function_load --num-functions 7")
    assert server.client.fcall("foo7", 0) == 0
    server.client.function_flush()
    with server.watching() as received:
        summary = bench.run(server, f"-c 2 -n 10 -t fcall --num-keys-in-fcall {keys}").summary
    server.client.function_flush()
    calls = [list(command.words) for command in received if command.words[0] == "FCALL"]
    assert calls == [["FCALL", "foo1", str(keys), *["key1", "key2", "key3"][:keys]]] * summary["ops"] != []
