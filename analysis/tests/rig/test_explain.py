"""`--explain` and `--metric instructions` on real servers."""

import json
import math
import shutil

import pytest

from calibration.slowed import planted_server
from respmeter import installed
from respmeter.metrics import METRICS
from respmeter.results.reader import read_gate, read_study
from respmeter.rig.host import programs
from respmeter.rig.measure.profiling import explanation
from respmeter.stats.explanation import explain

LINE = ["--", "-t", "set", "-r", "100", "-c", "4", "-P", "16", "--warmup", "0", "-n", "1024"]
REQUEST_BYTES = 45


def test_a_planted_function_is_named_with_the_allocator_that_it_calls(in_process, tmp_path, monkeypatch):
    monkeypatch.setattr(explanation, "ROUNDS", 6)
    planted = planted_server(tmp_path, 100_000, allocates=True)
    flags = ["--time-budget", "0.1", "--explain", "--out", "result", "--json", "gate.json"]
    done = in_process("gate", "--baseline", "redis", "--candidate", planted, *flags, *LINE)
    verdict = json.loads((tmp_path / "gate.json").read_text())
    first = verdict["functions"][0]
    assert (first["name"], first["new"]) == ("planted_work", True)
    assert {"malloc", "free"} & set(first["callees"])
    assert 0 < first["low"] < first["change_ns_per_op"] < first["high"]
    assert verdict["comparisons"][0]["rounds"] <= 1
    assert all(text in done.out for text in ("planted_work", "unexplained", "Kernel time", "In-server time"))

    page = (tmp_path / "result/report.md").read_text()
    assert "flame-difference-1" in page
    in_process("report", "result")
    assert (tmp_path / "result/report.md").read_text() == page
    (tmp_path / "result/explanations/0001/0003/samples.json").write_text("{")
    gate = read_gate(tmp_path / "result")
    assert ([text.partition(":")[0] for text in gate.damaged], explain(gate.explanations)[0].rounds) == (
        ["explanations/0001/0003"],
        5,
    )


def test_without_perf_a_study_gets_the_counters_and_the_remedy(in_process, tmp_path, monkeypatch):
    which = programs._which
    monkeypatch.setattr(programs, "_which", lambda name: None if "perf" in name else which(name))
    monkeypatch.setattr(explanation, "ROUNDS", 2)
    flags = ["--setup", "plain", "--setup", "native", "--repeats", "1", "--explain", "--out", "result"]
    done = in_process("run", *flags, *LINE)
    assert "apt-get install linux-perf" in " ".join(done.out.split())
    study = read_study(tmp_path / "result")
    (found,) = explain(study.explanations)
    assert (len(study.runs), found.rounds, found.functions, found.system_calls.known) == (2, 2, [], False)
    assert found.reads_and_writes.before == pytest.approx(2 * 1000 / 16, rel=0.1)


def test_instructions_are_counted_to_the_planted_amount_and_give_no_time(in_process, tmp_path):
    sides = [
        "--baseline",
        planted_server(tmp_path, 0),
        "--candidate",
        planted_server(tmp_path, 1_000_000 // REQUEST_BYTES),
    ]
    done = in_process("gate", *sides, "--metric", "instructions", "--time-budget", "1", "--out", "result", *LINE)
    assert "not a time" in " ".join(done.out.split())
    runs = {one.run.server: one for one in read_gate(tmp_path / "result").measurements}
    before, after = (METRICS["instructions"].value(runs[side]) for side in ("baseline", "candidate"))
    assert 1000 < before < 30_000
    assert 3000 < after - before < 8000  # a thousand steps, of a few instructions each
    assert runs["baseline"].count("ops") == runs["candidate"].window.server_counts["calls:SET"]
    for one in runs.values():
        assert not one.warnings
        assert all(math.isnan(METRICS[name].value(one)) for name in ("throughput", "cpu", "server_time", "p99"))


def test_the_seed_is_fixed_from_an_installation_with_a_space_in_its_path(in_process, tmp_path, monkeypatch):
    (folder := tmp_path / "my tools").mkdir()
    library = shutil.copy(installed.fixed_seed_path(), folder)
    monkeypatch.setattr(installed, "fixed_seed_path", lambda: library)
    flags = ["--metric", "instructions", "--time-budget", "1", "--out", "result"]
    in_process("gate", "--candidate-config", "maxclients=99", *flags, *LINE)
    runs = read_gate(tmp_path / "result").measurements
    assert runs
    assert not [warning for one in runs for warning in one.warnings]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--explain", *LINE], "compares two variants"),
        (["gate", "--candidate-config", "hz=5", "--metric", "instructions", *LINE, "--rps", "9"], "only at full load"),
    ],
)
def test_what_cannot_be_explained_or_counted_is_refused_at_once(in_process, arguments, message):
    assert message in in_process(*arguments, status=2).err
