"""`respmeter history` on results whose truth is known."""

import json
import shutil

import pytest

from benchmark.synthetic import Truth, environment, write_study
from made_up_gates import write_gate
from respmeter.cli import history as command
from respmeter.errors import UsageError
from respmeter.imports.folder import import_files
from respmeter.report.history import page, points
from respmeter.report.history.entries import read_entry
from respmeter.report.history.series import follow
from respmeter.results.model import Commit, Revision
from respmeter.results.reader import read_gate
from respmeter.scenario import files
from respmeter.scenario.plan import Overrides, make_plan

OTHER_MACHINE = environment().machine.model_copy(update={"cpu": "Another CPU"})
PLAN = make_plan(files.load("gate"), Overrides(workloads=["strings"], setups=["plain"], repeats=2))


def found_in(folders):
    return json.loads(page.as_json(follow([read_entry(folder) for folder in folders])))


def throughput(found):
    return [(one["result"], round(one["change"], 2)) for one in found["changes"] if one["metric"] == "throughput"]


def revision(number):
    return Revision(ref="main", commit=Commit(hash=f"{number:040}", date=f"2026-01-{number + 1:02}T12:00:00+01:00"))


def studies(folder, rates):
    for number, rate in enumerate(rates):
        write_study(folder / f"n{number}", PLAN, ["GET"], lambda _, rate=rate: Truth(rate * 1000, seconds=0.25))
    return [folder / f"n{number}" for number in range(len(rates))]


def edit(folders, old, new):
    for path in (folder / "manifest.json" for folder in folders):
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))


def test_gates_are_sorted_by_commit_and_their_ratio_survives_a_faster_machine(tmp_path):
    folders = []
    for number in range(1, 10):
        facts = {"revisions": {"baseline": revision(0), "candidate": revision(number)}}
        facts |= {"machine": OTHER_MACHINE, "speed": 900_000} if number >= 4 else {}
        folders.append(write_gate(tmp_path / f"n{number}", 0.9 if number >= 6 else 1, **facts))
    found = found_in(reversed(folders))
    assert throughput(found) == [("n6", -0.1)]
    assert [(mark["result"], mark["kind"]) for mark in found["marks"]] == [("n4", "machine")]
    assert found["changes"][0]["bisect"].startswith(f"respmeter bisect {5:040} {6:040} ")


def test_where_each_commit_is_gated_against_the_last_a_failed_gate_is_the_change(tmp_path):
    folders = [
        write_gate(tmp_path / f"n{at}", ratio, revisions={"baseline": revision(at), "candidate": revision(at + 1)})
        for at, ratio in enumerate([1, 1.01, 0.8, 0.99])
    ]
    found = found_in(folders)
    assert (throughput(found), found["marks"]) == ([("n2", -0.2)], [])
    assert (found["changes"][0]["commit_before"], found["changes"][0]["commit_after"]) == (f"{2:040}", f"{3:040}")


def test_a_new_baseline_is_marked_and_is_no_change(tmp_path):
    sides = [{"baseline": revision(at // 3), "candidate": revision(at + 2)} for at in range(6)]
    found = found_in([write_gate(tmp_path / f"n{at}", 1 if at > 2 else 1.2, revisions=sides[at]) for at in range(6)])
    assert (found["changes"], [mark["kind"] for mark in found["marks"]]) == ([], ["baseline"])


@pytest.mark.parametrize(("builds", "changes"), [("aaabbb", []), ("abcdef", [("n3", -0.2)])])
def test_a_baseline_that_was_swapped_is_new_and_one_that_is_built_every_night_is_not(tmp_path, builds, changes):
    digests = [{"server baseline": build, "server candidate": "z"} for build in builds]
    found = found_in([write_gate(tmp_path / f"n{at}", 0.8 if at > 2 else 1, digests=digests[at]) for at in range(6)])
    assert throughput(found) == changes


def test_several_processes_read_what_one_does(tmp_path, monkeypatch):
    folders = [*studies(tmp_path, [100, 90]), tmp_path / "missing"]
    monkeypatch.setattr(command, "RESULTS_PER_WORKER", 1)
    assert command._read(folders) == [read_entry(folder) for folder in folders]


@pytest.mark.parametrize(
    ("old", "new", "kind"), [('"kernel": "', '"kernel": "new ', "machine"), ('"10000"', '"20000"', "workload")]
)
def test_a_change_of_conditions_is_marked_and_is_no_regression(tmp_path, old, new, kind):
    folders = studies(tmp_path, [100, 101, 99, 100, 80, 81, 79, 80])
    assert throughput(found_in(folders)) == [("n4", -0.2)]
    edit(folders[4:], old, new)
    found = found_in(folders)
    assert (found["changes"], [(mark["result"], mark["kind"]) for mark in found["marks"]]) == ([], [("n4", kind)])


def test_missing_and_damaged_results_are_gaps_on_the_page(tmp_path, capsys):
    folders = studies(tmp_path, [100] * 6 + [80] * 5)
    shutil.rmtree(folders[1])
    (folders[2] / "manifest.json").write_text("{")
    (folders[6] / "runs/0001/generator.jsonl").write_text("")
    command.run([*folders, folders[0], tmp_path / "out"], tmp_path / "out")
    found = json.loads((tmp_path / "out/history.json").read_text())
    assert [gap["result"] for gap in found["gaps"]] == ["n1", "n2", "n6"]
    assert (throughput(found), len(found["results"])) == ([("n7", -0.2)], 11)
    for text in (capsys.readouterr().out, (tmp_path / "out/report.html").read_text()):
        assert "respmeter bisect GOOD BAD" in text
        assert "n1: it is missing" in text
    with pytest.raises(UsageError, match="none of these is a result"):
        command.run([tmp_path], tmp_path / "out")
    with pytest.raises(UsageError, match="holds a result"):
        command.run(folders, folders[0])


def test_imports_are_followed_in_the_order_given(tmp_path):
    for number, rate in enumerate([80, 81, 79, 80, 100, 101, 99, 100]):
        (tmp_path / "a.csv").write_text(f'"GET","{rate}000.00"\n')
        import_files([tmp_path / "a.csv"], tmp_path / f"n{number}")
    assert throughput(found_in(tmp_path / f"n{number}" for number in reversed(range(8)))) == [("n3", -0.2)]


def test_stored_figures_are_used_only_while_the_data_is_unchanged(tmp_path, monkeypatch):
    points.store(read_gate(write_gate(tmp_path, 0.9)))
    with monkeypatch.context() as patch:
        patch.delattr(points, "read_result")
        assert points.read_figures(tmp_path).points[0].value == pytest.approx(0.9)
    (tmp_path / "runs/0003/generator.jsonl").write_text("")
    assert "damaged" in points.read_figures(tmp_path).gap


@pytest.mark.parametrize(("tuning", "marks"), [("none", []), ("MALLOC_ARENA_MAX=2", ["machine"])])
def test_results_from_before_allocator_variables_were_stored_are_taken_to_have_none(tmp_path, tuning, marks):
    folders = studies(tmp_path, [100] * 4)
    for path in (folder / "manifest.json" for folder in folders[2:]):
        manifest = json.loads(path.read_text())
        manifest["environment"]["machine"]["settings"]["allocator variables"] = tuning
        path.write_text(json.dumps(manifest))
    assert [mark["kind"] for mark in found_in(folders)["marks"]] == marks
