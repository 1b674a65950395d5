"""Samples the server's side with perf and counts its system calls, as far as the machine allows."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from respmeter.errors import RunError, UsageError
from respmeter.results.explanation import SAMPLE_NS, SERVER_BINARY, CpuSamples
from respmeter.results.model import SERVER, SERVER_SIDE
from respmeter.rig.deploy.deployment import Deployment
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.programs import Program
from respmeter.rig.measure.profiling import profiler, stacks

_SYSTEM_CALLS = "raw_syscalls:sys_enter"
_FLAT = ("--count", str(SAMPLE_NS))
_UNWOUND = ("--freq", "2999", "--call-graph", "dwarf,16384")


@dataclass(frozen=True)
class Access:
    """What perf may do on a machine."""

    program: Program | None
    without_perf: str | None = None
    without_kernel: str | None = None
    counts_system_calls: bool = False


def find_access(host: Host) -> Access:
    try:
        perf = host.locate("perf")
    except UsageError as error:
        return Access(None, str(error))
    without_kernel = profiler.refusal(host, perf, "cpu-clock:k")
    if without_kernel and profiler.refusal(host, perf, "cpu-clock:u"):
        return Access(None, without_kernel)
    # Without the kernel, perf would count the calls made in user space, which are none.
    counts = not without_kernel and not host.run([perf.path, "stat", "--event", _SYSTEM_CALLS, "true"]).returncode
    return Access(perf, None, without_kernel, counts)


def read_reads_and_writes(pids: set[int]) -> int | None:
    """The only system calls that the kernel counts unasked."""
    with suppress(psutil.Error, AttributeError):  # which a kernel without I/O accounting gives
        return sum(int(io.read_count + io.write_count) for io in (psutil.Process(pid).io_counters() for pid in pids))
    return None


def binary_name(pid: int) -> str:
    with suppress(OSError):
        return Path(f"/proc/{pid}/exe").readlink().name
    return SERVER_BINARY


class Sampler:
    def __init__(self, access: Access, deployment: Deployment, unwind: bool, stack: ExitStack) -> None:
        self._host = host = deployment.backend.host
        self._perf, self._unwind, self._stem = access.program, unwind, f"{deployment.folder}/explain"
        self._pids = profiler.pids_of(deployment, SERVER_SIDE)
        self._binaries = {host.call(binary_name, pid) for pid in profiler.pids_of(deployment, [SERVER])}
        event = ["cpu-clock:u", "--user-callchains"] if access.without_kernel else ["cpu-clock"]
        commands = {"record": ["--event", *event, "--no-buildid", "--no-bpf-event", *(_UNWOUND if unwind else _FLAT)]}
        if access.counts_system_calls and not unwind:
            commands["stat"] = ["--event", _SYSTEM_CALLS, "--field-separator", ","]
        self._recorders = {}
        for name, flags in commands.items() if self._perf else ():
            assert self._perf
            argv = [self._perf.path, name, *flags]
            self._recorders[name] = profiler.attach(deployment, argv, self._pids, f"{self._stem}.{name}")
            stack.callback(host.kill, self._recorders[name])
        self._before = host.call(read_reads_and_writes, self._pids)

    def stop(self) -> None:
        for pid in self._recorders.values():
            self._host.interrupt(pid)

    def read(self) -> CpuSamples:
        host, folded, calls = self._host, {}, None
        after = host.call(read_reads_and_writes, self._pids)
        if any(host.exit_status(pid, wait=60) is None for pid in self._recorders.values()):
            raise RunError("perf did not stop within a minute")
        if self._perf:
            aliases = dict.fromkeys(self._binaries, SERVER_BINARY)
            text = host.call(stacks.fold, self._perf.path, f"{self._stem}.record", self._unwind, aliases)
            folded = {stack: int(count) for stack, _, count in (line.rpartition(" ") for line in text.splitlines())}
        if "stat" in self._recorders:
            calls = re.search(r"^(\d+),", host.read_tail(f"{self._stem}.stat"), re.MULTILINE)
        return CpuSamples(
            stacks=folded,
            unwound=self._unwind,
            system_calls=int(calls[1]) if calls else None,
            reads_and_writes=None if after is None or self._before is None else after - self._before,
        )


@contextmanager
def attach(access: Access, deployment: Deployment, unwind: bool) -> Iterator[Sampler]:
    with ExitStack() as stack:
        yield Sampler(access, deployment, unwind, stack)
