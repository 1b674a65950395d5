"""What a report opens with, and what it offers to someone with a decision to make."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from benchmark.synthetic import Truth
from respmeter.errors import UsageError
from respmeter.report import phrases
from respmeter.report.exports import FORMATS
from respmeter.report.gate.verdict import TONES
from respmeter.report.grid import Grid
from respmeter.report.publish import with_settings
from respmeter.report.render import html, markdown, terminal
from respmeter.report.render.document import Cell, Document, Paragraph, Plot, Table
from respmeter.report.study import capacity, page
from respmeter.results.model import Trial
from respmeter.stats.figure import Verdict
from respmeter.stats.sample import BAND_EDGES_MS

RATES = {"plain-plain": 100_000, "native-native": 50_000, "native-hitch": 25_000}
THREE = f"repeats = 3\nsetups = {list(RATES)}\n[workloads.w]\nbench = ''\n"
JITTER = {1: 1.0, 2: 1.01, 3: 1 / 1.01}


def steady(run):
    """A second of CPU in each process, over two seconds: 5, 10 and 40 µs per operation."""
    return Truth(RATES[run.setup] * JITTER[run.repeat] ** (run.setup != "plain-plain"))


def answer(study):
    blocks = page.report(study).blocks
    return [block.text for block in blocks if isinstance(block, Paragraph) and block.leading]


def test_a_report_opens_with_its_answer_and_a_picture_and_has_its_plots_before_its_tables(study_of):
    study = study_of(THREE, steady)
    assert answer(study)[0] == (
        "CPU per operation is 5.00 µs with plain; it is 100% higher with native-native (95% to 105%) and 700% higher "
        "with native-hitch (681% to 720%)."
    )
    document = page.report(study)
    first, second = [block for block in document.blocks if isinstance(block, Plot | Table)][:2]
    assert (first.name, second.name) == ("summary", "cpu-w")
    assert document.blocks.index(first) < 6
    assert "[Latency heatmap](#latency-heatmap)" in markdown.render(document)


def test_the_picture_has_room_for_long_figures(study_of):
    study = study_of(f"report.lead = 'throughput'\n{THREE}", lambda run: Truth(1234 * steady(run).ops_per_sec))
    figure = next(block for block in page.report(study).blocks if isinstance(block, Plot)).figure()
    assert max(text.get_window_extent().x1 for text in figure.axes[0].texts) < figure.bbox.x1


def test_the_baseline_can_be_chosen_and_an_unknown_one_is_refused(study_of):
    study = study_of(THREE, steady)
    chosen = with_settings(study, "native", None)
    assert re.match("CPU per operation is 10.0 µs with native-native; it is 50% lower with plain", answer(chosen)[0])
    assert "respmeter report . --baseline native" in markdown.render(page.report(chosen))
    with pytest.raises(UsageError, match=r"no 'nginx'.*'plain', 'native-native', 'native-hitch'"):
        with_settings(study, "nginx", None)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("", ("b", "plain-plain")), ("native", ("a", "native-native")), ("a", ("a", "native-native")),
     ("plain on a", ("a", "plain-plain"))],
)  # fmt: skip
def test_a_variant_is_compared_with_the_nearest_baseline(plan_of, name, expected):
    plan = plan_of("setups = ['plain', 'native']\n[servers.a]\n[servers.b]\n[workloads.w]\nbench = ''")
    assert plan.reporting(name).variants.baseline("b", "native-native") == expected


def test_a_rate_gives_the_cores_that_each_variant_needs(study_of):
    needs = answer(study_of(THREE + "[report]\ncores_for = 40000", steady))[1]
    assert re.findall(r"([\d.]+) cores \(.*?\) with ([\w-]+)", needs) == [
        ("0.200", "plain"), ("0.400", "native-native"), ("1.60", "native-hitch"),
    ]  # fmt: skip
    assert "more than one server reached here with 1 of them" in needs


def test_cpu_at_a_low_fixed_rate_is_not_scaled_up_to_a_high_one(study_of):
    study = study_of(THREE, lambda _: Truth(1000, rps=1000))
    assert "unknown" in answer(with_settings(study, None, 200_000))[1]
    assert "need 0.750 cores" in answer(with_settings(study, None, 1500))[1]


def test_two_wild_repeats_get_a_caution_and_the_repeats_that_would_do(study_of):
    rates = {1: 60_000, 2: 90_000}
    text = THREE.replace("repeats = 3", "repeats = 2")
    study = study_of(text, lambda run: Truth(70_000 if "plain" in run.setup else rates[run.repeat]))
    assert re.search(r"too noisy; about \d+ repeats would do", answer(study)[0])
    assert "Two repeats say little" in markdown.render(page.report(study))


def test_ten_variants_fit_one_screen_and_their_tables_are_folded(study_of, capsys):
    study = study_of("repeats = 3\n[setups]\n[workloads.w]\nbench = ''", lambda run: Truth(1000 + run.number))
    terminal.show(page.summary(study))
    shown = capsys.readouterr().out
    assert "hitch-hitch" in shown
    assert len(shown.splitlines()) <= 24
    assert "<details><summary>The figures of 10 variants" in markdown.render(page.report(study))


def test_the_heatmap_has_every_request_in_the_band_of_its_latency(study_of):
    grid = Grid(study_of(THREE, lambda _: Truth(1000, median_us=3000)))
    counts = grid.sample(grid.reference, "w", "GET").latency_over_time.counts
    assert counts.sum(axis=1).tolist() == [3 * 20_000] * 8
    middle = np.searchsorted(np.cumsum(counts[0]), counts[0].sum() / 2)
    assert BAND_EDGES_MS[middle] <= 3 < BAND_EDGES_MS[middle + 1]


def test_capacity_leads_and_has_a_table_and_a_place_in_the_exports(study_of):
    def searched(one):
        trial = Trial(rps=RATES[one.run.setup] / 2, latency_ms=1, held=True, generator_limited=False)
        return replace(one, run=one.run.model_copy(update={"trials": [trial]}))

    study = study_of(THREE + "capacity.latency = '2ms'", steady)
    study = replace(study, measurements=list(map(searched, study.measurements)))
    assert answer(study)[0].startswith("Capacity is 50,000 requests/s with plain; it is 50% lower with native-native")
    row = capacity.table(Grid(study), "w").rows[1]
    assert [cell.text for cell in row] == ["native-native", "25,000", "−50%", "50,000", "50%"]
    assert {row["capacity_rps"] for row in json.loads(FORMATS["json"](study.measurements))} == {50_000, 25_000, 12_500}


def test_a_failed_gate_looks_different_from_an_undecided_one():
    rows = [[Cell(verdict, tone=TONES[verdict])] for verdict in (Verdict.FAIL, Verdict.INCONCLUSIVE)]
    document = Document("", [Table(["Verdict"], rows)])
    assert "| **FAIL** |\n| INCONCLUSIVE |" in markdown.render(document)
    assert re.findall(r'<td class="(\w+)"', html.render(document)) == ["bad", "unsure"]


def test_long_commands_get_short_names_that_differ_and_lists_can_be_read():
    names = [f"HMSET user:__rand_int__ name __data__ {field} __data__" for field in ("age", "city")]
    assert list(phrases.short_names([*names, "GET"]).values()) == [f"HMSET user:__rand_int__ name… {n}" for n in (1, 2)]
    assert phrases.listing(["a=1, b=2", "a=1, b=3", "c"]) == "a=1, b=2; a=1, b=3; and c"


def test_a_table_fills_a_wide_screen_and_text_does_not(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    words = " ".join(["word"] * 30)
    terminal.show(Document("t", [Paragraph(words), Table(["Case"], [[Cell(words)]])]))
    assert capsys.readouterr().out.count(words) == 1
