import os
import signal
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import pytest
from hypothesis import settings

import other_servers
from processes import RESPMETER

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


class Command:
    """Runs the installed `respmeter` in a folder of its own, which also takes the rig's temporary files."""

    def __init__(self, folder):
        self.folder = folder
        self.wrapper = []
        self.temporary = folder / "tmp é"
        self.temporary.mkdir()
        self.environment = {name: value for name, value in os.environ.items() if name != "GITHUB_STEP_SUMMARY"}
        self.environment["TMPDIR"] = str(self.temporary)

    def start(self, *arguments):
        return subprocess.Popen(
            [*self.wrapper, RESPMETER, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process, status=0):
        try:
            process.out, process.err = process.communicate(timeout=300)
        finally:
            process.kill()
        assert "Traceback" not in process.err, process.err
        assert process.returncode == status, process.out + process.err
        return process

    def __call__(self, *arguments, status=0):
        return self.finish(self.start(*arguments), status)

    def scenario(self, text, name="study.toml"):
        (self.folder / name).write_text(text)
        return self.folder / name

    def stand_in(self, name, script):
        """Puts a shell script first on the PATH."""
        program = self.folder / "bin" / name
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        self.environment["PATH"] = f"{program.parent}:{os.environ['PATH']}"
        return program


@pytest.fixture(autouse=True, scope="session")
def _own_temporary_folder(tmp_path_factory):
    """So that the rigs of tests that run side by side do not warn of each other."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))
        yield


@pytest.fixture(autouse=True, scope="session")
def _interruptible():
    """A shell starts a background job with SIGINT ignored, and the commands under test would inherit that."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture
def respmeter(tmp_path):
    return Command(tmp_path)


@pytest.fixture(scope="module")
def shared_respmeter(tmp_path_factory):
    return Command(tmp_path_factory.mktemp("shared"))


@pytest.fixture
def kvrocks():
    with other_servers.running(other_servers.KVROCKS) as client:
        yield client


@pytest.fixture
def valkey():
    with other_servers.running(other_servers.VALKEY) as client:
        yield client


@pytest.fixture
def without_plots(monkeypatch):
    """Drawing takes most of a report's time, and changes none of its text."""
    from respmeter.report.render import canvas

    monkeypatch.setattr(canvas, "_images", lambda _make: (b"", b""))


@pytest.fixture
def in_process(respmeter, without_plots, monkeypatch, capfd):
    """As `respmeter`, and in its folder, but without the seconds that imports and plots take."""
    from respmeter.cli import main

    monkeypatch.chdir(respmeter.folder)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(respmeter.temporary))

    def call(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", [str(RESPMETER), *map(str, arguments)])
        handler, found = signal.getsignal(signal.SIGTERM), 0
        try:
            main()
        except SystemExit as end:
            found = end.code or 0
        finally:
            signal.signal(signal.SIGTERM, handler)
        out, err = capfd.readouterr()
        assert status in (found, None), out + err
        return SimpleNamespace(out=out, err=err, returncode=found)

    return call


@pytest.fixture
def plan_of(tmp_path):
    from respmeter.scenario import files
    from respmeter.scenario.plan import Overrides, make_plan

    def make(text, **overrides):
        path = tmp_path / "plan.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return make_plan(files.load(str(path)), Overrides(**overrides))

    return make


@pytest.fixture
def study_of(plan_of, tmp_path):
    """A study of made-up runs, whose right figures are known."""
    from benchmark.synthetic import write_study
    from respmeter.results.reader import read_study

    def make(text, truth_of, name="result", tests=("GET",)):
        write_study(tmp_path / name, plan_of(text), tests, truth_of)
        return read_study(tmp_path / name)

    return make


@pytest.fixture
def run_once():
    """Makes a plan's first run in this process, which spares the report."""
    from respmeter.rig.host.local import local_host
    from respmeter.rig.measure.single_run import measure
    from respmeter.rig.preflight.resources import gather

    def run(plan):
        with local_host() as host:
            outcome = measure(gather(host, plan, "."), plan.runs()[0])
        assert outcome.record.failure is None, outcome.record.failure
        return outcome

    return run
