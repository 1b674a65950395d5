"""Other tools' files. Those in samples/imports are the real tools' output."""

import contextlib
import json
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmark.synthetic import Truth, records, write_study
from paths import ROOT
from respmeter.errors import UsageError
from respmeter.imports.folder import import_files
from respmeter.report import imported as imported_report
from respmeter.report.compare.page import compare
from respmeter.report.render import markdown
from respmeter.results.frames import runs_frame, slices_frame
from respmeter.results.reader import read_imported, read_study

SAMPLES = ROOT / "analysis/tests/samples/imports"
CSV = (SAMPLES / "redis-benchmark.csv").read_text()
HEADER = CSV.splitlines(keepends=True)[0]
OLD_CSV = '"SET","32258.06"\n"MSET (10 keys)","41095.89"\n'
MEMTIER = (SAMPLES / "memtier.json").read_text()
THREE_RUNS = (SAMPLES / "memtier-3-runs.json").read_text()
OWN = "".join(json.dumps(line) + "\n" for line in records("GET", Truth(1000)))
OLD_MEMTIER = """{"configuration": {"clients": 50, "threads": 4}, "ALL STATS": {
"Sets": {"Ops/sec": 0.00, "Hits/sec": 0.00, "Misses/sec": 0.00, "Latency": -nan, "KB/sec": 0.00},
"Gets": {"Ops/sec": 900.50, "Hits/sec": 300.00, "Misses/sec": 600.00, "Latency": 1.250, "KB/sec": 30.00},
"Totals": {"Ops/sec": 900.50, "Hits/sec": 300.00, "Misses/sec": 600.00, "Latency": 1.250, "KB/sec": 30.00},
"GET": [{"<=msec": 1.300, "percent": 100.00}], "SET": []}}"""
QUIET = """SET: 1000.00 requests per second, p50=0.200 msec
MSET (10 keys): 2000.50 requests per second, p50=0.100 msec
"""
_HEAD = """====== GET ======
  5000 requests completed in 0.25 seconds
  8 parallel clients
  3 bytes payload
  keep alive: 1
"""
OLD_BLOCK = f"{_HEAD}\n99.10% <= 1 milliseconds\n100.00% <= 2 milliseconds\n20000.00 requests per second\n"
BLOCK = f"""{_HEAD}  host configuration "appendonly": no
  multi-thread: no

Latency by percentile distribution:
50.000% <= 0.303 milliseconds (cumulative count 2600)
100.000% <= 1.903 milliseconds (cumulative count 5000)

Summary:
  throughput summary: 20000.00 requests per second
  latency summary (msec):
          avg       min       p50       p95       p99       max
        0.350     0.104     0.303     0.703     1.103     1.903
"""
OLD_TABLE = """Type        Ops/sec     Hits/sec   Misses/sec      Latency       KB/sec
------------------------------------------------------------------------
Sets         100.00          ---          ---      2.00000        10.00
Gets         900.00       600.00       300.00      1.00000        90.00
Totals      1000.00       600.00       300.00      1.10000       100.00
"""
TABLE = """2         Threads
5         Connections per thread
10        Seconds

ALL STATS
==========
Type     Ops/sec  Hits/sec  Misses/sec  Avg. Latency  p50 Latency  p99 Latency  p99.9 Latency  KB/sec
----------
Sets      100.00       ---         ---       2.00000      1.90300      4.00700        6.01500   10.00
Gets      900.00    600.00      300.00       1.00000      0.90300      3.00700        5.02300   90.00
Waits       0.00       ---         ---           ---          ---          ---            ---     ---
Totals   1000.00    600.00      300.00       1.10000      0.95100      3.19900        5.50300  100.00
"""


@pytest.fixture
def imported(tmp_path_factory):
    def make(*contents):
        folder = tmp_path_factory.mktemp("import")
        paths = [folder / f"file{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        import_files(paths, folder / "out")
        return read_imported(folder / "out")

    return make


def figures(result):
    return [run.figures for run in result.manifest.runs]


def german(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace('","', ";").replace('"', ""))


def rates(*values):
    return [f'"GET","{value:.2f}"\n' for value in values]


def test_csv_gives_its_figures_and_leaves_the_rest_missing(imported):
    frame = runs_frame(imported(CSV, (SAMPLES / "valkey-benchmark.csv").read_text()).measurements)
    sets = frame[frame["test"] == "SET"].dropna(axis="columns", how="all")
    assert sets.drop(columns=["server", "workload", "test", "warnings"]).to_dict("list") == {
        "repeat": [1, 2],
        "ops_per_sec": [32258.06, 29702.97],
        "min_ms": [0.144, 0.168],
        "mean_ms": [0.958, 1.266],
        "p50_ms": [0.879, 0.383],
        "p95_ms": [1.415, 6.271],
        "p99_ms": [3.247, 9.007],
        "max_ms": [3.567, 9.415],
    }


KEPT = {
    "warnings": lambda text: f"WARNING: Could not fetch server CONFIG\nCluster has 3 master nodes:\n\n{text}",
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "german": german,
    "german with thousands": lambda text: re.sub(r"(\d)(\d{3},)", r"\1.\2", german(text)),
    "french with tabs": lambda text: re.sub(r"(\d)(\d{3},)", "\\1\u00a0\\2", german(text)).replace(";", "\t"),
    "quoted decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text),
    "english with thousands": lambda text: re.sub(r"(\d)(\d{3}\.)", r"\1,\2", text),
    "padded by a spreadsheet": lambda text: f"sep=;\nMy run;;\n{german(text)};;\n".replace("\n", ";\n"),
}


@pytest.mark.parametrize("clean", [CSV, OLD_CSV], ids=["new", "old"])
@pytest.mark.parametrize("change", KEPT)
def test_csv_as_people_keep_it_gives_the_same_figures(imported, clean, change):
    assert figures(imported(KEPT[change](clean))) == figures(imported(clean))


@pytest.mark.parametrize("change", ["warnings", "windows", "powershell"])
def test_json_as_people_keep_it_gives_the_same_figures(imported, change):
    assert figures(imported(KEPT[change](MEMTIER))) == figures(imported(MEMTIER))


@pytest.mark.parametrize("name", ['eval return redis.call("get","a") 0', 'eval local a="x"\nreturn {a,"b"} 0'])
def test_a_name_survives_the_tools_lack_of_quoting(imported, name):
    assert figures(imported(CSV.replace("GET", name)))[-1].test == name


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        (HEADER, "a header and no results"),
        ("name,age\nbob,31\n", "no results that respmeter knows"),
        ("100.00 requests per second\n", "no rate in it has a test's name"),
        ("SET: rps=0.0 (overall: -nan) avg_msec=-nan (overall: -nan)\r", "progress and no result"),
        (BLOCK[: BLOCK.index("Summary")], "no whole result"),
        (BLOCK[:-4], "line 17 should hold six latencies"),
        (OLD_BLOCK + OLD_BLOCK.partition("\n")[2], "a result with no title"),
        (TABLE[: TABLE.index("Totals")], "needs one row of Totals"),
        (TABLE[:-12], "7 figures for 8 columns"),
        (re.sub("Gets.*\n", "", TABLE), "do not add up"),
        (TABLE.replace("ALL STATS", "BEST RUN RESULTS"), "no fair sample"),
        (TABLE + QUIET, "two tools"),
        (b"PK\x03\x04\x14\0", "save the sheet as CSV"),
        ("SET;32.258\n", "line 1: '32.258' could be 32.258 or 32258"),
        (CSV.replace("0.584", "0,584"), "line 3: '0,584' has another decimal mark"),
        (CSV.replace("0.879", "879"), "line 2: the p50 latency, 879, is above the p95"),
        (CSV.replace("32258.06", "-1"), "line 2: '-1' is not a measurement"),
        (OLD_CSV.replace("32258.06", "#DIV/0!"), "line 1: '#DIV/0!' is not a measurement"),
        (german(CSV).replace(";", ","), "line 2 has 15 columns, not 8"),
        (CSV.replace('"rps",', ""), "no column rps"),
        (CSV[:-4], "line 6 opens a quote"),
        (CSV[:-9], "line 6 has 7 of 8 columns"),
        (MEMTIER[:3000], "cut short"),
        ('{"configuration": {}}', "settings but no results"),
        (MEMTIER.replace("HISTF", "HISTX"), "a histogram is damaged"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_its_cause(imported, content, cause):
    with pytest.raises(UsageError, match=f"file0: .*{re.escape(cause)}"):
        imported(content)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([CSV, OLD_CSV, MEMTIER, OLD_MEMTIER, OWN, QUIET, BLOCK, TABLE]), st.data())
def test_a_mangled_file_is_read_or_refused_and_never_crashes(imported, text, data):
    at = data.draw(st.integers(0, len(text)))
    text = text[:at] + data.draw(st.text('",;.-\n{}[]:09e', max_size=2)) + text[at + data.draw(st.integers(0, 30)) :]
    with contextlib.suppress(UsageError):
        assert imported_report.report(imported(text)).blocks


def test_an_infinite_rate_is_missing_and_errors_in_a_file_are_a_warning(imported):
    first, second = figures(imported(f"Error from server: NOAUTH\n{OLD_CSV}".replace("32258.06", "inf")))
    assert (first.ops_per_sec, second.ops_per_sec) == (None, 41095.89)
    assert [doubt.name for doubt in first.warnings] == ["no_rate", "errors_in_file"]


def test_joined_outputs_are_repeats_and_a_copy_is_not(imported):
    assert [run.repeat for run in imported(CSV + CSV).manifest.runs if run.figures.test == "SET"] == [1, 2]
    result = imported(CSV, CSV)
    assert len(result.measurements) == 5
    assert "as a copy of" in result.manifest.notes[0]


def test_memtiers_figures_are_those_that_it_printed(imported):
    totals = json.loads(MEMTIER)["ALL STATS"]["Totals"]
    result = imported(MEMTIER.replace('"authenticate": ""', '"authenticate": "hunter2"'))
    (found,), (measurement,) = figures(result), result.measurements
    assert (found.test, found.ops, found.ops_per_sec) == ("SET+GET", totals["Count"], totals["Ops/sec"])
    assert measurement.histogram().count == slices_frame(result.measurements)["ops"].sum() == totals["Count"]
    printed = [totals["Percentile Latencies"][key] for key in ("p50.00", "p99.00")]
    assert [measurement.percentile_ms(percent) for percent in (50, 99)] == printed
    assert measurement.histogram().percentiles_ms([50, 99]) == pytest.approx(printed, rel=0.01)
    # The sample's own mean for Totals is 0.
    assert found.latency_ms["mean"] == pytest.approx(totals["Accumulated Latency"] / totals["Count"], rel=0.01)
    assert "hunter2" not in (result.folder / "manifest.json").read_text()


def test_older_memtier_files_lack_what_they_lack_and_nan_is_no_number(imported):
    (found,) = figures(imported(OLD_MEMTIER))
    assert (found.test, found.ops_per_sec, found.hit_ratio) == ("GET", 900.5, 1 / 3)
    assert (found.latency_ms, found.ops, found.histogram, found.series) == ({"mean": 1.25}, None, None, [])


def test_the_best_and_worst_of_three_runs_are_not_taken_for_repeats(imported):
    average = json.loads(THREE_RUNS)["AGGREGATED AVERAGE RESULTS (3 runs)"]
    (found,) = figures(imported(THREE_RUNS))
    assert (found.ops_per_sec, found.warnings[0].name) == (average["Totals"]["Ops/sec"], "runs_averaged")
    # Totals has an empty histogram here, and prints a p99 of 0.007.
    assert found.latency_ms["p99"] == pytest.approx(average["Gets"]["Percentile Latencies"]["p99.00"], rel=0.05)
    # The sample has one run as both its best and its worst.
    two = THREE_RUNS.replace('"run_count": 3', '"run_count": 2')
    assert [len(figures(imported(text))) for text in (two, two.replace("11221.20", "20000.00", 1))] == [1, 2]
    assert len(figures(imported(THREE_RUNS.replace("BEST RUN", "RUN #1").replace("WORST RUN", "RUN #2")))) == 2


def test_other_settings_make_another_workload_and_other_tools_are_refused(imported):
    deep = MEMTIER.replace('"pipeline": 1', '"pipeline": 16')
    runs = imported(MEMTIER, deep, MEMTIER + "\n").manifest.runs
    assert [(run.workload, run.repeat) for run in runs] == [("pipeline=1", 1), ("pipeline=16", 1), ("pipeline=1", 2)]
    assert "pipeline is 1 in A and 16 in B" in markdown.render(compare(imported(MEMTIER), imported(deep)))
    with pytest.raises(UsageError, match="no repeats of each other"):
        imported(MEMTIER, CSV)


def test_redis_benchmarks_text_gives_what_it_printed(imported):
    assert [(one.test, one.ops_per_sec, one.latency_ms) for one in figures(imported(QUIET))] == [
        ("SET", 1000, {"p50": 0.2}),
        ("MSET (10 keys)", 2000.5, {"p50": 0.1}),
    ]
    old, new = figures(imported(OLD_BLOCK, BLOCK))
    assert (old.test, old.ops, old.ops_per_sec, old.settings["connections"]) == ("GET", 5000, 20000, "8")
    assert old.latency_ms == {}
    assert new.latency_ms == {"mean": 0.35, "min": 0.104, "p50": 0.303, "p95": 0.703, "p99": 1.103, "max": 1.903}


def test_memtiers_tables_give_what_they_printed(imported):
    old, new = figures(imported(OLD_TABLE, TABLE))
    assert (old.test, old.ops_per_sec, old.hit_ratio, old.latency_ms) == ("SET+GET", 1000, 2 / 3, {"mean": 1.1})
    assert new.latency_ms == {"mean": 1.1, "p50": 0.951, "p99": 3.199, "p99.9": 5.503}
    assert (new.commands["SET"].latency_ms["p99"], new.settings["clients"]) == (4.007, "5")
    assert "p99" not in figures(imported(TABLE.replace("3.19900", "0.00700")))[0].latency_ms


def test_of_memtiers_best_worst_and_average_tables_only_the_average_counts(imported):
    best, worst = (OLD_TABLE.replace("900.00", f"{n}.00").replace("1000.00", f"{n + 100}.00") for n in (950, 850))
    text = f"BEST RUN RESULTS\n{best}\nWORST RUN RESULTS\n{worst}\nAGGREGATED AVERAGE RESULTS (3 runs)\n{OLD_TABLE}"
    assert [(one.ops_per_sec, one.warnings[0].name) for one in figures(imported(text))] == [(1000, "runs_averaged")]
    assert [one.ops_per_sec for one in figures(imported(text.replace("3 runs", "2 runs")))] == [1050, 950]


PROGRESS = "SET: rps=0.0 (overall: -nan) avg_msec=-nan (overall: -nan)"
PASTED = {
    "an issue": lambda text: f"Goal: 9000 requests per second\n\n| GET | 7 |\n```console\n{text}```\nWhy?",
    "a quotation": lambda text: re.sub(r"(?m)^", "> ", text),
    "a log": lambda text: re.sub(r"(?m)^", "2024-05-01T10:00:00.123Z bench-1  | ", text),
    "a web page": lambda text: text.replace("<", "&lt;").replace("  ", "\u00a0 ").replace("\n", "<br>\n\n"),
    "a spreadsheet": lambda text: text.replace("second, p50", "second\t p50"),
    "progress": lambda text: f"SET: 12.50\r{PROGRESS}\r[RUN #1 50%, 1 secs] 2 threads: 9 ops\r{text}",
    "progress without returns": lambda text: re.sub(r"(?m)^(?=SET|====== )", f"{PROGRESS}   " * 2, text),
    "old progress without returns": lambda text: text.replace("SET: 1", "SET: 12.50SET: 9.00SET: 1"),
}


@pytest.mark.parametrize("change", PASTED)
def test_text_as_people_paste_it_gives_the_same_figures(imported, change):
    for clean in (QUIET, OLD_BLOCK, BLOCK, OLD_TABLE, TABLE):
        assert figures(imported(PASTED[change](clean))) == figures(imported(clean))


def test_pasted_command_lines_tell_workloads_apart_and_their_passwords_are_not_stored(imported):
    result = imported(f"$ redis-benchmark -q\n{QUIET}$ redis-benchmark -q -a hunter2 \\\n -P 16\n{QUIET}")
    assert {(run.workload, run.repeat) for run in result.manifest.runs} == {("imported", 1), ("pipeline=16", 1)}
    assert "hunter2" not in (result.folder / "manifest.json").read_text()
    assert "count as repeats" in imported(f"Redis:\n{QUIET}Valkey:\n{QUIET}").manifest.notes[0]


def test_the_order_of_keys_and_rows_changes_nothing(imported):
    def rows_reversed(text, kept):
        lines = text.splitlines(keepends=True)
        return "".join(lines[:kept] + lines[kept:][::-1])

    def keys_reversed(text):
        return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1])))

    for text, kept in ((CSV, 1), (OLD_CSV, 0), (QUIET, 0), (TABLE, 8)):
        assert figures(imported(rows_reversed(text, kept))) == figures(imported(text))
    for text in (MEMTIER, THREE_RUNS, THREE_RUNS.replace("BEST RUN", "RUN #1").replace("WORST RUN", "RUN #2")):
        assert figures(imported(keys_reversed(text))) == figures(imported(text))
    start, *slices, summary = (json.dumps(line) for line in records("GET", Truth(1000)))
    ours = [imported("\n".join(lines)) for lines in ([start, *slices, summary], [start, *slices[::-1], summary])]
    assert slices_frame(ours[0].measurements).equals(slices_frame(ours[1].measurements))


def test_the_report_shows_what_is_missing(imported):
    text = markdown.render(imported_report.report(imported(*rates(990, 1000, 1010))))
    assert "| GET | 3 | 1,000 (975 to 1,030) |" + " – |" * 8 in text
    assert "Missing from the files: CPU, memory, counts of errors, counts of operations, latency percentiles" in text


def test_imported_results_compare_with_each_other_and_with_a_study(imported, plan_of, tmp_path):
    before = imported(*rates(99_000, 100_000, 101_000))
    text = markdown.render(compare(before, imported(*rates(89_100, 90_000, 90_900))))
    assert "| GET | ops/s | 100,000 | 90,000 | −10% (−12% to −7.9%) | 3, 3 |" in text
    assert "| −50% | 3, 1 |" in markdown.render(compare(before, imported(*rates(50_000))))

    plan = plan_of('repeats = 2\nsetups = ["plain", "native"]\n[workloads.w]\nbench = ""')
    write_study(tmp_path / "own", plan, ["SET", "GET"], lambda run: Truth(110_000 if "plain" in run.setup else 80_000))
    text = markdown.render(compare(before, read_study(tmp_path / "own")))
    assert "| plain-plain, GET | ops/s | 100,000 | 110,000 | +10% (" in text
    assert "| native-native, GET | ops/s | 100,000 | 80,000 | −20% (" in text
    assert "| CPU µs/op | – | 4.55 | – |" in text
    assert "may be the generator's" in text
    with pytest.raises(UsageError, match=r"no test in common \(GET against SET\+GET\)"):
        compare(before, imported(MEMTIER))


def test_the_generators_own_records_give_the_figures_and_time_plots_of_a_study(imported, without_plots):
    texts = ["".join(json.dumps(line) + "\n" for line in records("GET", Truth(rate))) for rate in (1000, 4000)]
    result = imported(f"GET: 1000 requests per second\n{texts[0]}", texts[1] + '{"type": "start", "cli')
    assert runs_frame(result.measurements)["ops"].tolist() == [2000, 8000]
    assert slices_frame(result.measurements)["ops"].tolist() == [250] * 8 + [1000] * 8
    text = markdown.render(imported_report.report(result))
    assert all(name in text for name in ("| 2,000 (", "throughput-time", "latency-time"))
    with pytest.raises(UsageError, match="do not add up"):
        imported(texts[0].replace('"ops": 250', '"ops": 251', 1))


def test_the_command_imports_all_files_or_none_and_never_overwrites(in_process):
    sample = SAMPLES / "redis-benchmark.csv"
    assert "cannot read absent" in in_process("import", sample, "absent", "--out", "a", status=2).err
    assert not Path("a").exists()
    assert "32,300" in in_process("import", sample, "--out", "a", "--server", "<b>", "--workload", "\udcff").out
    assert "<h1>Imported results: &lt;b&gt;</h1>" in Path("a/report.html").read_text()
    assert "already holds results" in in_process("import", sample, "--out", "a", status=2).err
    assert "no latency histograms" in in_process("export", "a", "--format", "hlog", status=2).err
