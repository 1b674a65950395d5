"""The cores that a process may use, with all its descendants and their threads."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress

import psutil

from respmeter.rig.host.sampling import family


def _threads(pid: int) -> Iterator[tuple[psutil.Process, int]]:
    for process in family(pid):
        with suppress(psutil.Error):
            yield from ((process, thread.id) for thread in process.threads())


def allowed_cores(pid: int) -> set[int]:
    cores: set[int] = set()
    for _, thread in _threads(pid):
        with suppress(ProcessLookupError):
            cores |= os.sched_getaffinity(thread)
    return cores


def is_at_rest(pid: int) -> bool:
    """Whether a daemon has started all its workers, and each of them waits for work."""
    members = family(pid)
    with suppress(psutil.Error):
        states = {member.status() for member in members}
        return not states & {psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP} and members == family(pid)
    return False


def confine(pid: int, cores: Sequence[int]) -> None:
    """A thread that cannot be moved is left for `allowed_cores` to find."""
    for process, thread in _threads(pid):
        with suppress(OSError, psutil.Error):
            try:
                os.sched_setaffinity(thread, cores)
            except PermissionError:
                # In a container, root may not move a worker that has become another user. That user may.
                argv = ["taskset", "-pc", ",".join(map(str, cores)), str(thread)]
                subprocess.run(argv, user=process.uids().effective, capture_output=True, check=False)
