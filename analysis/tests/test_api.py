import json
import shutil
import subprocess
import sys
from contextlib import closing
from inspect import signature
from pathlib import Path

import pytest
import typer.main

import manual
import respmeter as api
from bench_servers import Certificates, Server
from benchmark.synthetic import Truth, write_study
from calibration.repository import make_repository
from made_up_gates import write_gate
from paths import ROOT
from respmeter.cli.commands import app
from respmeter.errors import UsageError
from respmeter.report import phrases
from respmeter.scenario import files
from respmeter.scenario.plan import Overrides, make_plan

SAMPLES = ROOT / "analysis/tests/samples/format-1"


@pytest.fixture
def server(tmp_path_factory):
    with closing(Server(Certificates(tmp_path_factory.mktemp("certificates")))) as server:
        server.uri = f"redis://127.0.0.1:{server.port}"
        yield server


def test_the_examples_of_the_manual_work(tmp_path, monkeypatch, capsys, server):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    _, hashes = make_repository(tmp_path, [0, 0])
    page, names = (ROOT / "docs/python.md").read_text(), {"uri": server.uri}
    for example in manual.fenced(page, "python"):
        exec(example, names)
    assert list(names["cpu"].index) == ["native-native", "plain-plain"]
    assert (names["cpu"] > 0).all()
    assert len(names["runs"]) == len(names["worst"]) == 4
    assert names["slices"]["ops"].sum() == names["runs"]["ops"].sum() > 0
    cpu = names["estimates"].set_index("setup")["value"]
    assert names["overhead"] == pytest.approx(cpu["native-native"] / cpu["plain-plain"] - 1)
    assert [f"# {line}\n" in page for line in capsys.readouterr().out.splitlines()] == [True, True]
    assert Path("cpu.png").read_bytes().startswith(b"\x89PNG")
    assert names["live"].runs()["ops"].sum() == 4000 <= server.calls("ping")
    assert list(names["gate"].comparisons()["metric"]) == ["throughput", "cpu"]
    assert 'appendonly "yes"' in "".join(path.read_text() for path in names["gate"].folder.glob("runs/*/*.conf"))
    assert names["both"].findings().query("metric == 'cpu'")["a"].item() == names["overhead"]
    assert len(names["again"].runs()) == 4
    assert list(names["steps"].loc[0, ["against", "commit"]]) == hashes
    assert "not a result folder" in names["message"]


@pytest.mark.parametrize(
    ("command", "function"),
    {"run": "run", "gate": "run_gate", "bisect": "bisect", "rerun": "run_again", "import": "import_files"}.items(),
)
def test_every_flag_of_a_command_is_an_argument(command, function):
    arguments = {*signature(getattr(api, function)).parameters}
    arguments |= {*signature(api.Machines).parameters} if "machines" in arguments else set()
    flags = {one.name for one in typer.main.get_command(app).commands[command].params if one.opts[0].startswith("--")}
    flags -= {"dry_run", "strict", "json", "junit", "markdown", *["resume"] * (command == "bisect")}
    assert [flag for flag in flags if not {flag, f"{flag}s", flag.replace("axis", "axes")} & arguments] == []


def test_a_running_server_with_data_is_written_to_only_with_consent(tmp_path, server):
    server.client.set("mine", 1)
    asked = {"bench": "-t incr -n 500 -c 2", "uris": server.uri, "repeats": 1, "out": tmp_path / "out"}
    with pytest.raises(UsageError, match="--allow-writes"):
        api.run(**asked)
    assert server.client.dbsize() == 1
    result = api.run(**asked, allow_writes=True, labels={"build": 7})
    assert (result.runs()["ops"].item(), result.labels) == (server.calls("incr"), {"build": "7"})


def test_a_path_to_a_program_never_names_the_installed_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=str(tmp_path / "redis-server")):
        api.run_gate(quick=True, baseline="redis", candidate=Path("./redis-server"))


def test_a_gate_gives_its_verdict_as_data(tmp_path):
    slow = api.load(write_gate(tmp_path / "slow", 0.8))
    row = slow.comparisons().set_index("metric").loc["throughput"]
    assert (slow.verdict, row["verdict"], row["change"]) == ("FAIL", "FAIL", pytest.approx(-0.2, abs=0.01))
    with pytest.warns(UserWarning, match="a planted fault"):
        broken = api.load(write_gate(tmp_path / "broken", 1, failure="a planted fault"))
    assert (broken.verdict, "a planted fault" in broken.obstacles[0]) == ("COULD NOT MEASURE", True)
    with pytest.raises(UsageError, match="no function was sampled"):
        slow.functions()


def test_comparisons_and_histories_have_the_figures_that_the_commands_print(tmp_path, in_process):
    plan = make_plan(files.load("gate"), Overrides(workloads=["strings"], setups=["plain"], repeats=2))
    folders = [tmp_path / f"n{night}" for night in range(8)]
    for folder, rate in zip(folders, [100, 101, 99, 100, 80, 81, 79, 80], strict=True):
        write_study(folder, plan, ["GET"], lambda _, rate=rate: Truth(rate * 1000, seconds=0.25))

    row = api.compare(folders[0], api.load(folders[4])).changes().set_index("metric").loc["throughput"]
    assert list(row[["a", "b", "change"]]) == pytest.approx([100_000, 80_000, -0.2], rel=0.01)
    assert phrases.change(row["change"]) in in_process("compare", folders[0], folders[4]).out

    trend = api.history([*folders, folders[0], tmp_path / "missing"])
    in_process("history", *folders, tmp_path / "missing", "--out", "trend")
    assert trend.changes().to_dict("records") == json.loads(Path("trend/history.json").read_text())["changes"] != []
    levels = trend.points().query("metric == 'throughput'")["level"]
    assert list(levels) == pytest.approx([100_000] * 4 + [80_000] * 4, rel=0.01)
    assert list(trend.gaps()["result"]) == ["missing"]
    assert api.history(folders[:2]).changes().query("worse and change < 0").empty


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
