"""`respmeter run` through real Redis, stunnel and hitch."""

import csv
import io
import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import psutil
import pytest
from PIL import Image

from respmeter.results.frames import run_row
from respmeter.results.reader import read_study
from respmeter.rig.measure.meter import UsageMeter

MATRIX = """
repeats = 1
[setups]
[workloads.counted]
bench = "-t set,get -n 1003 -P 4 -c 7 -r 500"
prefill = true
[workloads.paced]
bench = "-t get --duration 0.25 -r 500 -c 5"
rate_from = "counted"
rate_share = 0.05
"""


@pytest.fixture(scope="module")
def matrix(shared_respmeter):
    done = shared_respmeter("run", shared_respmeter.scenario(MATRIX), "--out", "result")
    return done, read_study(shared_respmeter.folder / "result")


def test_all_ten_setups_count_what_the_server_counts(matrix):
    counted = [test for test in matrix[1].measurements if test.run.workload == "counted"]
    assert len({test.run.setup for test in counted}) == 10
    for test in counted:
        assert test.count("ops") == test.window.server_counts[f"calls:{test.test}"] == test.histogram().count == 1003
        assert test.count("hits") == test.window.server_counts["keyspace_hits"] == (1003 if test.test == "GET" else 0)
        assert test.window.warnings == []


def test_the_servers_own_time_per_call_is_that_of_its_commandstats_and_reaches_the_report(matrix):
    for test in matrix[1].measurements:
        counts = test.window.server_counts
        expected = counts[f"usec:{test.test}"] / counts[f"calls:{test.test}"]
        assert run_row(test)["server_us_per_call"] == expected > 0
    assert "In-server µs/call" in (matrix[1].folder / "report.md").read_text()


def test_every_process_has_its_cpu_and_memory(matrix):
    for test in matrix[1].measurements:
        ends = zip(("client_terminator", "server_terminator"), test.run.setup.split("-"), strict=True)
        assert set(test.window.usage) == {
            "server",
            "generator",
            *(role for role, end in ends if end in ("stunnel", "hitch")),
        }
        for usage in test.window.usage.values():
            assert usage.cpu_seconds > 0
            assert usage.memory_bytes > 100_000


def scheduled_seconds():
    """By role, from the scheduler's account of each thread, which the rig's CPU figures do not come from."""
    marks = {"server": "redis-server", "generator": "--driven"}
    marks |= {role: f"{role}.conf" for role in ("client_terminator", "server_terminator")}
    seconds = Counter()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            line = " ".join(process.cmdline())
            for role in (role for role, mark in marks.items() if mark in line):
                threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
                seconds[role] += sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9
    return seconds


@pytest.mark.parametrize("setup", ["stunnel-hitch", "hitch-stunnel"])
def test_each_roles_cpu_is_what_the_scheduler_gave_it_in_the_window(plan_of, run_once, monkeypatch, setup):
    readings = []

    def between_readings(method):
        def call(*arguments):
            readings.append(scheduled_seconds())
            method(*arguments)
            readings.append(scheduled_seconds())

        return call

    for name in ("__init__", "stop"):
        monkeypatch.setattr(UsageMeter, name, between_readings(getattr(UsageMeter, name)))
    outcome = run_once(plan_of(f'setups = ["{setup}"]\nworkloads.w.bench = "-t set -n 3000 -c 4"'))
    before_start, after_start, before_stop, after_stop = readings
    (window,) = outcome.record.windows
    assert len(window.usage) == 4
    for role, usage in window.usage.items():
        least, most = before_stop[role] - after_start[role], after_stop[role] - before_start[role]
        assert 0 < least - 1e-6 < usage.cpu_seconds < most + 1e-6, role


def test_every_tls_setup_negotiates_the_same_cipher(matrix):
    found = {(run.setup == "plain-plain", run.tls_version, run.tls_cipher) for run in matrix[1].runs}
    assert found == {(True, None, None), (False, "TLSv1.3", "TLS_AES_128_GCM_SHA256")}
    assert all(run.tls_group == (None if run.setup == "plain-plain" else "x25519") for run in matrix[1].runs)


def test_the_fixed_rate_is_a_share_of_the_slowest_peak(matrix):
    tests = matrix[1].measurements
    slowest = min(test.rate("ops") for test in tests if test.run.workload == "counted")
    (rate,) = {test.offered.rps for test in tests if test.run.workload == "paced"}
    assert rate == pytest.approx(0.05 * slowest, rel=0.006)


def test_the_report_stands_alone_and_has_every_part(matrix):
    done, study = matrix
    page, text = ((study.folder / name).read_text() for name in ("report.html", "report.md"))
    headings = re.findall(r"<h2 .*?>(.*)</h2>", page)
    assert headings == re.findall(r"^## (.*)", text, re.MULTILINE)
    assert headings[0] == "Findings"
    assert {"CPU per operation", "Latency by percentile", "Warnings", "Environment"} < set(headings)
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^#"][^"]*)', page)} == {"data:"}
    pictures = re.findall(r"\]\((plots/.*)\.png\)", text)
    assert len(pictures) == 11
    for name in pictures:
        with Image.open(study.folder / f"{name}.png") as picture:
            assert (np.ptp(np.asarray(picture.convert("RGB")), axis=2) > 50).sum() > 100, f"{name} has only grey axes"
        assert ElementTree.parse(study.folder / f"{name}.svg").findall(".//{*}text"), name
    assert re.search(r"openssl speed \| aes-128-gcm: \d", text)
    assert "with native-native" in done.out


def test_the_export_has_a_row_per_run_and_test(matrix, shared_respmeter):
    rows = list(csv.DictReader(io.StringIO(shared_respmeter("export", "result", "--format", "csv").out)))
    assert len(rows) == 30
    row = next(row for row in rows if row["setup"] == "hitch-stunnel" and row["test"] == "SET")
    seconds = sum(
        float(row[f"{role}_{kind}_seconds"]) for role in ("server", "server_terminator") for kind in ("user", "system")
    )
    assert float(row["cpu_us_per_op"]) == pytest.approx(1e6 * seconds / 1003)
    assert (row["server"], row["workload"], row["repeat"], row["ops"], row["errors"]) == (
        "redis",
        "counted",
        "1",
        "1003",
        "0",
    )
    assert float(row["p99_ms"]) > 0


def test_results_are_never_overwritten_and_nothing_is_left_behind(matrix, shared_respmeter):
    assert "already holds results" in shared_respmeter("run", "study.toml", "--out", "result", status=2).err
    assert not list(shared_respmeter.temporary.iterdir())


def test_mutual_tls_1_2_with_a_password_works_and_stores_no_secret(respmeter):
    password = 'se"cr\\et wörd'
    scenario = f"""
        repeats = 1
        setups = ["native-native", "stunnel-hitch", "native-stunnel"]
        tls = {{ version = "1.2", key = "rsa", cipher = "chacha20-poly1305", mutual = true }}
        servers.r.config = {{ requirepass = {json.dumps(password)}, save = "3600 1 300 100" }}
        workloads.w.memtier = "-t 1 -c 2 -n 22 --key-maximum 100"
    """
    respmeter("run", respmeter.scenario(scenario), "--out", "result", "--terminator-workers", 2)
    study = read_study(respmeter.folder / "result")
    assert {(run.tls_version, run.tls_cipher) for run in study.runs} == {("TLSv1.2", "ECDHE-RSA-CHACHA20-POLY1305")}
    assert [test.window.server_counts["calls:GET"] for test in study.measurements] == [40] * 3
    stored = b"".join(path.read_bytes() for path in study.folder.rglob("*") if path.is_file() and path.suffix != ".png")
    assert b"workers = 2" in stored
    assert not re.search(rb"PRIVATE KEY|et w|cr\\\\?et|x5cet", stored)


def test_bench_and_memtier_hand_over_to_the_generator(respmeter):
    assert json.loads(respmeter("bench", "--check", "-t", "get", "-c", "3").out)["clients"] == 3
    assert "unknown flag '--nope'" in respmeter("bench", "--nope", status=2).err
    assert "-c 6" in respmeter("memtier", "--print-command", "-c", "3", "-t", "2").out
    assert "--data-import" in respmeter("memtier", "--data-verify", status=2).err
