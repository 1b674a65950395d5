"""One process that a Host started."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from respmeter.rig.host import guardian, sampling

_PASSWORDS = ("REDISCLI_AUTH", "RESPMETER_SENTINEL_AUTH")


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    folder: str
    log: str  # takes standard error, and standard output unless it converses
    cores: Sequence[int] = ()
    converses: bool = False
    environment: Mapping[str, str] = field(default_factory=dict)


class Child:
    def __init__(self, launch: Launch, group: int) -> None:
        # A password meant for the user's own servers would be refused by ours.
        environment = {name: value for name, value in os.environ.items() if name not in _PASSWORDS}
        own_cores = os.sched_getaffinity(0)
        with Path(launch.log).open("ab") as log, guardian.mark(group) as marks:
            # The child inherits the affinity, and so do all the threads that it starts.
            os.sched_setaffinity(0, launch.cores or own_cores)
            try:
                self._process = subprocess.Popen(
                    launch.argv,
                    bufsize=0,
                    cwd=launch.folder,
                    env=environment | dict(launch.environment),
                    stdin=subprocess.PIPE if launch.converses else subprocess.DEVNULL,
                    stdout=subprocess.PIPE if launch.converses else log,
                    stderr=log,
                    process_group=group,
                    pass_fds=marks,
                )
            finally:
                os.sched_setaffinity(0, own_cores)
        self.pid = self._process.pid
        self._unread = b""

    def exit_status(self, wait: float) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(wait) if wait else self._process.poll()
        return None

    def send(self, line: str) -> None:
        """A child that has ended shows in what it sends, or does not send, next."""
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{line}\n".encode())

    def close_input(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def interrupt(self) -> None:
        self._process.send_signal(signal.SIGINT)

    def receive(self, timeout: float) -> str | None:
        """The next line; "" once its output has ended; None if none came in time."""
        assert self._process.stdout
        deadline = time.monotonic() + timeout
        waiter = select.poll()
        waiter.register(self._process.stdout, select.POLLIN)
        while b"\n" not in self._unread:
            if not waiter.poll(1000 * max(deadline - time.monotonic(), 0)):
                return None
            if not (chunk := self._process.stdout.read(1 << 16)):
                return ""
            self._unread += chunk
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode(errors="replace") + "\n"

    def kill(self) -> None:
        """Nothing that a daemon would save on its way out is wanted."""
        if self._process.poll() is None:
            descendants = sampling.family(self.pid)[1:]
            self._process.kill()
            for descendant in descendants:
                with suppress(psutil.Error):
                    descendant.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            if pipe:
                pipe.close()
