"""The kernel's account of who had the cores: each thread's time on one and in its queue, steal, and CPU quotas."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from respmeter.rig.host import machine, sampling

TICK = 1 / os.sysconf("SC_CLK_TCK")  # the step of /proc/stat
PROC = Path("/proc")
_THROTTLED_UNITS = {"throttled_usec": 1e-6, "throttled_time": 1e-9}  # cgroup v2, v1


@dataclass(frozen=True)
class ThreadTime:
    ran: float = 0
    waited: float = 0  # ready to run, without a core


@dataclass(frozen=True)
class CoreTime:
    idle: float
    interrupts: float
    stolen: float


@dataclass(frozen=True)
class SchedulerReading:
    """Seconds, each since its own beginning."""

    boot_id: str
    at: float
    rig: float  # the CPU time of the process that asks, with its children that have ended
    cpu: dict[int, float]  # by pid, with its descendants
    threads: dict[int, dict[int, ThreadTime]]  # by pid, and then by the id of its thread or a descendant's
    cores: dict[int, CoreTime]
    throttled: dict[str, float]  # by cgroup


def _threads(pids: frozenset[int]) -> dict[int, ThreadTime]:
    found = {}
    for pid in pids:
        with suppress(OSError):
            for task in (PROC / str(pid) / "task").iterdir():
                with suppress(OSError):
                    ran, waited, _ = (task / "schedstat").read_text().split()
                    found[int(task.name)] = ThreadTime(int(ran) / 1e9, int(waited) / 1e9)
    return found


def _cores() -> dict[int, CoreTime]:
    found = {}
    for name, *fields in map(str.split, machine.read_text(PROC / "stat").splitlines()):
        if name.startswith("cpu") and name != "cpu":
            idle, iowait, irq, softirq, steal = (TICK * int(field) for field in fields[3:8])
            found[int(name[3:])] = CoreTime(idle + iowait, irq + softirq, steal)
    return found


def _cgroups(pid: int, proc: Path) -> Iterator[Path]:
    """The folders of its cgroup and of all above it, since a quota on any of them holds it back."""
    lines = [line.split(":", 2) for line in machine.read_text(proc / str(pid) / "cgroup").splitlines()]
    paths = {controller: Path(path) for _, controllers, path in lines for controller in controllers.split(",")}
    for line in machine.read_text(proc / "self/mountinfo").splitlines():
        _, _, _, root, mount, *_, kind, _, options = line.split(" ")
        controller = "" if kind == "cgroup2" else "cpu" if kind == "cgroup" and "cpu" in options.split(",") else None
        # A container may have only its own part of the tree mounted.
        if controller in paths and paths[controller].is_relative_to(root):
            inner = paths[controller].relative_to(root)
            yield from (mount / part for part in (inner, *inner.parents))


def read_throttled(pids: Sequence[int], proc: Path = PROC) -> dict[str, float]:
    return {
        str(folder): int(value) * _THROTTLED_UNITS[name]
        for folder in {folder for pid in pids for folder in _cgroups(pid, proc)}
        for name, _, value in (line.partition(" ") for line in machine.read_text(folder / "cpu.stat").splitlines())
        if name in _THROTTLED_UNITS
    }


def read(pids: Sequence[int]) -> SchedulerReading:
    throttled = read_throttled(pids)
    families = {pid: sampling.read_cpu(pid) for pid in pids}
    threads = {pid: _threads(family.pids) for pid, family in families.items()}
    times = os.times()
    return SchedulerReading(
        boot_id=machine.boot_id(),
        at=time.monotonic(),
        rig=time.process_time() + times.children_user + times.children_system,
        cpu={pid: family.seconds for pid, family in families.items()},
        threads=threads,
        cores=_cores(),
        throttled=throttled,
    )
