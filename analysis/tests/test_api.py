import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import manual
import respmeter as api
from paths import ROOT
from respmeter.errors import UsageError

SAMPLES = ROOT / "analysis/tests/samples/format-1"


def test_the_examples_of_the_manual_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs/python.md").read_text(), {}
    for example in manual.fenced(page, "python"):
        exec(example, names)
    assert list(names["cpu"].index) == ["native-native", "plain-plain"]
    assert (names["cpu"] > 0).all()
    assert len(names["runs"]) == len(names["worst"]) == 4
    assert names["slices"]["ops"].sum() == names["runs"]["ops"].sum() > 0
    assert f"# {capsys.readouterr().out}" in page
    assert Path("cpu.png").read_bytes().startswith(b"\x89PNG")
    assert "not a result folder" in names["message"]


def test_imported_results_have_plots_that_a_notebook_shows():
    result = api.load(SAMPLES / "import")
    assert result.plots() == ["throughput", "latency-percentiles", "throughput-time"]
    (line,) = result.plot("throughput-time").axes[0].lines
    assert list(line.get_ydata()) == list(result.slices().dropna(subset="seconds")["ops"])
    assert result.plot("latency-percentiles").axes[0].lines[0].get_ydata()[0] == result.runs()["p50_ms"].item()
    assert result.plot("throughput")._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(UsageError, match="this result has throughput, latency"):
        result.plot("cpu")


def test_a_run_that_is_left_out_is_warned_of(tmp_path):
    shutil.copytree(SAMPLES / "gate", folder := tmp_path / "gate")
    (folder / "runs/0002/run.json").write_text("{")
    with pytest.warns(UserWarning, match="damaged and left out: runs/0002"):
        assert len(api.load(folder).runs()) == 1


def test_importing_the_package_loads_no_library():
    code = "import sys, respmeter; print({'numpy', 'pandas', 'pydantic', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
