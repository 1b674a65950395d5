"""Describes the machine that this code runs on."""

import os
import platform
import re
import resource
from pathlib import Path

import psutil

from respmeter.results.model import Machine

_SETTINGS = {
    "transparent huge pages": "/sys/kernel/mm/transparent_hugepage/enabled",
    "CPU governor": "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor",
    "clock source": "/sys/devices/system/clocksource/clocksource0/current_clocksource",
    "cgroup cpu.max": "/sys/fs/cgroup/cpu.max",
    "cgroup memory.max": "/sys/fs/cgroup/memory.max",
    "net.core.somaxconn": "/proc/sys/net/core/somaxconn",
    "vm.overcommit_memory": "/proc/sys/vm/overcommit_memory",
}


def _read(path: str) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""


def _usable_cores() -> list[int]:
    """One thread of every physical core first, so that siblings are handed out last."""

    def is_second_thread(core: int) -> bool:
        siblings = _read(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
        return bool(siblings) and re.split(r"[,-]", siblings)[0] != str(core)

    return sorted(os.sched_getaffinity(0), key=lambda core: (is_second_thread(core), core))


def describe() -> Machine:
    model = re.search(r"^model name\s*: (.*)$", _read("/proc/cpuinfo"), re.MULTILINE)
    system = re.search(r'^PRETTY_NAME="?([^"\n]*)', _read("/etc/os-release"), re.MULTILINE)
    settings = {
        name: re.sub(r".*\[(.*)\].*", r"\1", value) for name, path in _SETTINGS.items() if (value := _read(path))
    }
    return Machine(
        cpu=model[1] if model else platform.machine(),
        cores=os.cpu_count() or 1,
        usable_cores=_usable_cores(),
        memory_bytes=psutil.virtual_memory().total,
        system=system[1] if system else platform.system(),
        kernel=platform.release(),
        settings=settings | {"open files": str(resource.getrlimit(resource.RLIMIT_NOFILE)[1])},
    )


def boot_id() -> str:
    return _read("/proc/sys/kernel/random/boot_id") or platform.node()


def free_memory() -> int:
    """In a container, its own limit may be the lower."""
    limit = _read(_SETTINGS["cgroup memory.max"])
    available = int(psutil.virtual_memory().available)
    return min(available, int(limit)) if limit.isdecimal() else available
