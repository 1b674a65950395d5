"""Drives respmeter-bench through its driven mode."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from respmeter.errors import RunError
from respmeter.results.records import Start, Summary
from respmeter.rig.child import Launch
from respmeter.rig.daemon import describe_exit
from respmeter.rig.host import Host

# The generator has its own timeouts for a silent server. This one is for a silent generator.
PATIENCE = 120


class Generator:
    def __init__(self, host: Host, launch: Launch) -> None:
        self._host = host
        self._log = launch.log
        self._patience: float = PATIENCE
        self.lines: list[str] = []
        self.pid = host.spawn(launch)

    def _complaint(self) -> str:
        lines = [line for line in self._host.read_tail(self._log).splitlines() if line.startswith("respmeter-bench: ")]
        if lines:
            return lines[-1]
        status = self._host.exit_status(self.pid, wait=5)
        return f"respmeter-bench {'stopped early' if status is None else describe_exit(status)}"

    def _await(self, *wanted: str) -> dict[str, Any]:
        while line := self._host.receive(self.pid, self._patience):
            record: dict[str, Any] = json.loads(line)
            if record["type"] in ("start", "slice", "summary"):
                self.lines.append(line)
            if record["type"] in wanted:
                return record
        raise RunError(f"respmeter-bench was silent for {self._patience:.0f} s" if line is None else self._complaint())

    def await_ready(self) -> Start:
        """Until the next test is connected and warm."""
        start = Start.model_validate(self._await("start"))
        self._patience = PATIENCE + start.warmup + start.slice
        self._await("ready")
        return start

    def go(self, seconds: float | None = None) -> dict[str, Any]:
        """Runs a burst, or the test to its end, and returns the `done` record."""
        self._host.send(self.pid, "go" if seconds is None else f"go for {seconds}")
        return self._await("done")

    def follow(self) -> Iterator[float]:
        """Runs the test, and gives the time of each slice as it ends."""
        self._host.send(self.pid, "go")
        while (record := self._await("slice", "done"))["type"] == "slice":
            yield record["t"]

    def end_test(self) -> Summary:
        self._host.send(self.pid, "next")
        return self._summary()

    def halt(self) -> Summary:
        """Ends the test now, and the generator with it."""
        self._host.close_input(self.pid)
        return self._summary()

    def _summary(self) -> Summary:
        summary = Summary.model_validate(self._await("summary"))
        if summary.failure:
            raise RunError(f"respmeter-bench: {summary.failure}")
        return summary


def check_summary(start: Start, summary: Summary) -> None:
    if summary.errors and not start.allow_errors:
        cause = next((warning.message for warning in summary.warnings if warning.name == "error_replies"), "")
        raise RunError(f"{summary.test}: {cause} (--allow-errors in the workload accepts them)")


def parse_tests(output: str) -> Sequence[Start]:
    """From what --check prints."""
    return [Start.model_validate_json(line) for line in output.split("\n") if line]
