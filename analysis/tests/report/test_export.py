"""Each export is read back, by its own library where that is a dependency and else by its specification."""

import csv
import io
import json
import re
from pathlib import Path

import pytest
from hdrh.histogram import HdrHistogram
from hdrh.log import HistogramLogReader

from benchmark.synthetic import Truth, write_study
from paths import ROOT
from respmeter.report.exports import FORMATS, hgrm
from respmeter.results.reader import read_result, read_study

SAMPLES = ROOT / "analysis/tests/samples/format-1"
NAME = '=1 <b>"x", $y`|/é\rz\nBenchmarkFake 1 1 ns/op-8'


@pytest.fixture
def measured(plan_of, tmp_path):
    """Three repeats of 900, 1000 and 1100 operations a second, for 2 s, in two workloads of nearly one name."""
    loads = "".join(f"[workloads.{json.dumps(name)}]\nbench = ''\n" for name in (NAME, NAME.replace("\n", " ")))
    plan = plan_of(f"repeats = 3\n{loads}")
    write_study(tmp_path / "r", plan, ["GET"], lambda run: Truth(800 + 100 * run.repeat, warnings=["doubtful"]))
    return read_study(tmp_path / "r").measurements


def rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_json_has_the_rows_of_csv_with_names_unchanged_and_null_for_missing(measured):
    found, table = json.loads(FORMATS["json"](measured)), rows(FORMATS["csv"](measured))
    assert [list(row) for row in found] == [list(row) for row in table]
    assert [row["ops"] for row in found] == [int(row["ops"]) for row in table] == [1800, 1800, 2000, 2000, 2200, 2200]
    assert NAME in {row["workload"] for row in found}
    assert {(row["hit_ratio"], row["warnings"]) for row in found} == {(None, "doubtful")}


def test_slices_add_up_to_their_run(measured):
    table = rows(FORMATS["slices"](measured[:1]))
    assert [float(row["t"]) for row in table] == [0.25 * n for n in range(1, 9)]
    assert sum(int(row["ops"]) for row in table) == 1800
    assert {(row["ops_per_sec"], row["workload"][:2]) for row in table} == {("900", "'=")}
    assert float(table[0]["p99_ms"]) == measured[0].histogram().percentile_ms(99)


def read_log(path):
    reader = HistogramLogReader(str(path), HdrHistogram(1, 86_400_000_000, 3))
    try:
        return list(iter(reader.get_next_interval_histogram, None))
    finally:
        reader.close()


@pytest.mark.parametrize("kind", ["study", "import"])
def test_the_log_holds_every_sample_at_its_time(kind, tmp_path):
    measurements = read_result(SAMPLES / kind).measurements
    (row,) = json.loads(FORMATS["json"](measurements))
    (tmp_path / "log").write_text(FORMATS["hlog"](measurements))
    total, *rest = parts = read_log(tmp_path / "log")
    assert parts[-1].get_end_time_stamp() - total.get_start_time_stamp() == pytest.approx(1000 * row["seconds"], abs=1)
    for part in rest:
        total.add(part)
    assert (total.get_total_count(), total.get_value_at_percentile(50) / 1000) == (row["ops"], row["p50_ms"])


def test_the_log_keeps_cases_apart_by_tags(measured, tmp_path):
    (tmp_path / "log").write_text(FORMATS["hlog"](measured[:2]))
    tags = [part.get_tag() for part in read_log(tmp_path / "log")]
    assert sorted(map(tags.count, set(tags))) == [8, 8]


def test_each_row_of_the_percentile_table_agrees_with_the_library():
    (measurement,) = measurements = read_result(SAMPLES / "study").measurements
    steps = HdrHistogram.decode(measurement.encoded["latency"]).get_recorded_iterator()
    totals = {step.value_iterated_to / 1000: step.total_count_to_this_value for step in steps}
    _header, _blank, *lines, _mean, longest, _buckets = FORMATS["hgrm"](measurements).splitlines()
    table = [[float(word) for word in line.split()[:3]] for line in lines]
    assert [share for _, share, _ in table[:8]] == [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.55, 0.6]
    for value, share, count in table:
        assert (value, count) == next(pair for pair in totals.items() if pair[1] >= share * 1251)
    assert table[-1] == [6.667, 1, 1251]
    assert longest == "#[Max     =        6.667, Total count    =         1251]"


def test_go_lines_follow_the_grammar_and_no_two_cases_mix(measured):
    lines = [line.split() for line in FORMATS["benchstat"](measured).splitlines() if not line.startswith("Unit ")]
    assert (len(lines), len({name for name, *_ in lines})) == (6, 2)
    for name, iterations, *pairs in lines:
        values = dict(zip(pairs[1::2], map(float, pairs[::2]), strict=True))
        assert re.fullmatch(r"BenchmarkGET(/(workload|setup|server)=[^/=]+){3}", name)
        assert values["ops/s"] == int(iterations) / 2 == pytest.approx(1e9 / values["ns/op"])
        assert values["cpu-ns/op"] == pytest.approx(1e9 / int(iterations))


def test_github_gets_one_direction_in_a_file(measured):
    first, second = json.loads(FORMATS["github"](measured))
    assert first["name"] != second["name"]
    assert not set("`|\n") & set(first["name"])
    assert (first["value"], first["unit"], first["range"]) == (pytest.approx(996.6555), "ops/s", "± 282.245")
    assert "warning: doubtful" in first["extra"]
    assert [entry["unit"] for entry in json.loads(FORMATS["github-smaller"](measured))] == ["us/op", "ms", "ms"] * 2


def test_bencher_gets_its_own_units_and_nothing_that_is_missing(measured):
    first, _ = json.loads(FORMATS["bencher"](measured)).values()
    assert first["throughput"] == pytest.approx({"value": 996.6555, "lower_value": 776.7, "upper_value": 1278.901})
    assert first["latency-p50-ns"]["value"] == pytest.approx(300_000, rel=0.02)
    (imported,) = json.loads(FORMATS["bencher"](read_result(SAMPLES / "import").measurements)).values()
    assert {name: list(metric) for name, metric in imported.items()} == {
        name: ["value"] for name in ("throughput", "latency", "latency-p50-ns", "latency-p99-ns")
    }


def test_several_distributions_need_a_folder_or_a_choice(measured, in_process):
    assert "give --out a folder" in in_process("export", "r", "--format", "hgrm", status=2).err
    assert "doubtful" in in_process("export", "r", "--format", "hgrm", "--out", "all").err
    assert {path.name: path.read_text() for path in Path("all").iterdir()} == hgrm.files(measured)
    assert "60000]" in in_process("export", "r", "--format", "hgrm", "--workload", NAME).out
    assert "this result has 'GET'" in in_process("export", "r", "--test", "SET", status=2).err
