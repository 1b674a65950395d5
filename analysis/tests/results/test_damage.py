"""A damaged file in a result folder is named, and the rest is read."""

import json
import re
import shutil

import pytest

from benchmark.synthetic import Truth, write_study
from paths import ROOT
from respmeter.results.reader import read_result

GATE = ROOT / "analysis/tests/samples/format-1/gate"
STUDY = 'repeats = 2\nsetups = ["plain", "native"]\n[workloads.w]\nbench = "-t get"\n'


def without_line(index):
    return lambda data: b"".join(line for at, line in enumerate(data.splitlines(keepends=True)) if at != index)


def with_bad_histogram(index):
    def damage(data):
        at = list(re.finditer(rb'HIST[^"]+', data))[index].end() - 12
        return data[:at] + (b"B" if data[at : at + 1] == b"A" else b"A") + data[at + 1 :]

    return damage


def with_other(key):
    return lambda data: data.replace(b'"%s": "' % key, b'"%s": "other' % key, 1)


def with_number(key, number, line=b""):
    """In the first place that the key has on a line that holds `line`."""
    pattern = re.compile(rb'(%s[^\n]*?"%s": ?)[0-9.e+-]+' % (line, re.escape(key.encode())))
    return lambda data: pattern.sub(rb"\g<1>%s" % number.encode(), data, count=1)


IMPOSSIBLE = ("-5", "NaN", "1e999", "9" * 400)
OF_ANY_FILE = {
    "emptied": lambda _: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "another shape": lambda _: b"[]\n",
    "without fields": lambda _: b"{}\n",
}
OF_A_RUN = {
    "run.json": OF_ANY_FILE
    | {f"another {key}": with_other(key.encode()) for key in ("server", "setup", "workload")}
    | {f"CPU of {number}": with_number("user_seconds", number) for number in IMPOSSIBLE},
    "generator.jsonl": OF_ANY_FILE
    | {"no start": without_line(0), "a slice less": without_line(1)}
    | {f"histogram {index}": with_bad_histogram(index) for index in (1, -2, -1)}
    | {f"a slice at {number}": with_number("t", number, b'"slice"') for number in IMPOSSIBLE}
    | {f"a rate of {number}": with_number("ops_per_sec", number, b'"summary"') for number in (*IMPOSSIBLE, "7")}
    | {f"another {key}": with_number(key, "12345", b'"summary"') for key in ("mean", "seconds", "errors")},
}


@pytest.fixture(params=["study", "gate"])
def folder(request, plan_of, tmp_path):
    if request.param == "gate":
        return shutil.copytree(GATE, tmp_path / "result")
    write_study(tmp_path / "result", plan_of(STUDY), ["GET"], lambda run: Truth(1000 + run.number, seconds=0.5))
    return tmp_path / "result"


@pytest.mark.parametrize("name", OF_A_RUN)
def test_a_damaged_run_is_named_and_the_others_are_reported(folder, in_process, name):
    path = folder / "runs/0001" / name
    whole, others = path.read_bytes(), [run.number for run in read_result(folder).runs[1:]]
    for how, damage in OF_A_RUN[name].items():
        path.write_bytes(damage(whole))
        result = read_result(folder)
        assert [text.split(":")[0] for text in result.damaged] == [f"runs/0001/{name}"], how
        assert [test.run.number for test in result.measurements] == others, how
    path.unlink()
    assert all(f"runs/0001/{name}" in in_process(command, folder).err for command in ("export", "report"))
    assert f"runs/0001/{name}" in (folder / "report.md").read_text()


def test_a_copy_of_a_run_is_not_one_more_repeat(folder):
    runs = read_result(folder).runs
    shutil.copytree(folder / "runs/0001", folder / "runs/0001 (copy)")
    assert read_result(folder).runs == runs
    assert "0001 (copy)" in read_result(folder).damaged[0]


def test_a_damaged_manifest_is_named(folder, in_process):
    whole = (folder / "manifest.json").read_bytes()
    for damage in OF_ANY_FILE.values():
        (folder / "manifest.json").write_bytes(damage(whole))
        assert "manifest.json is damaged" in in_process("report", folder, status=2).err


def test_a_gates_damaged_ending_is_named(tmp_path, in_process):
    (shutil.copytree(GATE, tmp_path / "result") / "ending.json").write_text('{"time_is')
    assert "ending.json" in in_process("report", "result").err


def test_no_figure_depends_on_a_log_a_config_or_an_earlier_report(folder, in_process):
    in_process("report", folder)
    before = (folder / "report.md").read_text()
    for path in folder.rglob("*.*"):
        if path.name not in ("manifest.json", "ending.json", *OF_A_RUN):
            path.write_bytes(b"\xff\0")
    assert not in_process("report", folder).err
    assert (folder / "report.md").read_text() == before


def test_percentiles_that_their_histogram_contradicts_are_damage(tmp_path):
    path = shutil.copytree(GATE, tmp_path / "result") / "runs/0001/generator.jsonl"
    *others, summary = map(json.loads, path.read_text().splitlines())
    summary["latency_ms"] = {name: ms / 2 for name, ms in summary["latency_ms"].items()}
    path.write_text("".join(f"{json.dumps(record)}\n" for record in (*others, summary)))
    assert "but its histogram says" in read_result(tmp_path / "result").damaged[0]


@pytest.mark.parametrize("place", ["tests", "gate.cases", "plan.servers", "environment.programs"])
def test_a_gate_whose_manifest_contradicts_itself_is_damaged(tmp_path, in_process, place):
    path = shutil.copytree(GATE, tmp_path / "result") / "manifest.json"
    part = manifest = json.loads(path.read_text())
    for key in place.split("."):
        part = part[key]
    part.clear()
    path.write_text(json.dumps(manifest))
    assert "manifest.json is damaged" in in_process("report", path.parent, status=2).err
