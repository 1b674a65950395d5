"""Runs respmeter-bench as a user would, and reads what it wrote."""

import json
import os
import re
import shlex
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("RESPMETER_BUILD", Path(__file__).parents[2] / "build"))
PATIENCE = 60
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")

# By default a test runs against the plain build, and under ASan with UBSan.
threaded = pytest.mark.parametrize("flavour", ["plain", "asan", "tsan"])
plain_only = pytest.mark.parametrize("flavour", ["plain"])


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return found


def warnings_of(summary):
    return {warning["name"]: warning["message"] for warning in summary["warnings"]}


def _refuse_constant(name):
    raise AssertionError(f"{name} is not strict JSON")


@dataclass(frozen=True)
class Run:
    """One process. Its output goes to files, so that it never waits for the test to read."""

    process: subprocess.Popen
    folder: Path

    @property
    def stdout(self):
        return (self.folder / "stdout").read_text(errors="replace")

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text(errors="replace")

    def records(self, kind):
        whole_lines = (self.folder / "json").read_bytes().split(b"\n")[:-1]
        records = (json.loads(line, parse_constant=_refuse_constant) for line in whole_lines)
        return [record for record in records if record["type"] == kind]

    @property
    def summary(self):
        (summary,) = self.records("summary")
        return summary

    def wait_for(self, kind, count=1):
        """Returns record number `count` of that kind."""

        def written():
            running = self.process.poll() is None
            records = self.records(kind)[count - 1 :]
            assert records or running, f"it ended before {kind} record {count}: {self.stderr}"
            return records

        return wait_until(written, f"{kind} record {count}")[0]

    def wait_for_load(self):
        seen = len(self.records("slice")) + 1
        while not self.wait_for("slice", seen)["ops"]:
            seen += 1

    def tell(self, line):
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()

    def go(self, line="go"):
        """Runs one burst in the driven mode, and returns its `done` record."""
        self.wait_for("ready")
        before = len(self.records("done"))
        self.tell(line)
        return self.wait_for("done", before + 1)

    def finish(self, status=0, stdin=None):
        self.process.communicate(stdin, timeout=PATIENCE)
        assert not SANITIZER_REPORT.search(self.stderr), self.stderr
        assert self.process.returncode == status, self.stderr
        return self


class Bench:
    def __init__(self, flavour, folder):
        program = BUILD / ("respmeter-bench" if flavour == "plain" else f"respmeter-bench-{flavour}")
        assert program.exists(), f"{program} is missing: run `make test`, or set RESPMETER_BUILD"
        # The sanitizers' fixed memory layout collides with the wider address randomisation of newer kernels.
        self.command = [program] if flavour == "plain" else ["setarch", "-R", program]
        self.folder = folder
        self.runs = []

    def start(self, target, flags, *, env=None, wrapper=(), stderr=None):
        """`target` is a server of the test's own, or the flags that name one."""
        address = target if isinstance(target, str) else target.flags
        folder = self.folder / f"run{len(self.runs)}"
        folder.mkdir()
        (folder / "json").touch()
        inherited = {name: value for name, value in os.environ.items() if name != "REDISCLI_AUTH"}
        with (folder / "stdout").open("wb") as out, (folder / "stderr").open("wb") as err:
            process = subprocess.Popen(
                [*wrapper, *self.command, "--json", folder / "json", *shlex.split(f"{address} {flags}")],
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=stderr or err,
                env=inherited | (env or {}),
            )
        self.runs.append(Run(process, folder))
        return self.runs[-1]

    def run(self, target, flags, *, status=0, stdin=None, **how):
        return self.start(target, flags, **how).finish(status, stdin)

    def close(self):
        for run in self.runs:
            with run.process:
                run.process.kill()
