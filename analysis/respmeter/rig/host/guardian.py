"""Ends the rig's daemons and removes their folder when the rig ends, even if it is killed.

It runs as a script and leads the process group that every daemon joins. The rig holds the other end of its standard
input, so that input closes exactly when the rig is gone. It may name more folders there, each ended by a NUL.

A daemon that leaves the group, as `daemonize yes` makes Redis do, is known by a descriptor that it inherited.
"""

import os
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def mark(guardian: int) -> Iterator[list[int]]:
    """Descriptors for a new daemon to inherit. They name the guardian's input, and do not hold it open."""
    marks = []
    with suppress(OSError):
        marks.append(os.open(f"/proc/{guardian}/fd/0", os.O_PATH))
    try:
        yield marks
    finally:
        for descriptor in marks:
            os.close(descriptor)


def _is_marked(process: Path, pipe: Path) -> bool:
    with suppress(OSError):
        for descriptor in (process / "fd").iterdir():
            with suppress(OSError):
                if descriptor.readlink() == pipe:
                    return True
    return False


def _end_strays(rig: int) -> None:
    pipe = Path("/proc/self/fd/0").readlink()
    for process in Path("/proc").glob("[0-9]*"):
        if pipe.name.startswith("pipe:") and int(process.name) not in (os.getpid(), rig) and _is_marked(process, pipe):
            with suppress(OSError):
                os.kill(int(process.name), signal.SIGKILL)


def main(folder: str) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    folders = [folder, *map(os.fsdecode, sys.stdin.buffer.read().split(b"\0")[:-1])]
    group, rig = os.getpgrp(), os.getppid()
    if os.fork():
        os.wait()
        return
    os.setsid()  # to outlive the group
    os.killpg(group, signal.SIGKILL)
    _end_strays(rig)
    for _ in range(20):
        for path in folders:
            shutil.rmtree(path, ignore_errors=True)
        if not any(os.access(path, os.F_OK) for path in folders):
            break
        time.sleep(0.05)


if __name__ == "__main__":
    main(sys.argv[1])
