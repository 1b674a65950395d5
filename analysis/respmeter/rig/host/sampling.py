"""CPU time and memory of a process with all its descendants, ended threads and children included."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from respmeter.results.model import Usage


@dataclass(frozen=True)
class CpuReading:
    seconds: float
    # /proc moves in steps of 10 ms, so these two only give the split.
    user_ticks: float
    system_ticks: float
    reaped_seconds: float = 0  # the part of children that have ended
    has_zombie: bool = False
    pids: frozenset[int] = frozenset()
    # Of a reading that a server gives of itself: how far off it may be, and which lives of which nodes it is of.
    error_seconds: float = 0
    source: tuple[str, ...] = ()


_LISTS_CHILDREN = Path("/proc/thread-self/children").exists()  # an option of the kernel
MOST_ERROR = 0.1  # at the very worst, as a share of the figure


def total(readings: Iterable[CpuReading]) -> CpuReading:
    parts = list(readings)
    times = (sum(getattr(part, name) for part in parts) for name in ("seconds", "user_ticks", "system_ticks"))
    return CpuReading(next(times), next(times), next(times))


def _cpu_clock(pid: int) -> float:
    """The kernel's clock id for another process's CPU time, as clock_getcpuclockid(3) makes it."""
    return time.clock_gettime(~pid << 3 | 2)


def _children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                found += map(int, (task / "children").read_bytes().split())
    return found


def family(pid: int) -> list[psutil.Process]:
    """The process first. psutil reads every process of the machine to find children, which is slow."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        if not _LISTS_CHILDREN:
            return [root, *root.children(recursive=True)]
        return [root, *(process for child in dict.fromkeys(_children(pid)) for process in family(child))]
    return []


def _read_once(pid: int) -> CpuReading:
    seconds = user = system = reaped = 0.0
    has_zombie = False
    members = family(pid)
    for process in members:
        with suppress(psutil.Error, OSError):
            times = process.cpu_times()
            has_zombie |= process.status() == psutil.STATUS_ZOMBIE
            seconds += _cpu_clock(process.pid)
            reaped += times.children_user + times.children_system
            user += times.user + times.children_user
            system += times.system + times.children_system
    return CpuReading(seconds + reaped, user, system, reaped, has_zombie, frozenset(process.pid for process in members))


def _reaped_seconds(pid: int) -> float:
    with suppress(psutil.Error):
        times = psutil.Process(pid).cpu_times()
        return float(times.children_user + times.children_system)
    return 0


def read_cpu(pid: int) -> CpuReading:
    """A child that is reaped during the reading would be missed, so then it is read again."""
    for _ in range(3):
        before = _reaped_seconds(pid)
        reading = _read_once(pid)
        if _reaped_seconds(pid) == before:
            break
    return reading


def read_page_faults(pid: int) -> int:
    """Those that needed no disk, of the process with its threads. psutil does not give them."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[7])
    return 0


def _total_size(processes: list[psutil.Process]) -> int | None:
    """Proportional set size, so that pages shared with a fork count once. Where that is forbidden, resident size."""
    sizes = []
    for process in processes:
        with suppress(psutil.Error):
            try:
                sizes.append(process.memory_full_info().pss)
            except psutil.AccessDenied:
                sizes.append(process.memory_info().rss)
    return sum(sizes) if sizes else None


def read_memory(pid: int) -> int | None:
    """A fork during the reading halves the parent's share while its child is not counted, so then it is read again."""
    processes = family(pid)
    for _ in range(3):
        size = _total_size(processes)
        before, processes = processes, family(pid)
        if set(processes) == set(before):
            break
    return size


def can_subtract(before: CpuReading, after: CpuReading) -> bool:
    """Not if the counter began again, stood still, or is too coarse for what it moved."""
    error = before.error_seconds + after.error_seconds
    return before.source == after.source and (not error or error <= MOST_ERROR * (after.seconds - before.seconds))


def usage_between(before: CpuReading, after: CpuReading, memory: int | None) -> Usage:
    seconds = max(after.seconds - before.seconds, 0)
    user, system = max(after.user_ticks - before.user_ticks, 0), max(after.system_ticks - before.system_ticks, 0)
    user_seconds = seconds * user / (user + system) if user + system else seconds
    return Usage(
        user_seconds=round(user_seconds, 9), system_seconds=round(seconds - user_seconds, 9), memory_bytes=memory
    )
