"""One run: a fresh server on its core, a client on another, and readings of both."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from benchmark.lab import BenchmarkError, Lab
from benchmark.tools import Load, command_line

PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Process:
    popen: subprocess.Popen[str]
    name: str
    log: Path

    def fail(self, what: str) -> NoReturn:
        said = self.log.read_text(errors="replace")[-600:].strip()
        raise BenchmarkError(f"{self.name} {what}" + (f":\n{said}" if said else ""))

    def check_running(self) -> None:
        if self.popen.poll() is not None:
            self.fail(f"ended early, with status {self.popen.returncode}")

    def ask(self, question: str) -> list[int]:
        self.check_running()
        assert self.popen.stdin
        assert self.popen.stdout
        self.popen.stdin.write(question)
        return [int(word) for word in self.popen.stdout.readline().split()] or self.fail("gave no answer")

    def cpu_seconds(self) -> float:
        """User and system time of all its threads."""
        self.check_running()
        # The id that clock_getcpuclockid(3) gives on Linux. /proc would count in steps of 10 ms.
        return time.clock_gettime(~self.popen.pid << 3 | 2)

    def cpu_seconds_at_exit(self, patience: float) -> float:
        """Waits for it to end by itself."""
        with os.fdopen(os.pidfd_open(self.popen.pid), "rb") as exit_notice:
            if not select.select([exit_notice], [], [], patience)[0]:
                self.fail("did not end")
        _, status, usage = os.wait4(self.popen.pid, 0)
        self.popen.returncode = os.waitstatus_to_exitcode(status)
        if self.popen.returncode:
            self.fail(f"failed, with status {self.popen.returncode}")
        return usage.ru_utime + usage.ru_stime

    def peak_megabytes(self) -> float:
        self.check_running()
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@contextmanager
def pinned(words: list[str], cores: tuple[int, ...], log: Path, *, talks: bool) -> Iterator[Process]:
    with (
        log.open("w") as output,
        subprocess.Popen(
            ["taskset", "--cpu-list", ",".join(map(str, cores)), *words],
            stdin=subprocess.PIPE if talks else subprocess.DEVNULL,
            stdout=subprocess.PIPE if talks else output,
            stderr=output,
            text=True,
            bufsize=1,
        ) as popen,
    ):
        try:
            yield Process(popen, Path(words[0]).name, log)
        finally:
            popen.kill()


@dataclass(frozen=True)
class Trial:
    server: Process
    client: Process
    load: Load

    def served(self) -> int:
        return self.server.ask("\n")[0]

    def wait_for_load(self) -> None:
        """Returns when every connection has sent a request, so that start-up is over."""
        self._wait(lambda: self.server.ask("\n")[1] >= self.load.connections, "use all its connections")

    def pause(self) -> None:
        self.client.popen.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.client.popen.send_signal(signal.SIGCONT)

    def _wait(self, done: Callable[[], bool], task: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not done():
            self.client.check_running()
            if time.monotonic() > deadline:
                self.client.fail(f"did not {task} within {PATIENCE_SECONDS} s")
            time.sleep(0.01)


@contextmanager
def trial(lab: Lab, tool: str, load: Load, seconds: float) -> Iterator[Trial]:
    """The client is told to run for `seconds`, and is killed on leaving if it still does."""
    serve = [str(lab.build / "benchmark-server"), str(load.value_bytes)]
    serve += [str(lab.certificates.server)] if load.tls else []
    with pinned(serve, lab.server_cores, lab.scratch / f"{tool}-server.log", talks=True) as server:
        words = command_line(lab, tool, load, server.ask("")[0], seconds)
        with pinned(words, lab.client_cores(load.threads), lab.scratch / f"{tool}.log", talks=False) as client:
            yield Trial(server, client, load)
