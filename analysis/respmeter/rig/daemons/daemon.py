"""Starts one daemon from its config, and watches over it."""

import os
import re
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from respmeter.errors import RunError
from respmeter.rig.host import sampling
from respmeter.rig.host.child import Launch
from respmeter.rig.host.interfaces import LOG_TAIL_BYTES, Host

START_SECONDS = 15
LOG_LINES_SHOWN = 8


class PortTakenError(RunError):
    """Something else took the port between our choosing it and the daemon's binding it."""


class State(StrEnum):
    """What the rig has made of a daemon on purpose."""

    RUNNING = "running"
    FROZEN = "frozen"
    ENDED = "down"


@dataclass(frozen=True)
class Recipe:
    """How to start a daemon. Its config names files relative to its folder, so no path needs quoting."""

    name: str
    config: str
    argv: Callable[[str], Sequence[str]]  # from the config's file name
    port: int
    environment: Mapping[str, str] = field(default_factory=dict)


def describe_exit(status: int) -> str:
    return (
        f"was killed by signal {-status} ({signal.strsignal(-status)})"
        if status < 0
        else f"exited with status {status}"
    )


class Daemon:
    def __init__(
        self, host: Host, folder: str, role: str, recipe: Recipe, cores: Sequence[int], file: str = ""
    ) -> None:
        """`file` names its config and log, where several daemons have one role."""
        self.file = file or role
        self.host = host
        self.cores = cores
        self._log = f"{folder}/{self.file}.log"
        self.role = role
        self.recipe = recipe
        host.write(self._log, "")
        self._config_file = f"{folder}/{self.file}.conf"
        host.write(self._config_file, recipe.config)
        self._launch = Launch(
            recipe.argv(f"{self.file}.conf"), folder, self._log, cores, environment={"TZ": "UTC", **recipe.environment}
        )
        self.pid = host.spawn(self._launch)
        self.state = State.RUNNING
        self.past_lives: dict[int, sampling.CpuReading] = {}  # by pid, what each had used at its end

    def set_config(self, text: str) -> None:
        """For the next restart."""
        self.host.write(self._config_file, text)

    def _note_usage(self) -> None:
        if (reading := self.host.call(sampling.read_cpu, self.pid)).seconds:
            self.past_lives[self.pid] = reading

    def end(self) -> None:
        """As a crash would, but on purpose."""
        if self.state != State.ENDED:
            self.check_alive()
            self._note_usage()
            self.state = State.ENDED
            self.kill()

    def shut_down(self, seconds: float) -> None:
        """As a service manager would, so that it may save, and wait for its replicas."""
        self.check_alive()
        self._note_usage()
        self.state, deadline = State.ENDED, time.monotonic() + seconds
        self.host.call(os.kill, self.pid, signal.SIGTERM)
        while self.host.exit_status(self.pid, wait=0.05) is None:
            self._note_usage()
            if time.monotonic() > deadline:
                raise RunError(f"{self.label} did not stop within {seconds:.15g} s; raise the step's timeout")
        self.kill()

    def restart(self) -> None:
        self.end()
        self.pid, self.state = self.host.spawn(self._launch), State.RUNNING

    def freeze(self) -> None:
        self.check_alive()
        self.state = State.FROZEN
        self.host.call(os.kill, self.pid, signal.SIGSTOP)

    def thaw(self) -> None:
        self.host.call(os.kill, self.pid, signal.SIGCONT)
        self.state = State.RUNNING

    def kill(self) -> None:
        self.host.kill(self.pid)

    def await_port(self) -> None:
        self.wait_until(lambda: self.host.is_listening(self.recipe.port))

    @property
    def label(self) -> str:
        return f"{self.recipe.name} (the {self.role.replace('_', ' ')})"

    def log(self, most_bytes: int = LOG_TAIL_BYTES) -> str:
        return self.host.read_tail(self._log, most_bytes)

    def last_words(self) -> str:
        lines = [line for line in self.log().splitlines() if line.strip()][-LOG_LINES_SHOWN:]
        return "\n".join([f"Last log lines of {self.label}:", *(f"  {line[:300]}" for line in lines)]) if lines else ""

    def check_alive(self, wait: float = 0) -> None:
        status = None if self.state == State.ENDED else self.host.exit_status(self.pid, wait)
        if status is not None:
            taken = re.search(r"address (already )?in use", self.log(), re.IGNORECASE)
            remedy = "; it must stay in the foreground, and not daemonize" if status == 0 else ""
            raise (PortTakenError if taken else RunError)(f"{self.label} {describe_exit(status)}{remedy}")

    def wait_until(self, is_ready: Callable[[], bool], seconds: float = START_SECONDS, poll: float = 0.003) -> None:
        deadline = time.monotonic() + seconds
        while not is_ready():
            self.check_alive()
            if time.monotonic() > deadline:
                raise RunError(f"{self.label} was not ready after {seconds:.15g} s")
            time.sleep(poll)
