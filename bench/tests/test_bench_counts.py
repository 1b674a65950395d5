"""What the generator counts agrees with what the server did."""

import pytest
from hdrh.histogram import HdrHistogram

from bench_driving import plain_only, threaded, warnings_of


def samples(record):
    return HdrHistogram.decode(record["histogram"]).get_total_count()


@threaded
@pytest.mark.parametrize("flags", ["", "--threads 3", "--sliding", "--threads 2 --rps 50000", "-k 0"])
def test_a_count_that_pipeline_and_clients_do_not_divide_is_exact(bench, server, flags):
    summary = bench.run(server, f"-n 1003 -P 16 -c 7 {flags} INCR k").summary
    assert int(server.client.get("k")) == summary["ops"] == summary["jobs"] == 1003


@threaded
@pytest.mark.parametrize(("flags", "count"), [("-c 4 -n 4", 4), ("-c 50 -n 3", 3), ("-c 50 -n 3 --threads 4", 3)])
def test_a_handful_of_requests_gives_a_finite_rate(bench, server, flags, count):
    summary = bench.run(server, f"{flags} INCR k").summary
    assert server.calls("incr") == summary["ops"] == count
    assert summary["ops_per_sec"] == pytest.approx(count / summary["seconds"], rel=0.01)
    assert "few_samples" in warnings_of(summary)


def test_per_client_counts_for_each_client(bench, server):
    with server.watching() as received:
        bench.run(server, "-c 3 -n 20 --per-client INCR k")
    clients = [command.client for command in received]
    assert [clients.count(client) for client in set(clients)] == [20, 20, 20]


@threaded
def test_the_window_ends_at_the_last_reply_and_not_with_the_slice(bench, server):
    summary = bench.run(server, "--threads 2 -c 2 -n 10 --slice 10s PING").summary
    assert summary["latency_ms"]["max"] / 1001 <= summary["seconds"] < 5


@threaded
def test_slices_sum_to_the_total_when_clients_finish_unevenly(bench, server):
    run = bench.run(server, "--threads 2 -c 3 -n 10001 --slice 10ms -r 100 -t set")
    slices, summary = run.records("slice"), run.summary
    for count in ("ops", "jobs", "bytes_sent", "bytes_received"):
        assert sum(piece[count] for piece in slices) == summary[count]
    assert sum(piece["seconds"] for piece in slices) == pytest.approx(summary["seconds"], abs=1e-5)
    assert [piece["t"] for piece in slices[:-1]] == pytest.approx([0.01 * n for n in range(1, len(slices))])
    assert all(samples(piece) == piece["ops"] for piece in slices[-5:])


@threaded
def test_slices_in_which_nothing_completes_are_written_as_empty(bench, server):
    slices = bench.run(server, "--threads 2 -c 2 -n 2 --slice 50ms BLPOP nothing 0.3").records("slice")
    assert [(piece["ops"], piece["seconds"], samples(piece)) for piece in slices[:5]] == [(0, 0.05, 0)] * 5
    assert sum(piece["ops"] for piece in slices) == 2


@plain_only
def test_ops_last_second_is_the_count_of_the_last_second_and_scaled_before_that(bench, server):
    slices = bench.run(server, "--threads 2 -c 2 --duration 1.6 --rps 3000 --arrivals poisson PING").records("slice")
    ops = [piece["ops"] for piece in slices]
    for index, piece in enumerate(slices[:6]):
        expected = sum(ops[max(0, index - 3) : index + 1]) / min(piece["t"], 1)
        assert piece["ops_last_second"] == pytest.approx(expected, abs=0.5)


@plain_only
def test_byte_counts_past_four_gibibytes_agree_with_the_server(bench, server):
    server.client.set("big", bytes(2**20))
    server.client.config_resetstat()
    summary = bench.run(server, "-c 2 -n 4200 GET big").summary
    stats = server.client.info("stats")
    assert summary["bytes_received"] == 4200 * len(b"$1048576\r\n" + bytes(2**20) + b"\r\n") > 2**32
    # The server's figures include the test's own two commands.
    assert 0 <= stats["total_net_output_bytes"] - summary["bytes_received"] < 100
    assert 0 <= stats["total_net_input_bytes"] - summary["bytes_sent"] < 100


@pytest.mark.parametrize("over", ["flags", "tls_flags"])
@pytest.mark.parametrize("refill", ["", "--sliding"])
def test_requests_larger_than_the_socket_buffer_arrive_whole(bench, server, over, refill):
    flags = f"-c 1 -P 8 {refill} -n 24 -r 24 --sequential -d 1500001 --data-fill abc -t set"
    summary = bench.run(getattr(server, over), flags).summary
    assert summary["ops"] == server.client.dbsize() == 24
    assert set(server.client.mget(server.client.keys())) == {(b"abc" * 500001)[:1500001]}


@pytest.mark.parametrize(
    ("config", "command", "kind"),
    [({"requirepass": "secret"}, "GET k", "NOAUTH"), ({}, "NO-SUCH k", "ERR"), ({"maxmemory": 1}, "SET k v", "OOM")],
)
def test_errors_are_counted_by_kind_and_never_as_operations(bench, start_server, config, command, kind):
    server = start_server(**config)
    server.client.config_resetstat()
    run = bench.run(server, f"-c 3 -n 100 {command}", status=1)
    summary = run.summary
    assert (summary["ops"], summary["ops_per_sec"], summary["jobs"], samples(summary)) == (0, 0, 0, 0)
    assert summary["errors_by_kind"] == {kind: server.errors(kind)} == {kind: 100}
    assert kind in warnings_of(summary)["error_replies"]
    remedy = {"NOAUTH": "asks for a password", "OOM": "at its maxmemory"}.get(kind, "--allow-errors")
    assert remedy in run.stderr.splitlines()[-1]


@threaded
def test_allow_errors_accepts_them_and_still_reports_them(bench, server):
    summary = bench.run(server, "--threads 2 -c 2 -n 100 --allow-errors NO-SUCH").summary
    assert (summary["ops"], summary["errors"], summary["errors_by_kind"]) == (0, 100, {"ERR": 100})


@pytest.mark.parametrize("flags", ["-t get", "-t get -3", "-t mget", "-t mget -3", "-t get -P 16"])
def test_hits_and_misses_in_a_half_filled_keyspace_agree_with_the_server(bench, server, flags):
    server.client.mset({f"key:{number:012}": "" if number % 4 else "v" for number in range(0, 100, 2)})
    summary = bench.run(server, f"-c 4 -n 500 -r 100 {flags}").summary
    assert summary["hits"] == server.stat("keyspace_hits") > 0
    assert summary["misses"] == server.stat("keyspace_misses") > 0


def test_reading_an_empty_keyspace_is_a_warning(bench, server):
    run = bench.run(server, "-c 2 -n 50 -r 100 -t get")
    assert warnings_of(run.summary)["all_misses"] in run.stderr


def test_without_a_range_there_is_one_key_and_the_output_says_so(bench, server):
    run = bench.run(server, "-c 2 -n 50 -t set")
    assert server.client.keys() == [b"key:__rand_int__"]
    assert warnings_of(run.summary)["one_key"] in run.stderr


@threaded
def test_warm_up_stays_out_of_the_result_many_times_over(bench, server):
    tests = "ping_mbulk,set,get,incr,lpush,rpush,lpop,rpop,sadd,hset,spop,zadd"
    summaries = bench.run(server, f"--threads 3 -c 6 -P 4 -n 501 --warmup 10ms --drain 30 -t {tests}").records(
        "summary"
    )
    assert len(summaries) == 12
    for summary in summaries:
        (command,) = summary["commands"]
        assert samples(summary) == summary["ops"] == 501
        assert server.calls(command.lower()) == 501 + summary["warmup"]["ops"]
    assert sum(summary["warmup"]["ops"] for summary in summaries) > 0


@threaded
def test_a_timed_run_counts_every_request_that_the_server_ran(bench, server):
    summary = bench.run(server, "--threads 2 -c 4 -P 8 --duration 0.2 --drain 30 INCR k").summary
    assert summary["ops"] == int(server.client.get("k"))
    assert summary["seconds"] >= 0.2
    assert not summary["latency_is_lower_bound"]


@pytest.mark.parametrize("pattern", ["sequential", "partitioned"])
def test_the_parts_of_a_load_add_up_to_the_whole(bench, server, pattern):
    flags = f"--threads 2 -c 7 -P 3 -n 1003 -r 1003 --key-pattern {pattern} -t set"
    counts = [bench.run(server, f"--part {part}/3 {flags}").summary["ops"] for part in (1, 2, 3)]
    assert counts == [430, 287, 286]  # three clients of seven, two and two
    assert server.client.dbsize() == 1003


def test_the_start_record_names_every_counter_and_timing(bench, server):
    run = bench.run(server.tls_flags, "-c 2 -n 40 -k 0 --rps 2000 PING ';' PING")
    (start,), summary = run.records("start"), run.summary
    timings = {name for name, value in summary.items() if isinstance(value, dict) and "histogram" in value}
    assert set(start["timings"]) >= timings == {"from_write", "send_delay", "job", "connect", "handshake"}
    assert {"ops", "disconnects"} < set(start["counters"])
    for name in start["counters"]:
        assert summary[name] == sum(record[name] for record in run.records("slice"))
