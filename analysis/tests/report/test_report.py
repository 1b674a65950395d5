"""Reports of made-up results, whose right figures are known."""

import csv
import gzip
import io
import json
import re
import shutil
from pathlib import Path

import pytest

from benchmark.synthetic import Truth
from paths import SAMPLES
from respmeter.metrics import CPU
from respmeter.report import plots, tables
from respmeter.report.compare.page import compare
from respmeter.report.exports import FORMATS
from respmeter.report.grid import Grid
from respmeter.report.render import canvas, markdown
from respmeter.report.render.document import Cell, Document
from respmeter.report.study.findings import findings
from respmeter.results.reader import read_study
from respmeter.scenario import files

SETUPS = ["plain-plain", "native-native", "native-hitch", "native-stunnel"]
PAIR = 'repeats = 3\nsetups = ["plain", "native"]\n[workloads.w]\nbench = "-t get"\n'
JITTER = {1: 1.0, 2: 1.01, 3: 0.99}


def opening(study):
    return markdown.render(Document("", findings(Grid(study))))


def seconds(text):
    return sum(int(amount) * {"h": 3600, "m": 60, "s": 1}[unit] for amount, unit in re.findall(r"(\d+)(\w)", text))


# Josiah Carlson's CPU times of Redis and of its terminator, in the order of SETUPS.
@pytest.mark.parametrize(
    ("times", "overheads"),
    [
        ([("41m11s", ""), ("49m53s", ""), ("45m11s", "1h11m30s"), ("49m52s", "4h12m44s")], [21.1, 183.3, 634.8]),
        ([("33m40s", ""), ("52m32s", ""), ("32m11s", "1h33m24s"), ("51m45s", "2h23m27s")], [56.0, 273.0, 479.8]),
    ],
)
def test_the_published_cpu_times_give_the_published_overheads(study_of, times, overheads):
    def truth(run):
        server, terminator = map(seconds, times[SETUPS.index(run.setup)])
        return Truth(1000, server_cpu_seconds=server, terminator_cpu_seconds=terminator)

    grid = Grid(study_of(f"repeats = 1\nsetups = {SETUPS}\n[workloads.w]\nbench = ''", truth))
    found = [grid.change(variant, "w", "GET", CPU).value for variant in grid.variants[1:]]
    assert [round(100 * value, 1) for value in found] == overheads


def test_a_clear_cost_is_stated_with_its_interval(study_of):
    study = study_of(PAIR, lambda run: Truth(100_000 if "plain" in run.setup else 80_000 * JITTER[run.repeat]))
    expected = "native-native costs 20% of throughput (18% to 22%). It takes 25% more CPU per operation (22% to 28%)."
    assert expected in opening(study)


def test_a_difference_within_the_noise_is_called_so(study_of):
    study = study_of(
        PAIR, lambda run: Truth(100_000 if "plain" in run.setup else [90_000, 105_000, 97_000][run.repeat - 1])
    )
    assert "within the noise" in opening(study)
    assert "costs" not in opening(study)


def test_added_latency_is_claimed_only_at_a_fixed_rate_that_was_held(study_of):
    def truth(**settings):
        return lambda run: Truth(1000, median_us=300 if "plain" in run.setup else 400 + run.repeat, **settings)

    assert "adds 0.10" in opening(study_of(PAIR, truth(rps=1000), "held"))
    for study in (
        study_of(PAIR, truth(), "full"),
        study_of(PAIR, truth(rps=1000, warnings=["rate_not_reached"]), "not"),
    ):
        assert "adds" not in opening(study)
        table = tables.results(Grid(study), "w", "GET")
        assert dict(zip(table.headers, table.rows[1], strict=True)).get("Added p50 ms", Cell("void")).text == "void"


def test_a_saturated_generator_is_told_of_the_variant_that_had_it(study_of):
    study = study_of(PAIR, lambda run: Truth(1000, warnings=["generator_saturated"] * ("plain" in run.setup)))
    (line,) = [line for line in opening(study).splitlines() if "saturated" in line]
    assert "The baseline, plain" in line


def test_a_legend_of_long_names_fits_the_plot(study_of):
    servers = "".join(f'[servers."a server with a long name, {number}"]\n' for number in range(9))
    study = study_of(f"repeats = 1\n{servers}[workloads.w]\nbench = ''", lambda run: Truth(1000))
    with canvas.styled():
        figure = plots.latency_by_percentile(plots.panels_of(Grid(study), "w"))
        figure.draw_without_rendering()
        box = figure.legends[0].get_window_extent()
    assert 0 <= box.x0 < box.x1 <= figure.bbox.x1


def test_a_failed_run_leaves_a_visible_hole(study_of):
    study = study_of(PAIR, lambda run: Truth(1000, failure="It broke." if run.setup == "native-native" else None))
    assert "3 of 6 runs failed" in opening(study)
    assert [cell.text for cell in tables.results(Grid(study), "w", "GET").rows[1]][:2] == ["native-native", "–"]


def test_the_throughput_plot_ends_with_the_first_repeat_and_keeps_the_studys_colours(study_of):
    study = study_of(PAIR, lambda run: Truth(1000 * run.repeat, seconds=1 + run.repeat))
    with canvas.styled():
        plain, native = plots.throughput_over_time(plots.panels_of(Grid(study), "w")).axes[0].lines
    assert max(plain.get_xdata()) == 2
    assert set(plain.get_ydata()) == {2000}
    assert (plain.get_color(), native.get_color()) == ("#d62728", "#1f77b4")


def test_names_stay_text_and_the_same_folder_gives_the_same_bytes(study_of, respmeter):
    name = '=1+1 <script>alert("x")</script> $a_$ | [l](http://x)\n../up'
    text = f"title = {json.dumps(name)}\nrepeats = 2\n[workloads.{json.dumps(name)}]\nbench = ''"
    study = study_of(text, lambda run: Truth(1000 * run.repeat), tests=[name])
    shutil.copytree(study.folder, copy := study.folder.with_name("elsewhere"))
    respmeter("report", study.folder)
    respmeter("report", copy)

    made = sorted(path.relative_to(copy) for path in copy.rglob("*") if path.suffix in (".html", ".md", ".svg", ".png"))
    assert len(made) == 14
    assert all((copy / path).read_bytes() == (study.folder / path).read_bytes() for path in made)
    assert "<script" not in (copy / "report.html").read_text()
    assert not re.search(r"<script|[^\\]\[l\]|[^\\]\$", (copy / "report.md").read_text())
    assert next(csv.DictReader(io.StringIO(FORMATS["csv"](study.measurements))))["workload"] == f"'{name}"


def test_a_damaged_run_is_named_and_the_rest_is_read(study_of):
    folder = study_of(PAIR, lambda _: Truth(1000)).folder
    records = folder / "runs/0002/generator.jsonl"
    records.write_text("".join(records.read_text().splitlines(keepends=True)[:-1]))
    (folder / "runs/0003/run.json").write_text("{")
    shutil.rmtree(folder / "runs/0006")
    study = read_study(folder)
    assert [run.number for run in study.runs] == [1, 4, 5]
    assert [text.split(":")[0] for text in study.damaged] == ["runs/0002/generator.jsonl", "runs/0003/run.json"]
    assert "partial: 1 of 6 runs" in opening(study)


def test_compressed_records_are_read_and_damaged_ones_named(study_of):
    study = study_of(PAIR, lambda run: Truth(1000 * run.repeat))
    expected = FORMATS["slices"](study.measurements[:-1])
    for path in [*study.folder.glob("runs/*/run.json"), *sorted(study.folder.glob("runs/*/generator.jsonl"))]:
        (packed := path.with_name(f"{path.name}.gz")).write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    packed.write_bytes(packed.read_bytes()[:-20])
    study = read_study(study.folder)
    assert FORMATS["slices"](study.measurements) == expected
    assert [text.split(":")[0] for text in study.damaged] == ["runs/0006/generator.jsonl"]


def test_a_newer_format_and_a_folder_without_results_are_refused(respmeter):
    assert "not a result folder" in respmeter("report", ".", status=2).err
    (respmeter.folder / "manifest.json").write_text('{"format": 99}')
    assert "format 99, newer" in respmeter("export", ".", status=2).err


def test_compare_gives_the_change_and_says_how_weak_it_is(study_of):
    a = study_of(PAIR, lambda run: Truth(100_000 * JITTER[run.repeat]), "a")
    b = study_of(
        PAIR.replace("get", "get -P 2") + "[tls]\nkey = 'rsa'", lambda run: Truth(90_000 * JITTER[run.repeat]), "b"
    )
    text = markdown.render(compare(a, b))
    assert "| ops/s | 100,000 | 90,000 | −10% (−12% to −7.9%) |" in text
    assert all(words in text for words in ("workload w differs", "environments differ in TLS", "weaker evidence"))
    assert "differ" not in markdown.render(compare(a, a))


@pytest.mark.parametrize(
    "sample", sorted(SAMPLES.glob("format-*/*/")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_stored_results_of_every_format_still_open_whole(sample, in_process):
    shutil.copytree(sample, folder := Path("sample"))
    expected = list(csv.DictReader(io.StringIO(sample.with_suffix(".csv").read_text())))
    found = list(csv.DictReader(io.StringIO(in_process("export", folder).out)))
    assert [{name: row[name] for name in expected[0]} for row in found] == expected
    assert not in_process("report", folder).err
    assert "<h1>" in (folder / "report.html").read_text()

    assert sample.name == "import" or files.load(str(folder / "scenario.toml")).scenario().workloads
