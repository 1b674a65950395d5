"""The rig's only way to processes and files.

Its methods take and return plain values, and name processes by id, so that a stand-in can forward them to another
machine.
"""

import fcntl
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from respmeter.errors import RespmeterError, RunError
from respmeter.results.model import Machine
from respmeter.rig import disk, guardian, machine, network, probes, programs, sampling, stacks
from respmeter.rig.child import Child, Launch

LOG_TAIL_BYTES = 64 << 10


def _is_locked(folder: Path) -> bool:
    try:
        with _locked(folder, fcntl.LOCK_SH | fcntl.LOCK_NB):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(handle, how)
        yield
    finally:
        os.close(handle)


class Host:
    def __init__(self, folder: str, watcher: subprocess.Popen[bytes]) -> None:
        self._folder = folder
        self._watcher = watcher
        self._children: dict[int, Child] = {}

    def describe(self) -> Machine:
        return machine.describe()

    def boot_id(self) -> str:
        """The same for all that runs on one kernel."""
        return machine.boot_id()

    def host_name(self) -> str:
        return socket.gethostname()

    def clock(self) -> float:
        return time.time()

    def own_cpu(self) -> float:
        """The seconds that the process of this Host has used."""
        return time.process_time()

    def has_company(self) -> bool:
        """Whether another respmeter is at work here. Each keeps its private folder locked."""
        own = Path(self._folder)
        return any(_is_locked(folder) for folder in own.parent.glob("respmeter-*/") if folder != own)

    def is_root(self) -> bool:
        return os.geteuid() == 0

    def locate(self, name: str) -> programs.Program:
        return programs.locate(name)

    def locate_server(self, wanted: str) -> programs.Program:
        return programs.locate_server(wanted)

    def run(self, argv: Sequence[str], folder: str | None = None) -> subprocess.CompletedProcess[str]:
        return programs.run(argv, folder)

    def make_folder(self, parent: str | None = None) -> str:
        """A private folder. One outside the host's own is removed with that too."""
        try:
            folder = tempfile.mkdtemp(
                prefix="respmeter-", dir=Path(parent).expanduser().absolute() if parent else self._folder
            )
        except OSError as error:
            place = f"a folder in {parent}" if parent else "a temporary folder"
            raise RunError(f"cannot make {place}: {error.strerror}; free space, or choose another place") from error
        if parent and self._watcher.stdin:
            self._watcher.stdin.write(os.fsencode(folder) + b"\0")
            self._watcher.stdin.flush()
        return folder

    def remove_folder(self, folder: str) -> None:
        shutil.rmtree(folder, ignore_errors=True)

    def write(self, path: str, content: str | bytes) -> None:
        try:
            Path(path).touch(0o600)
            Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
        except OSError as error:
            raise RunError(f"cannot write a temporary file: {error.strerror}; free space, or set TMPDIR") from error

    def read_tail(self, path: str, most_bytes: int = LOG_TAIL_BYTES) -> str:
        try:
            with Path(path).open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - most_bytes, 0))
                return file.read().decode(errors="replace")
        except OSError:
            return ""

    def spawn(self, launch: Launch) -> int:
        try:
            child = Child(launch, self._watcher.pid)
        except OSError as error:
            raise RunError(f"cannot start {launch.argv[0]}: {error.strerror}") from error
        self._children[child.pid] = child
        return child.pid

    def exit_status(self, pid: int, wait: float = 0) -> int | None:
        return self._children[pid].exit_status(wait)

    def send(self, pid: int, line: str) -> None:
        self._children[pid].send(line)

    def receive(self, pid: int, timeout: float) -> str | None:
        return self._children[pid].receive(timeout)

    def receive_until(self, pid: int, prefix: str, seconds: float) -> tuple[list[str], bool]:
        """The lines that come in time, up to the first that begins so, and whether the output ended before that."""
        deadline = time.monotonic() + seconds
        lines = []
        while line := self.receive(pid, deadline - time.monotonic()):
            lines.append(line)
            if line.startswith(prefix):
                break
        return lines, line == ""

    def kill(self, pid: int) -> None:
        if child := self._children.pop(pid, None):
            child.kill()

    def interrupt(self, pid: int) -> None:
        self._children[pid].interrupt()

    def close_input(self, pid: int) -> None:
        self._children[pid].close_input()

    def free_memory(self) -> int:
        return machine.free_memory()

    def describe_disk(self, folder: str | None) -> disk.Disk:
        return disk.describe(folder or self._folder)

    def time_fsync(self, folder: str) -> float:
        return disk.time_fsync(folder)

    def fold_stacks(self, perf: str, recording: str) -> str:
        return stacks.fold(perf, recording)

    def read_cpu(self, pid: int) -> sampling.CpuReading:
        return sampling.read_cpu(pid)

    def read_memory(self, pid: int) -> int | None:
        return sampling.read_memory(pid)

    def free_port(self) -> int:
        return probes.free_port()

    def is_listening(self, port: int, address: str = probes.LOOPBACK) -> bool:
        return probes.is_listening(port, address)

    def own_address(self, name: str) -> str:
        return network.own_address(name)

    def read_link(self, peer: str) -> network.LinkReading | None:
        return network.read_link(peer)

    def time_round_trip(self, address: str, port: int) -> float:
        return network.time_round_trip(address, port)

    def ask(self, endpoint: probes.Endpoint, *command: str, timeout: float = 10) -> Any:
        return probes.ask(endpoint, command, timeout)

    def negotiate(self, endpoint: probes.Endpoint, identity: str) -> tuple[str, str]:
        return probes.negotiate(endpoint, identity)


@contextmanager
def local_host() -> Iterator[Host]:
    """This machine, with a private folder. Whatever it starts ends with it."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 1 << 17), most_files))  # for the terminators
    try:
        folder = tempfile.mkdtemp(prefix="respmeter-")
    except OSError as error:
        raise RespmeterError(f"cannot make a temporary folder: {error.strerror}; free space, or set TMPDIR") from error
    argv = [sys.executable, "-I", "-S", guardian.__file__, folder]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, process_group=0) as watcher:
        try:
            with _locked(Path(folder), fcntl.LOCK_EX):
                yield Host(folder, watcher)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
