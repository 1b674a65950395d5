"""Describes the machine that this code runs on."""

import os
import platform
import re
import resource
from pathlib import Path

import psutil

from respmeter.results.model import Machine
from respmeter.scenario.values import parse_cores

ALLOCATOR = "allocator variables"
_SETTINGS = {
    "transparent huge pages": "/sys/kernel/mm/transparent_hugepage/enabled",
    "CPU governor": "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor",
    "clock source": "/sys/devices/system/clocksource/clocksource0/current_clocksource",
    "cgroup cpu.max": "/sys/fs/cgroup/cpu.max",
    "cgroup memory.max": "/sys/fs/cgroup/memory.max",
    "net.core.somaxconn": "/proc/sys/net/core/somaxconn",
    "vm.overcommit_memory": "/proc/sys/vm/overcommit_memory",
}


def read_text(path: str | Path) -> str:
    try:
        return Path(path).read_text(errors="replace").strip()
    except OSError:
        return ""


def _core_lists(pattern: str) -> list[list[int]]:
    texts = {read_text(path) for path in Path("/sys/devices/system").glob(pattern)}
    return sorted(list(parse_cores(text)) for text in texts if text)


def describe() -> Machine:
    model = re.search(r"^model name\s*: (.*)$", read_text("/proc/cpuinfo"), re.MULTILINE)
    system = re.search(r'^PRETTY_NAME="?([^"\n]*)', read_text("/etc/os-release"), re.MULTILINE)
    settings = {
        name: re.sub(r".*\[(.*)\].*", r"\1", value) for name, path in _SETTINGS.items() if (value := read_text(path))
    }
    # Every daemon inherits them.
    tuning = sorted(name for name in os.environ if name.startswith("MALLOC_") or name == "GLIBC_TUNABLES")
    settings[ALLOCATOR] = " ".join(f"{name}={os.environ[name]}" for name in tuning) or "none"
    siblings = [cores for cores in _core_lists("cpu/cpu[0-9]*/topology/thread_siblings_list") if len(cores) > 1]
    second_threads = {core for cores in siblings for core in cores[1:]}
    return Machine(
        cpu=model[1] if model else platform.machine(),
        cores=os.cpu_count() or 1,
        usable_cores=sorted(os.sched_getaffinity(0), key=lambda core: (core in second_threads, core)),
        siblings=siblings,
        numa_nodes=_core_lists("node/node[0-9]*/cpulist"),
        memory_bytes=psutil.virtual_memory().total,
        system=system[1] if system else platform.system(),
        kernel=platform.release(),
        settings=settings | {"open files": str(resource.getrlimit(resource.RLIMIT_NOFILE)[1])},
    )


def boot_id() -> str:
    return read_text("/proc/sys/kernel/random/boot_id") or platform.node()


def free_memory() -> int:
    """In a container, its own limit may be the lower."""
    limit = read_text(_SETTINGS["cgroup memory.max"])
    available = int(psutil.virtual_memory().available)
    return min(available, int(limit)) if limit.isdecimal() else available
