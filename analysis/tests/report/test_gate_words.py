"""What a gate says besides its verdict, and its ratio in the exports."""

import json

import pytest

from made_up_gates import write_gate
from respmeter.errors import UsageError
from respmeter.report import phrases
from respmeter.report.exports import render_ratios
from respmeter.report.gate import recipe, verdict_files
from respmeter.report.render import markdown
from respmeter.results.measurement import LABELS
from respmeter.results.reader import read_gate
from respmeter.stats.judgement import judge_stored

ALL = dict.fromkeys(LABELS)


def words(gate, scenario="gate"):
    return markdown.render(recipe.with_recipe(gate, judge_stored(gate), scenario))


@pytest.mark.parametrize(("ratio", "found"), [(0.98, True), (1, False), (1.02, False), (0.9, False)])
def test_a_real_loss_within_the_tolerance_is_a_finding(tmp_path, ratio, found):
    gate = read_gate(write_gate(tmp_path, ratio))
    judgement = judge_stored(gate)
    for text in (words(gate), verdict_files.as_json(gate, judgement), verdict_files.as_junit(gate, judgement)):
        assert ("Measurably slower, within the tolerance" in text) == found


def test_the_markdown_has_the_workload_the_confidence_and_the_line_to_repeat_it(tmp_path):
    gate = read_gate(write_gate(tmp_path, 1, tolerance="0.01%"))
    text = words(gate)
    assert "strings: -r 10000 -d 32 -c 16 -P 32" in text
    assert "95% confidence" in text
    assert "| −0.01% |" in text
    assert "respmeter gate --baseline ./baseline --candidate ./candidate --tolerance 0.01%\n" in text
    assert "--tolerance 0.01% -- -r 10000 -d 32" in words(gate, None)


def test_a_small_percentage_is_not_printed_as_zero_and_a_tolerance_is_exact():
    assert [*map(phrases.percent, (1e-4, -3.4e-5, 9.9e-4, 0.0123, 0, -1e-17))] == (
        ["0.01%", "−0.003%", "0.1%", "1.2%", "0.0%", "0.0%"]
    )
    assert [*map(phrases.tolerance, (0.05, -0.0025, 0.125, 0.1, 0))] == ["+5.0%", "−0.25%", "+12.5%", "+10%", "0.0%"]


def test_the_exports_for_dashboards_carry_the_paired_ratio(tmp_path):
    gate = read_gate(write_gate(tmp_path, 0.8))
    [bigger], [smaller] = (json.loads(render_ratios(name, gate, ALL)) for name in ("github", "github-smaller"))
    assert (bigger["name"], bigger["value"]) == ("strings/GET throughput ratio", pytest.approx(0.8))
    assert (smaller["name"], smaller["value"]) == ("strings/GET CPU ratio", pytest.approx(1.25))
    measures = json.loads(render_ratios("bencher", gate, ALL))["strings/GET"]
    assert measures["throughput-ratio"] == {"value": 0.8, "lower_value": 0.8, "upper_value": 0.8}


def test_a_gate_that_could_not_measure_exports_no_ratio(tmp_path):
    with pytest.raises(UsageError, match="could not measure"):
        render_ratios("bencher", read_gate(write_gate(tmp_path, 1, failure="It crashed.")), ALL)
