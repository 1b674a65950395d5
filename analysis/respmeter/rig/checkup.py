"""Finds what this machine has, what it lacks, and what will make its results noisy. It fetches and changes nothing."""

import shutil
from dataclasses import dataclass
from importlib import metadata

import psutil

from respmeter import terminators
from respmeter.errors import UsageError
from respmeter.installed import GENERATOR, generator_path
from respmeter.results.model import Machine, ResultWarning
from respmeter.rig.host import disk, machine, programs

WATCH_SECONDS = 0.5
CORES_FOR_ALL_ROLES = 4  # the server, the generator, and a terminator for each
BUSY_CORES = 0.25
STOLEN_SHARE = 0.02
FEW_FILES = 10_000
# Linux reads these without a system call.
_FAST_CLOCKS = ("tsc", "kvm-clock", "arch_sys_counter", "hyperv_clocksource_tsc_page", "timebase", "riscv_clocksource")


@dataclass(frozen=True)
class Present:
    name: str
    version: str


@dataclass(frozen=True)
class Missing:
    name: str
    needed_for: str
    remedy: str


@dataclass(frozen=True)
class Activity:
    busy_cores: float
    stolen_share: float  # of all CPU time, by the hypervisor


@dataclass(frozen=True)
class Checkup:
    machine: Machine
    present: list[Present]
    missing: list[Missing]
    warnings: list[ResultWarning]

    @property
    def can_measure(self) -> bool:
        return all(part.name != GENERATOR for part in self.missing)


def _generator() -> Present | Missing:
    try:
        done = programs.run([generator_path(), "--version"])
    except UsageError as error:
        return Missing(GENERATOR, "every run", str(error))
    if done.returncode:
        cause = " ".join(done.stderr.split()) or f"exit status {done.returncode}"
        return Missing(GENERATOR, "every run", f"it does not start ({cause}); install respmeter again on this machine")
    return Present(GENERATOR, done.stdout.strip())


def _server(name: str, purpose: str) -> Present | Missing:
    """Asked for by path, since a name would be fetched."""
    if not (path := shutil.which(name)):
        return Missing(name, purpose, "it is not on PATH, so respmeter fetches it when first needed")
    try:
        return Present(name, programs.locate_server(path).version)
    except UsageError as error:
        return Missing(name, purpose, str(error))


def _tool(name: str, purpose: str) -> Present | Missing:
    try:
        return Present(name, programs.locate(name).version)
    except UsageError as error:
        return Missing(name, purpose, str(error))


def _library(name: str) -> Present | Missing:
    try:
        return Present(name, metadata.version(name))
    except metadata.PackageNotFoundError:
        return Missing(name, "runs on several machines", "in respmeter's checkout, run: pip install '.[cluster]'")


def watch() -> Activity:
    before = psutil.cpu_times()
    busy = psutil.cpu_percent(WATCH_SECONDS, percpu=True)
    after = psutil.cpu_times()
    stolen = (after.steal - before.steal) / WATCH_SECONDS
    return Activity(max(sum(busy) / 100 - stolen, 0), stolen / len(busy))


def _core_doubts(described: Machine, activity: Activity) -> list[ResultWarning]:
    found = []
    cores = len(described.usable_cores)
    if cores < CORES_FOR_ALL_ROLES:
        message = f"Usable cores: {cores}. A server, the generator and two terminators will have to share them."
        found.append(
            ResultWarning(name="few_cores", message=message, remedy=f"Use {CORES_FOR_ALL_ROLES} cores or more.")
        )
    quota, _, period = described.settings.get("cgroup cpu.max", "").partition(" ")
    if quota.isdecimal() and (allowed := int(quota) / int(period)) < cores:
        message = f"A CPU quota allows {allowed:g} of {cores} cores, and stalls every process once it is spent."
        remedy = "Give the container whole cores, as with Docker's --cpuset-cpus, and no quota."
        found.append(ResultWarning(name="cpu_quota", message=message, remedy=remedy))
    if activity.busy_cores > BUSY_CORES:
        message = f"Other programs are keeping {activity.busy_cores:.1f} cores busy."
        found.append(
            ResultWarning(name="busy", message=message, remedy="End them, or keep clear of them with --cores.")
        )
    if activity.stolen_share > STOLEN_SHARE:
        message = f"The hypervisor is giving {activity.stolen_share:.0%} of the CPU time to other guests."
        found.append(
            ResultWarning(name="stolen_time", message=message, remedy="Use dedicated cores, or more --repeats.")
        )
    return found


def _setting_doubts(settings: dict[str, str]) -> list[ResultWarning]:
    found = []
    if (governor := settings.get("CPU governor", "performance")) != "performance":
        message = f"The CPU governor is {governor}, so the clock rate moves with the load."
        remedy = "Run: sudo cpupower frequency-set --governor performance"
        found.append(ResultWarning(name="governor", message=message, remedy=remedy))
    if settings.get("transparent huge pages") == "always":
        message = "Transparent huge pages are always on, which can add latency and memory while a server forks."
        remedy = "Run: echo madvise | sudo tee /sys/kernel/mm/transparent_hugepage/enabled"
        found.append(ResultWarning(name="huge_pages", message=message, remedy=remedy))
    if (clock := settings.get("clock source")) and clock not in _FAST_CLOCKS:
        message = f"The clock source is {clock}, which is slow to read, and servers read it for every command."
        remedy = "Boot with clocksource=tsc, if the processor has a stable one."
        found.append(ResultWarning(name="slow_clock", message=message, remedy=remedy))
    if 0 <= (files := int(settings["open files"])) < FEW_FILES:
        message = f"A process may open only {files} files, which limits the connections."
        found.append(ResultWarning(name="few_files", message=message, remedy="Raise `ulimit -Hn`."))
    return found


def find_doubts(described: Machine, activity: Activity, file_system: str) -> list[ResultWarning]:
    """`file_system` is that of the temporary folder."""
    found = _core_doubts(described, activity) + _setting_doubts(described.settings)
    if file_system in ("tmpfs", "ramfs"):
        message = "The temporary folder is in memory, so persistence will look cheaper than it is on a disk."
        found.append(
            ResultWarning(name="no_disk", message=message, remedy="Set TMPDIR to a folder on the disk in question.")
        )
    return found


def examine() -> Checkup:
    activity = watch()  # before our own children add to it
    parts = [
        _generator(),
        _server("redis-server", "most scenarios"),
        _server("valkey-server", "scenarios that name it"),
        *(
            _tool(name, f"its setups, as in {kind.scenario}" if kind.scenario else "its setups")
            for name, kind in terminators.discover().items()
        ),
        _tool("openssl", "the cipher's speed in a report"),
        _tool("perf", "--profile and --explain"),
        _tool("valgrind", "--metric instructions"),
        _tool("git", "git:REF and bisect"),
        _library("distributed"),
        _library("asyncssh"),
    ]
    described = machine.describe()
    return Checkup(
        described,
        [part for part in parts if isinstance(part, Present)],
        [part for part in parts if isinstance(part, Missing)],
        find_doubts(described, activity, disk.describe().file_system),
    )
