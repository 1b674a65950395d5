"""A terminator is one file."""

import os
import shutil
import site
import sys
from pathlib import Path

import pytest

import respmeter as package
from respmeter import terminators
from respmeter.results.reader import read_study
from respmeter.rig.host.programs import locate

# It speaks to stunnel under another name, since a test should need no further daemon.
BURROW = """
from respmeter.terminators import TerminatorKind

CONFIG = '''foreground = yes
[burrow]
accept = {0.address}:{0.port}
connect = {0.target_address}:{0.target_port}
sslVersion = {0.protocol}
ciphersuites = {0.suite}
cert = {0.identity_file}
'''
KIND = TerminatorKind(
    name="burrow",
    package="burrow-tls",
    version_flag="--which",
    config=CONFIG.format,
    arguments=lambda tunnel, file: ["--dig", file],
    has_client_certificate=False,
)
"""
SCENARIO = 'repeats = 1\n[workloads.w]\nbench = "-t set -n 500 -c 2"'


def test_the_built_in_ones_keep_their_order():
    assert list(terminators.discover())[:4] == ["stunnel", "hitch", "haproxy", "nginx"]


def test_one_new_file_is_a_terminator_whose_results_open_without_it(respmeter, in_process):
    copy = shutil.copytree(Path(package.__file__).parent, respmeter.folder / "site/respmeter")
    (copy / "terminators/burrow.py").write_text(BURROW)
    respmeter.wrapper = [sys.executable, "-S"]  # or an editable install's import hook would lead to the original
    respmeter.environment["PYTHONPATH"] = os.pathsep.join([str(copy.parent), *site.getsitepackages()])
    scenario = respmeter.scenario(SCENARIO)

    assert "sudo apt-get install burrow-tls" in respmeter("doctor").out
    refused = respmeter("run", scenario, "--setup", "burrow-native+mutual", status=2)
    assert "burrow as a client presents no certificate" in refused.err

    respmeter.stand_in("burrow", f'[ "$1" = --dig ] && exec {locate("stunnel").path} "$2"\necho burrow 1.2.3')
    respmeter("run", scenario, "--setup", "burrow", "--out", "result")
    study = read_study(respmeter.folder / "result")
    (run,) = study.runs
    assert (run.setup, run.tls_version) == ("native-burrow", "TLSv1.3")
    assert run.windows[0].server_counts["calls:SET"] == 500
    assert run.windows[0].usage["server_terminator"].cpu_seconds > 0
    assert study.manifest.environment.programs["burrow"] == "burrow 1.2.3"

    assert "not 'burrow'" in in_process("run", scenario, "--setup", "burrow", status=2).err
    (report := study.folder / "report.md").unlink()
    in_process("report", "result")
    assert "burrow" in report.read_text()


def faults_per_operation(folder):
    found = (one for one in read_study(folder).measurements if one.run.setup == "native-stunnel")
    return [one.window.page_faults["server_terminator"] / one.count("ops") for one in found]


@pytest.mark.parametrize("method", ["--turns", "--whole-runs"])
def test_stunnel_takes_the_same_page_faults_in_every_test_and_repeat(respmeter, in_process, monkeypatch, method):
    """With three connections to a heap, handshakes that overlap leave anything from no faults to these."""
    monkeypatch.setenv("MALLOC_ARENA_MAX", "16")
    load = "-t set,get -c 48 -r 100 --duration 0.3 --warmup 0.05"
    respmeter.scenario(f'repeats = 2\nsetups = ["plain", "stunnel"]\nworkloads.w.bench = "{load}"')
    assert in_process("run", "study.toml", method, "--out", "result").out.count("Page faults are") == 1
    found = faults_per_operation(respmeter.folder / "result")
    assert len(found) == 4
    assert min(found) > max(1, 0.8 * max(found))


def test_the_advised_variable_ends_stunnels_page_faults_and_is_recorded(respmeter, in_process, monkeypatch):
    """With this many connections, its heaps have no room to spare."""
    load = f"-t set,get -c {50 * os.cpu_count()} -n {1500 * os.cpu_count()} --warmup 0.05"
    respmeter.scenario(f'repeats = 1\nsetups = ["stunnel"]\nworkloads.w.bench = "{load}"')

    def most_faults(folder):
        in_process("run", "study.toml", "--out", folder)
        return max(faults_per_operation(respmeter.folder / folder))

    assert most_faults("shipped") > 0.5
    monkeypatch.setenv("MALLOC_MMAP_MAX_", "0")
    assert most_faults("tuned") < 0.2
    assert "variables: none in A, MALLOC_MMAP_MAX_=0 in B" in " ".join(
        in_process("compare", "shipped", "tuned").out.split()
    )
    refusal = in_process("run", "study.toml", "--out", "shipped", "--resume", status=2).err
    assert "the allocator variables (then none)" in " ".join(refusal.split())
