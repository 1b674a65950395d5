"""Live metrics, held against the server's own counts and read by a real Prometheus."""

import json
import re
import signal
import socket
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client.parser import text_string_to_metric_families

from bench_servers import Certificates, Server
from processes import wait_for
from respmeter.errors import UsageError
from respmeter.installed import generator_path
from respmeter.live import generator
from respmeter.live.exporters import Exporters
from respmeter.memtier import translate
from respmeter.results.generator.histogram import Histogram
from respmeter.results.reader import read_study
from respmeter.rig.host.probes import free_port


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(Server(Certificates(tmp_path_factory.mktemp("certificates")))) as server:
        yield server


@pytest.fixture
def statsd():
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.setblocking(False)
        yield listener


def counters_of(listener):
    totals = Counter()
    with suppress(BlockingIOError):
        while True:
            for line in listener.recv(65536).decode().splitlines():
                name, value, kind = re.fullmatch(r"([\w.-]+):([\d.]+)\|([cg])", line).groups()
                totals[name] += int(value) if kind == "c" else 0
    return totals


def get(url):
    with build_opener(ProxyHandler({})).open(url, timeout=60) as page:
        return page.read().decode()


def query(port, expression):
    with suppress(OSError):
        return json.loads(get(f"http://127.0.0.1:{port}/api/v1/query?{urlencode({'query': expression})}"))["data"][
            "result"
        ]


def test_a_real_prometheus_has_the_servers_counts_and_the_generators_latency(server, tmp_path):
    ours, theirs, records = free_port(), free_port(), tmp_path / "run.jsonl"
    job = {"job_name": "respmeter", "scrape_interval": "200ms", "static_configs": [{"targets": [f"127.0.0.1:{ours}"]}]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    argv = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    argv.append(f"--web.listen-address=127.0.0.1:{theirs}")
    with subprocess.Popen(argv, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
        try:
            with Exporters.parse(str(ours), None).open() as outputs:
                server.client.config_resetstat()
                flags = f"{server.flags} -n 3000 --rps 2500 -c 3 --allow-errors --json {records}".split()
                assert generator.run([*flags, "--command", 'GET "a b"', "--command", "NONESUCH"], outputs) == 0
                summary = json.loads(records.read_text().splitlines()[-1])
                calls = server.client.info("commandstats")["cmdstat_get"]["calls"]
                (found,) = wait_for(lambda: query(theirs, f"respmeter_operations_total == {calls}"))

                def value(expression):
                    return float(query(theirs, expression)[0]["value"][1])

                labels = {"server": server.address, "setup": "plain", "workload": "bench", "test": summary["test"]}
                assert found["metric"].items() >= labels.items()
                assert value("respmeter_errors_total") == server.client.info("errorstats")["errorstat_ERR"]["count"]
                assert value("respmeter_misses_total") == server.client.info("stats")["keyspace_misses"]
                assert value("respmeter_latency_seconds_count") == Histogram.decode(summary["histogram"]).count
                mean = value("1000 * respmeter_latency_seconds_sum / respmeter_latency_seconds_count")
                assert mean == pytest.approx(summary["latency_ms"]["mean"], rel=0.01)
                median = value("1000 * histogram_quantile(0.5, respmeter_latency_seconds_bucket)")
                assert 0.59 < median / summary["latency_ms"]["p50"] < 1.7  # within a bucket
        finally:
            prometheus.kill()


def test_bench_serves_while_it_runs_and_an_interrupt_keeps_its_results(respmeter, server, statsd):
    flags = [*server.flags.split(), "--rps", 500, "--duration", 120, "-c", 2, "--json", "run.jsonl", "-t", "set"]
    bench = respmeter.start("bench", "--prometheus=0", *flags, "--statsd", statsd.getsockname()[1])
    try:
        url = re.fullmatch(r"Prometheus metrics: (http://127.0.0.1:\d+/metrics)\n", bench.stderr.readline())[1]
        wait_for(lambda: re.search(r"^respmeter_operations_total\{.*\} [1-9]", get(url), re.MULTILINE))
        assert "respmeter_latency_seconds" in [family.name for family in text_string_to_metric_families(get(url))]
    finally:
        bench.send_signal(signal.SIGINT)
    assert "SET" in respmeter.finish(bench, 130).out
    summary = json.loads((respmeter.folder / "run.jsonl").read_text().splitlines()[-1])
    assert counters_of(statsd)[f"respmeter.127_0_0_1_{server.port}.plain.bench.SET.operations"] == summary["ops"]


def test_a_word_of_the_command_is_not_taken_for_a_live_flag(respmeter, server):
    respmeter("bench", *server.flags.split(), "-n", 1, "-c", 1, "set", "--statsd", "--prometheus")
    assert server.client.get("--statsd") == b"--prometheus"


def test_the_generator_alone_says_where_the_live_flags_belong():
    done = subprocess.run([generator_path(), "--prometheus", "9121"], capture_output=True, text=True)
    assert (done.returncode, "`respmeter bench`" in done.stderr) == (2, True)


def test_variants_in_turns_are_counted_apart_and_a_log_gets_plain_lines(respmeter, in_process, statsd):
    flags = ["--setup", "plain", "--setup", "native", "--turns", "--repeats", 2, "--out", "result"]
    line = ["-t", "set", "-r", 100, "-c", 2, "--duration", 0.2, "--warmup", 0]
    done = in_process("run", *flags, "--statsd", f"127.0.0.1:{statsd.getsockname()[1]}", "--", *line)
    sent, served = counters_of(statsd), Counter()
    for one in read_study(respmeter.folder / "result").measurements:
        assert one.run.turns
        served[f"respmeter.redis.{one.run.setup}.set.SET"] += one.window.server_counts["calls:SET"]
    assert len(served) == 2
    for stem, calls in served.items():
        assert sent[f"{stem}.operations"] == sent[f"{stem}.latency_us.le_inf"] == calls
    assert "[1/4, " in done.err
    assert "\x1b" not in done.err


def test_a_rerun_is_watched_too(in_process, statsd):
    in_process("run", "--repeats", 1, "--out", "first", "--", "-t", "set", "-c", 2, "-n", 300)
    in_process("rerun", "first", "--statsd", statsd.getsockname()[1])
    assert counters_of(statsd)["respmeter.redis.plain-plain.set.SET.operations"] == 300


def test_memtiers_flags_reach_statsd_and_print_latencies_over_several_runs(respmeter, server, statsd):
    flags = f"{server.flags} -t 1 -c 2 -n 50 -x 2 --realtime-latencies --print-percentiles 75 --prometheus-port 0"
    flags += f" --statsd-host 127.0.0.1 --statsd-port {statsd.getsockname()[1]} --statsd-run-label a"
    done = respmeter("memtier", *flags.split())
    assert len(re.findall(r"ops/s .* misses  p75 [\d.]+ ms", done.err)) >= 2
    assert "Prometheus metrics: http://127.0.0.1:" in done.err
    assert sum(n for name, n in counters_of(statsd).items() if re.fullmatch(r"memtier\.a\..*\.operations", name)) == 200


def test_memtiers_labels_and_buckets_are_read_and_a_study_leaves_them_out():
    flags = [
        "--prometheus-port=1",
        "--prometheus-run-label=a=b=c",
        "--prometheus-run-label",
        "d=",
        "--prometheus-la=.5,2",
    ]
    live = translate(flags).live
    assert (live.prometheus, live.labels, live.buckets) == (("127.0.0.1", 1), (("a", "b=c"), ("d", "")), (0.5, 2))
    assert "Left out --prometheus-port" in " ".join(translate(flags, in_study=True).notes)


@pytest.mark.parametrize("flag", ["run-label=test=x", "run-label=a-b=x", "latency-buckets=2,1", "port=65536"])
def test_a_malformed_flag_of_memtiers_exporter_is_named(flag):
    with pytest.raises(UsageError, match=f"--prometheus-{flag.partition('=')[0]}: "):
        translate(["--prometheus-port=1", f"--prometheus-{flag}"])


def test_addresses_are_on_loopback_unless_a_host_is_given():
    assert str(Exporters.parse("9121", None).prometheus) == str(Exporters.parse(":9121", None).prometheus)
    assert str(Exporters.parse("9121", None).prometheus) == "127.0.0.1:9121"
    assert str(Exporters.parse("[::1]:9121", None).prometheus) == "[::1]:9121"
    assert str(Exporters.parse(None, "localhost").statsd) == "localhost:8125"


@pytest.mark.parametrize("text", ["", "localhost", "65536", "http://localhost:1", "-1", "::1"])
def test_a_malformed_address_is_refused(text):
    with pytest.raises(UsageError, match=r"--prometheus: expected \[HOST:\]PORT"):
        Exporters.parse(text, None)


def test_a_port_that_is_taken_is_refused_before_anything_is_made(respmeter, in_process, server):
    done = in_process("run", "--prometheus", server.port, "--out", "result", "--", "-t", "set", status=2)
    assert f"{server.address}: Address already in use; give a free port" in done.err
    assert not (respmeter.folder / "result").exists()


def test_slices_tell_their_time_and_percentiles_in_bursts_too(server):
    argv = [generator_path(), *server.flags.split(), "--driven", "--rps", "40", "-c", "1", "--slice", "10ms", "ping"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as bench:
        for _ in range(2):
            before, slices = time.time(), []
            bench.stdin.write("go for 200ms\n")
            while (record := json.loads(bench.stdout.readline()))["type"] != "done":
                slices += [record] * (record["type"] == "slice")
            assert before < slices[0]["time"] < slices[-1]["time"] < time.time() + 0.01
            assert slices[-1]["time"] == pytest.approx(record["began"] + record["seconds"], abs=0.05)
            for one in slices:
                latency = Histogram.decode(one["histogram"])
                assert one.get("latency_ms", {}).get("p99") == (latency.percentile_ms(99) if latency.count else None)
            assert {"latency_ms" in one for one in slices} == {True, False}
