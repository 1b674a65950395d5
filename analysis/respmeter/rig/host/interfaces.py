"""The rig's only way to a machine: five small interfaces, which together make a Host.

They take and return plain values, and name processes by id, so that `remote` can implement them on another machine.
"""

import subprocess
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, Protocol, TypeVar

from respmeter.rig.host import probes, programs
from respmeter.rig.host.child import Launch

LOG_TAIL_BYTES = 64 << 10
P = ParamSpec("P")
T = TypeVar("T")


class Processes(Protocol):
    def spawn(self, launch: Launch) -> int: ...
    def exit_status(self, pid: int, wait: float = 0) -> int | None: ...
    def send(self, pid: int, line: str) -> None: ...
    def receive_until(self, pid: int, prefix: str, seconds: float) -> tuple[list[str], bool]: ...
    def close_input(self, pid: int) -> None: ...
    def interrupt(self, pid: int) -> None: ...
    def kill(self, pid: int) -> None: ...


class Files(Protocol):
    def make_folder(self, parent: str | None = None) -> str: ...
    def remove_folder(self, folder: str) -> None: ...
    def write(self, path: str, content: str | bytes) -> None: ...
    def read_tail(self, path: str, most_bytes: int = LOG_TAIL_BYTES) -> str: ...
    def has_other_respmeter(self) -> bool: ...


class Functions(Protocol):
    def call(self, function: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> T:
        """Calls a module's function on the machine, as in `host.call(sampling.read_cpu, pid)`."""


class Programs(Functions, Protocol):
    def locate(self, name: str) -> programs.Program:
        return self.call(programs.locate, name)

    def locate_server(self, wanted: str) -> programs.Program:
        return self.call(programs.locate_server, wanted)

    def run(self, argv: Sequence[str], folder: str | None = None) -> subprocess.CompletedProcess[str]:
        return self.call(programs.run, argv, folder)


class Network(Functions, Protocol):
    def free_port(self) -> int:
        return self.call(probes.free_port)

    def is_listening(self, port: int, address: str = probes.LOOPBACK) -> bool:
        return self.call(probes.is_listening, port, address)

    def ask(self, endpoint: probes.Endpoint, *command: str, timeout: float = 10) -> Any:
        return self.call(probes.ask, endpoint, command, timeout)


class Host(Processes, Files, Programs, Network, Protocol):
    """A whole machine, for what needs several of its parts."""
