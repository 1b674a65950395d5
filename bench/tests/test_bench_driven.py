"""The driven mode, in which another program holds the clock."""

import time

import pytest

from bench_driving import plain_only, threaded


@threaded
def test_nothing_is_sent_before_go_and_next_moves_to_the_next_test(bench, server):
    run = bench.start(server, "--driven --threads 2 -c 4 -n 100 -t set,get")
    assert run.wait_for("ready")["test"] == "SET"
    assert server.calls("set") == 0
    done = run.go()
    assert (done["ops"], done["finished"], server.calls("set")) == (100, True, 100)
    run.tell("next")
    assert run.wait_for("ready", 2)["test"] == "GET"
    assert run.go()["hits"] == 100
    run.tell("next")
    assert [summary["ops"] for summary in run.finish().records("summary")] == [100, 100]
    assert run.stdout == (run.folder / "json").read_text()


@threaded
def test_the_window_is_the_sum_of_the_bursts_without_the_pauses(bench, server):
    run = bench.start(server, "--driven --threads 2 -c 4 --duration 50 --drain 30 INCR k")
    first = run.go("go for 50ms")
    time.sleep(0.1)
    assert int(server.client.get("k") or 0) == first["ops"]
    second = run.go("go for 50ms")
    summary = run.finish().summary
    assert summary["ops"] == first["ops"] + second["ops"] == int(server.client.get("k"))
    assert summary["seconds"] == pytest.approx(first["seconds"] + second["seconds"], abs=1e-5)
    assert second["began"] >= first["began"] + first["seconds"] + 0.09
    assert not second["finished"]


@threaded
def test_bursts_share_one_count_and_one_walk_through_the_keys(bench, server):
    run = bench.start(server, "--driven --threads 2 -c 2 -n 2001 -r 2001 --sequential --drain 30 -t set")
    run.go("go for 2ms")
    assert run.go()["finished"]
    assert run.go()["ops"] == 0
    assert run.finish().summary["ops"] == server.client.dbsize() == 2001


@threaded
def test_bursts_take_up_a_ramp_of_rate_where_it_was(bench, server):
    run = bench.start(server, "--driven --threads 2 -c 10 --ramp-rps 0 --rps 1000 --ramp 0.4 --duration 50 PING")
    bursts = [run.go("go for 0.2") for _ in range(3)]
    due = [burst["ops"] + burst["unsent"] + burst["unanswered"] for burst in bursts]
    assert due == pytest.approx([50, 150, 200], abs=1)
    assert run.finish().summary["ops"] == sum(burst["ops"] for burst in bursts)


def test_go_at_starts_at_that_instant(bench, server):
    run = bench.start(server, "--driven -c 1 -n 5 PING")
    run.wait_for("ready")
    instant = time.time() + 0.3
    with server.watching() as received:
        done = run.go(f"go at {instant}")
    assert instant - 0.005 <= done["began"] <= received[0].time + 0.005
    assert done["began"] + done["seconds"] <= time.time()
    assert run.finish().summary["ops"] == 5


@plain_only
def test_a_pause_between_bursts_is_no_part_of_a_handshake(bench, server):
    run = bench.start(server.tls_flags, "--driven -k 0 -c 4 --duration 50 --connect-timeout 1 PING")
    run.go("go for 100ms")
    time.sleep(1.1)
    run.go("go for 100ms")
    summary = run.finish().summary
    assert summary["handshake"]["latency_ms"]["max"] < 1000
    assert summary["full_handshakes"] == summary["connects"]


def test_the_end_of_input_before_go_ends_it_without_load(bench, server):
    run = bench.start(server, "--driven -c 2 INCR k")
    run.wait_for("ready")
    assert run.finish().records("summary") == []
    assert server.calls("incr") == 0


@threaded
def test_the_end_of_input_during_a_run_ends_it_with_its_result(bench, server):
    run = bench.start(server, "--driven --threads 2 -c 2 --duration 50 --drain 30 --slice 20ms INCR k")
    run.tell("go")
    run.wait_for_load()
    summary = run.finish().summary
    assert summary["ops"] == int(server.client.get("k"))
    assert summary["seconds"] < 40


@pytest.mark.parametrize("line", ["run", "go for", "go for ever"])
def test_an_unknown_instruction_is_bad_usage(bench, server, line):
    run = bench.start(server, "--driven -c 1 PING")
    run.tell(line)
    run.process.wait(30)
    assert "--driven" in run.finish(2).stderr
