"""Names stay text, spellings mean the same, and absurd sizes are refused before they cost anything."""

import csv
import io
import json
import resource
from xml.etree import ElementTree

import psutil
import pytest

from respmeter.results.reader import read_study
from respmeter.rig.deploy.deployment import deploy
from respmeter.rig.host.local import local_host
from respmeter.rig.preflight.resources import gather
from respmeter.rig.preflight.workloads import paced
from respmeter.scenario import files
from respmeter.scenario.gate import GateFlags, Side, make_gate_plan
from respmeter.scenario.plan import Overrides

NAME = "=1+1 <b>\"é\"</b> ]]> '$HOME' `id` [/red] \\\nport 1\r\n\x01"
QUOTED = json.dumps(NAME)
LOAD = f'[workloads.{QUOTED}]\nbench = ["-n", "200", "-c", "1", "set", {QUOTED}, "v"]\n'


def test_a_directive_reaches_the_server_as_one_value_in_a_folder_of_any_name(plan_of, tmp_path):
    (folder := tmp_path / "my données \"$x\" 'y'").mkdir()
    plan = plan_of(f"[servers.s]\nfolder = {json.dumps(str(folder))}\nconfig.syslog-ident = {QUOTED}\n{LOAD}")
    with local_host() as host, deploy(gather(host, plan, "."), plan.runs()[0]) as deployment:
        deployment.start()
        ident, data = (
            host.ask(deployment.backend.primaries[0], "CONFIG", "GET", key)[1] for key in ("syslog-ident", "dir")
        )
    assert ident == NAME
    assert data.startswith(f"{folder}/")


def test_names_and_commands_stay_text_from_the_scenario_to_the_export(respmeter, in_process):
    scenario = respmeter.scenario(f"repeats = 1\n[servers.{QUOTED}]\n{LOAD}", "mon étude.toml")
    done = in_process("run", scenario, "--out", out := respmeter.folder / "mes résultats")
    assert "[/red]" in done.out
    assert "\x01" not in done.out + done.err
    (test,) = read_study(out).measurements
    assert (test.run.server, test.run.workload, test.test) == (NAME, NAME, f"set {NAME} v")
    in_process("export", out, "--out", "mes données.csv")
    (row,) = csv.DictReader(io.StringIO((respmeter.folder / "mes données.csv").read_bytes().decode(), newline=""))
    assert (row["server"], row["workload"], row["test"]) == (f"'{NAME}", f"'{NAME}", test.test)


def test_and_to_a_gates_verdict(respmeter, in_process):
    flags = ["--candidate-config", "hz=20", "--time-budget", "1ms", "--out", "result"]
    in_process("gate", respmeter.scenario(LOAD), *flags, status=None)
    cases = list(ElementTree.parse(respmeter.folder / "result/junit.xml").iter("testcase"))
    assert cases
    assert all("<b>\"é\"</b> ]]> '$HOME'" in " ".join(case.attrib.values()) for case in cases)
    assert "<b>" not in (respmeter.folder / "result/report.html").read_text()


def test_times_and_sizes_mean_the_same_however_they_are_spelled(respmeter):
    def meaning(time, size):
        text = f"[gate]\ntime_budget = {time}\nlimits.memory = {size}\n{LOAD}"
        sides = {"baseline": Side(None, (), None), "candidate": Side(None, ["hz=20"], None)}
        flags = GateFlags(sides, (), (), (), None)
        return make_gate_plan(files.load(str(respmeter.scenario(text))), Overrides(), flags, paced)[1]

    assert meaning("30", '"1gb"') == meaning('"30s"', '"1GB"') == meaning('"0.5 Min"', '"1 Gb"')
    assert meaning("30", '"1gb"') not in (meaning("31", '"1gb"'), meaning("30", '"1mb"'))


@pytest.fixture
def memory_cap():
    """Half a gigabyte more than this process has. What it starts inherits the cap."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (1 << 29), before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


AXES = [f"a{number}" for number in range(40)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('bench = "-t set -d 999999999999"', "-d: expected"),
        ('bench = "-t get -c 1000000000"', "-c: expected"),
        ('bench = "-t set -c 500 -P 1000000 -d 1000000"', "lower -c, -P or -d"),
        ("bench = \"--command '999999999 GET a'\"", "at most 10000 commands"),
        ('bench = "-t get -r 1000000000000"\nprefill = true', "keys would fit"),
        ('bench = "-t get"\nsteps = [{ command = "DEBUG POPULATE 99999999999999" }]', "keys would fit"),
        ('memtier = "-t 1000000 -c 1000000"', "--threads: expected"),
        ("bench = " + "[" * 100_000, "not valid TOML"),
        ('bench = ""\n' + "#" * (5 << 20), "over 4 MiB"),
        (
            f'bench = "{" ".join(f"${{{axis}}}" for axis in AXES)}"\n[axes]\n' + " = [1, 2]\n".join([*AXES, ""]),
            "over 1000 copies",
        ),
    ],
    ids=lambda text: text[:40],
)
@pytest.mark.usefixtures("in_process", "memory_cap")
def test_an_absurd_size_is_refused_within_a_memory_cap(respmeter, in_process, text, expected):
    assert expected in in_process("run", respmeter.scenario(f"[workloads.w]\n{text}"), "--dry-run", status=2).err
