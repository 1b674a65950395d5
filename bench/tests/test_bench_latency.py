"""Latency and rates stay true when the server stalls, the clock jumps or the generator falls behind."""

import collections
import os
import signal
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from hdrh.histogram import HdrHistogram

from bench_driving import PATIENCE, plain_only, threaded, wait_until, warnings_of

CLOCK_ERROR = 0.002  # between a summary's `began` and the server's times


def assert_scheduled(summary, received, due):
    """No request came before its time, and the latency covers how late they came. Both hold on a busy machine."""
    late = [command.time - summary["began"] - at for command, at in zip(received, due, strict=True)]
    assert min(late) > -CLOCK_ERROR
    assert statistics.mean(late) < 1.002 * summary["latency_ms"]["mean"] / 1000 + CLOCK_ERROR


@plain_only
def test_a_server_frozen_for_one_second_in_six_has_a_p99_near_940_ms(bench, server):
    with server.watching() as received:
        run = bench.start(server, "-c 1 --rps 1000 -n 6000 PING")
        run.wait_for("slice", 8)
        with server.frozen():
            time.sleep(1)
        summary = run.finish().summary
    assert summary["ops"] == len(received) == 6000
    # On one connection, a reply is read after the server took its request and before it takes the next.
    taken = [command.time - summary["began"] for command in received] + [time.time() - summary["began"]]
    least, most = (sorted(taken[number + later] - number / 1000 for number in range(6000)) for later in (0, 1))
    p99 = summary["latency_ms"]["p99"] / 1000
    assert least[5939] - CLOCK_ERROR < p99 < 1.002 * most[5940] + CLOCK_ERROR
    assert p99 > 0.93  # the slowest 60 were due in the first 60 ms of the freeze
    assert summary["from_write"]["latency_ms"]["p95"] < summary["latency_ms"]["p95"] / 2


@plain_only
def test_a_server_frozen_for_the_second_half_gives_half_the_rate(bench, server):
    run = bench.start(server, "-c 5 --duration 2 PING")
    run.wait_for("slice", 4)
    with server.frozen():
        summary = run.finish().summary
    alive = max(piece["t"] for piece in run.records("slice") if piece["ops"])
    assert summary["seconds"] == pytest.approx(2)
    assert summary["ops_per_sec"] == pytest.approx(summary["ops"] / 2)
    assert (summary["unanswered"], summary["latency_is_lower_bound"]) == (5, True)
    assert summary["latency_ms"]["max"] >= 999 * (2 - alive) > 0
    assert HdrHistogram.decode(summary["histogram"]).get_total_count() == summary["ops"] + 5


@threaded
def test_requests_that_a_frozen_server_kept_from_being_sent_are_reported(bench, server):
    run = bench.start(server, "--threads 2 -c 4 --rps 1000 --duration 1 --drain 10ms --slice 50ms PING")
    run.wait_for_load()
    with server.frozen():
        summary = run.finish().summary
    assert summary["unanswered"] == 4
    assert summary["unsent"] == 1000 - 4 - summary["ops"] > 0
    assert HdrHistogram.decode(summary["histogram"]).get_total_count() == 1000
    # One was due every millisecond, so the oldest has waited as many milliseconds as there are.
    assert summary["latency_ms"]["max"] >= 0.99 * summary["unsent"]
    assert "server fell behind" in warnings_of(summary)["rate_not_reached"]
    assert f"{summary['unsent']} unsent" in warnings_of(summary)["latency_lower_bound"]


def test_a_server_too_slow_for_the_rate_gets_the_blame(bench, server):
    summary = bench.run(server, "-c 1 --rps 200 -n 4 WAIT 1 100").summary
    assert "server fell behind" in warnings_of(summary)["rate_not_reached"]
    assert summary["latency_ms"]["max"] > 380 > summary["from_write"]["latency_ms"]["min"]


@plain_only
def test_a_generator_that_could_not_run_takes_the_blame(bench, server):
    run = bench.start(server, "-c 50 -P 10 --rps 500 --duration 1 --slice 50ms PING")
    run.wait_for_load()
    run.process.send_signal(signal.SIGSTOP)
    time.sleep(1.1)
    run.process.send_signal(signal.SIGCONT)
    assert "generator fell behind" in warnings_of(run.finish().summary)["rate_not_reached"]


@plain_only
def test_a_generator_that_stalled_and_caught_up_owns_up_to_the_tail(bench, server):
    run = bench.start(server, "--rps 200 --duration 50 --slice 50ms PING")
    run.wait_for_load()
    run.process.send_signal(signal.SIGSTOP)
    time.sleep(0.3)
    run.process.send_signal(signal.SIGCONT)
    run.wait_for("slice", 20)
    run.process.send_signal(signal.SIGINT)
    summary = run.finish(130).summary
    assert summary["send_delay"]["latency_ms"]["max"] > 250
    # On a busy machine the end of the run may be late as well, and then the stronger warning stands in.
    warnings = warnings_of(summary)
    assert "generator" in (warnings.get("generator_late") or warnings["rate_not_reached"])


@plain_only
def test_a_generator_short_of_cpu_says_that_the_limit_is_its_own(bench, server):
    run = bench.start(server, "--driven -c 200 --duration 1 --drain 30 PING")
    run.wait_for("ready")
    core = {min(os.sched_getaffinity(0))}
    spin = "import time\nend = time.monotonic() + 1.5\nwhile time.monotonic() < end: pass"
    with subprocess.Popen([sys.executable, "-c", spin]) as rival:
        os.sched_setaffinity(rival.pid, core)
        for thread in Path(f"/proc/{run.process.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), core)
            os.setpriority(os.PRIO_PROCESS, int(thread.name), 19)
        run.go()
    assert "generator's limit" in warnings_of(run.finish().summary)["generator_saturated"]


def test_a_generator_that_mostly_waits_is_not_called_saturated(bench, server):
    summary = bench.run(server, "-c 2 -n 2 BLPOP nothing 0.3").summary
    assert "generator_saturated" not in warnings_of(summary)
    assert summary["generator"]["cpu_seconds"] < 0.1


def test_only_the_late_reply_of_a_pipeline_is_slow(bench, scripted):
    last_is_due = threading.Event()

    def script(peer):
        for _ in peer.batches(10):
            peer.send(b"+OK\r\n" * 9)
            last_is_due.wait(PATIENCE)
            peer.send(b"+OK\r\n")

    run = bench.start(scripted(script), "-c 1 -P 10 -n 10 --slice 20ms GET k")
    wait_until(lambda: sum(piece["ops"] for piece in run.records("slice")) == 9, "the first nine replies")
    time.sleep(0.3)
    last_is_due.set()
    latency = run.finish().summary["latency_ms"]
    assert latency["p90"] < latency["max"] - 295


@plain_only
def test_a_step_of_the_wall_clock_has_no_effect(bench, server, tmp_path):
    library = subprocess.check_output(["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"], text=True).strip()
    offset = tmp_path / "offset"
    offset.write_text("+1d\n")
    env = {
        "LD_PRELOAD": library,
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    started = time.monotonic()
    run = bench.start(server, "-c 2 --duration 1 --slice 100ms PING", env=env)
    run.wait_for_load()
    (tmp_path / "stepped").write_text("+2d\n")
    (tmp_path / "stepped").replace(offset)
    summary = run.finish().summary
    assert summary["began"] - time.time() == pytest.approx(86400, abs=100), "the false clock was not in use"
    assert 1 <= summary["seconds"] < time.monotonic() - started
    assert summary["latency_ms"]["max"] <= 1002 * summary["seconds"]


@threaded
def test_a_total_rate_is_spread_evenly_over_time_and_connections(bench, server):
    with server.watching() as received:
        summary = bench.run(server, "--threads 2 -c 20 --rps 100 -n 120 PING").summary
    assert_scheduled(summary, received, [number / 100 for number in range(120)])
    assert set(collections.Counter(command.client for command in received).values()) <= {4, 5, 6, 7, 8}


@plain_only
def test_poisson_arrivals_vary_in_number_as_much_as_their_mean(bench, server):
    run = bench.start(server, "--driven -c 20 --rps 1000 --arrivals poisson --duration 50 --drain 30 --seed 1 PING")
    bursts = [run.go("go for 10ms") for _ in range(60)]
    due = [burst["ops"] + burst["unsent"] + burst["unanswered"] for burst in bursts]
    assert run.finish().summary["ops"] == server.calls("ping")
    # Even arrivals would put 10 in every burst. The bounds are three standard errors.
    assert statistics.mean(due) == pytest.approx(10, abs=1.2)
    assert statistics.variance(due) == pytest.approx(10, abs=5.6)


def test_a_ramp_of_rate_sends_a_quarter_of_its_requests_in_its_first_half(bench, server):
    with server.watching() as received:
        summary = bench.run(server, "-c 20 --ramp-rps 0 --rps 1000 --ramp 1 -n 500 PING").summary
    assert_scheduled(summary, received, [(number / 500) ** 0.5 for number in range(500)])


@threaded
def test_a_ramp_of_clients_adds_them_in_steps(bench, server):
    flags = "--threads 2 -c 6 --ramp-clients 2 --ramp-step 2 --ramp 0.4 --rps 500 -n 500 PING"
    with server.watching() as received:
        summary = bench.run(server, flags).summary
    first_seen = {command.client: command.time - summary["began"] for command in reversed(received)}
    joined = sorted(first_seen.values())
    assert (len(joined), summary["connects"]) == (6, 4)
    assert joined[2] > 0.19
    assert joined[4] > 0.39


def test_an_absurd_rate_ends_on_time_and_reports_what_was_not_sent(bench, server):
    summary = bench.run(server, "-c 2 --rps 1000000000 --duration 0.2 PING").summary
    assert summary["ops"] + summary["unsent"] + summary["unanswered"] == pytest.approx(2e8, abs=2)
    assert "rate_not_reached" in warnings_of(summary)


@plain_only
def test_a_paced_generator_does_not_spin_on_the_servers_core(bench, start_server):
    server = start_server()
    run = bench.start(server, "--driven --rps 2000 --duration 1 -c 4 PING")
    run.wait_for("ready")
    core = {min(os.sched_getaffinity(0))}
    os.sched_setaffinity(server.process.pid, core)
    for thread in Path(f"/proc/{run.process.pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), core)
    run.go()
    # Spinning before each of the 2000 requests would take 0.3 s.
    assert run.finish().summary["generator"]["spin_seconds"] < 0.03
