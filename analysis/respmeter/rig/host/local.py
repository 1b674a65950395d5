"""This machine as a Host."""

import fcntl
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from respmeter.errors import RespmeterError, RunError
from respmeter.rig.host import guardian
from respmeter.rig.host.child import Child, Launch
from respmeter.rig.host.interfaces import LOG_TAIL_BYTES, Host, P, T
from respmeter.text import user_path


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


class LocalHost(Host):
    def __init__(self, folder: str, watcher: subprocess.Popen[bytes]) -> None:
        self._folder = folder
        self._watcher = watcher
        self._children: dict[int, Child] = {}

    def call(self, function: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return function(*arguments, **keywords)

    def has_other_respmeter(self) -> bool:
        """Whether another respmeter is at work here. Each keeps its private folder locked."""
        own = Path(self._folder)
        return any(_is_locked(folder) for folder in own.parent.glob("respmeter-*/") if folder != own)

    def make_folder(self, parent: str | None = None) -> str:
        """A private folder. One outside the host's own is removed with that too."""
        try:
            folder = tempfile.mkdtemp(prefix="respmeter-", dir=user_path(parent).absolute() if parent else self._folder)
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

    def receive_until(self, pid: int, prefix: str, seconds: float) -> tuple[list[str], bool]:
        """The lines that come in time, up to the first that begins so, and whether the output ended before that."""
        deadline = time.monotonic() + seconds
        lines = []
        while line := self._children[pid].receive(deadline - time.monotonic()):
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


@contextmanager
def local_host() -> Iterator[LocalHost]:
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
                yield LocalHost(folder, watcher)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
