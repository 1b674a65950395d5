"""Whether a run had its cores to itself during a window, on each machine, and which of its processes was the limit."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from respmeter.results.model import (
    CORE_TAKEN,
    GENERATOR,
    SERVER,
    SERVER_SIDE,
    STEAL,
    THROTTLED,
    Contention,
    ProcessLoad,
    ResultWarning,
)
from respmeter.rig.daemons.daemon import State
from respmeter.rig.host import scheduler
from respmeter.rig.host.scheduler import TICK, SchedulerReading, ThreadTime
from respmeter.rig.measure.active_run import ActiveRun
from respmeter.rig.preflight.provisioning import ProvisionedHost

# Shares of a window.
MOST_LOST = 0.1
MOST_OTHERS = 0.25
MOST_STEAL = 0.05
MOST_THROTTLED = 0.01
BUSY_THREAD = 0.08
LIMITING = 0.85
NONE_TO_SPARE = 0.98
LEAST_SECONDS = 3 * TICK  # less may be the rounding of the kernel's counters


@dataclass(frozen=True)
class ProcessTime:
    """One process with its descendants, over a window."""

    role: str
    machine: str
    cores: frozenset[int]
    cpu: float
    threads: Sequence[ThreadTime]


@dataclass(frozen=True)
class MachineTime:
    """The cores that the rig uses on one machine, over a window. In seconds."""

    elapsed: float
    rig: float
    not_ours: float  # busy, but with no process of ours
    interrupts: float
    stolen: float | None  # from the core that lost most
    throttled: float | None


@dataclass(frozen=True)
class Assessment:
    loads: dict[str, ProcessLoad]
    limit: str | None
    contention: dict[str, Contention]
    warnings: list[ResultWarning]


def _processes(run: ActiveRun) -> Iterator[tuple[str, ProvisionedHost, int]]:
    owners = {id(provisioned.host): provisioned for provisioned in run.resources.provisioned_hosts}
    nodes = [daemon for daemon in run.deployment.backend.daemons if daemon.state != State.ENDED]
    yield from ((daemon.role, run.resources.server, daemon.pid) for daemon in nodes)
    yield from ((one.role, owners[id(one.host)], one.pid) for one in run.deployment.terminators)
    yield from ((GENERATOR, owners[id(one.host)], one.pid) for one in run.generators.members)


class ContentionMeter:
    """Reads each machine once before a window and once after it, for all the runs that take turns in it."""

    def __init__(self, runs: Sequence[ActiveRun]) -> None:
        self._runs = runs
        self._hosts = runs[0].resources.provisioned_hosts
        self._before = self._after = self._read()

    def _read(self) -> dict[str, SchedulerReading]:
        self._processes = {run: list(_processes(run)) for run in self._runs}  # some are replaced between tests
        pids = defaultdict(list)
        for found in self._processes.values():
            for _, provisioned, pid in found:
                pids[provisioned.name].append(pid)
        return {one.name: one.host.call(scheduler.read, pids[one.name]) for one in self._hosts if pids[one.name]}

    def stop(self) -> None:
        self._after = self._read()

    def _workers_beside(self, name: str) -> list[ProvisionedHost]:
        """Workers on one machine are one machine, which goes by the name of the first."""
        readings = self._after
        return [
            one for one in self._hosts if one.name in readings and readings[one.name].boot_id == readings[name].boot_id
        ]

    def _machine_time(self, name: str, unseen_cpu: float) -> MachineTime:
        workers = self._workers_beside(name)
        pairs = [(self._before[one.name], self._after[one.name]) for one in workers]
        before, after = pairs[0]
        used = {core for one in workers for cores in one.placement.cores.values() for core in cores}
        cores = [(before.cores[core], after.cores[core]) for core in used & before.cores.keys() & after.cores.keys()]
        elapsed = after.at - before.at
        rig = sum(new.rig - old.rig for old, new in pairs)
        ours = sum(cpu - old.cpu.get(pid, 0) for old, new in pairs for pid, cpu in new.cpu.items())
        if (server := self._runs[0].resources.server) in workers and server.name in self._before:
            daemons = [daemon for run in self._runs for daemon in run.deployment.backend.daemons]
            ended = [life for daemon in daemons for life in daemon.past_lives.items()]
            ours += sum(last.seconds - self._before[server.name].cpu.get(pid, 0) for pid, last in ended)
        busy = sum(elapsed - (new.idle - old.idle) - (new.stolen - old.stolen) for old, new in cores)
        throttled = [now - old.throttled.get(path, now) for old, new in pairs for path, now in new.throttled.items()]
        return MachineTime(
            elapsed=elapsed,
            rig=rig,
            not_ours=max(busy - ours - rig - unseen_cpu - TICK * len(cores), 0),
            interrupts=sum(new.interrupts - old.interrupts for old, new in cores),
            stolen=max((new.stolen - old.stolen for old, new in cores), default=None),
            throttled=max(throttled, default=None),
        )

    def _process_time(self, role: str, provisioned: ProvisionedHost, pid: int) -> ProcessTime:
        before, after = self._before[provisioned.name], self._after[provisioned.name]
        threads = []
        for thread, new in after.threads[pid].items():
            old = before.threads.get(pid, {}).get(thread, ThreadTime())
            threads.append(ThreadTime(new.ran - old.ran, new.waited - old.waited))
        machine, cores = self._workers_beside(provisioned.name)[0].name, frozenset(provisioned.placement.cores[role])
        return ProcessTime(role, machine, cores, after.cpu[pid] - before.cpu.get(pid, 0), threads)

    def assess(self, run: ActiveRun, seconds: float, generator_busy: float, server_cpu: float) -> Assessment:
        """`seconds` is how long this run had the load."""
        processes = [self._process_time(*found) for found in self._processes[run]]
        # A server that was already running may be on the generator's machine, where it is no stranger.
        unseen_cpu = 0 if run.deployment.backend.daemons else server_cpu * len(self._runs)
        machines = {name: self._machine_time(name, unseen_cpu) for name in sorted({one.machine for one in processes})}
        found = assess(processes, machines, seconds, generator_busy)
        found.warnings.extend(unplanned_threads(processes, seconds, run.busy_threads.get(SERVER, 0)))
        for provisioned in self._hosts:
            found.warnings.extend(provisioned.placement.warnings(provisioned.own_needs(run.busy_threads)))
        return found


def _neighbours(process: ProcessTime, processes: Sequence[ProcessTime]) -> list[ProcessTime]:
    """Those that can run on a core of its own, itself included."""
    return [one for one in processes if one.machine == process.machine and one.cores & process.cores]


def _lost_seconds(process: ProcessTime, processes: Sequence[ProcessTime], machine: MachineTime) -> float:
    """The longest wait of a thread that the run's own work does not explain, and that of other programs does."""
    own = machine.rig + sum(one.cpu for one in _neighbours(process, processes))
    unexplained = max(thread.waited - max(own - thread.ran, 0) for thread in process.threads)
    return max(min(unexplained, machine.not_ours), 0)


def _busy_seconds(process: ProcessTime, processes: Sequence[ProcessTime]) -> float:
    """Many threads, none of them busy, can still fill their cores."""
    alike = [one for one in _neighbours(process, processes) if one.role == process.role]
    filled = sum(one.cpu for one in alike) / len(process.cores)
    return max(filled, *(thread.ran + thread.waited for thread in process.threads))


def _limit(loads: Mapping[str, ProcessLoad], processes: Sequence[ProcessTime]) -> str | None:
    """The busiest. The server's side is named only if that clears the generator."""
    role = max(loads, key=lambda role: loads[role].busy, default=None)
    if role is None or loads[role].busy < LIMITING or not loads.keys() >= {SERVER, GENERATOR}:
        return None
    if role not in SERVER_SIDE:
        return role
    beside = {one.role for process in processes if process.role == role for one in _neighbours(process, processes)}
    if GENERATOR in beside or loads[GENERATOR].busy >= NONE_TO_SPARE:
        return None
    # One that mostly waits may do so for the other, and then the one that works more is the cause.
    rivals = [name for name in SERVER_SIDE if name in beside] if loads[role].waiting > loads[role].busy / 2 else [role]
    return max(rivals, key=lambda name: sum(one.cpu for one in processes if one.role == name))


def _share(part: float, whole: float) -> float:
    return round(min(part / whole, 1), 4)


def _machine_warnings(name: str, machine: MachineTime) -> Iterator[ResultWarning]:
    def exceeds(seconds: float | None, share: float) -> bool:
        return (seconds or 0) > max(share * machine.elapsed, LEAST_SECONDS)

    where = f" on {name}" if name else ""
    if exceeds(others := machine.not_ours - machine.interrupts, MOST_OTHERS):
        yield ResultWarning(
            name="other_programs",
            message=f"Other programs kept {others / machine.elapsed:.1f} of the run's cores busy{where}.",
            remedy="End them, or keep clear of them with --cores.",
        )
    if machine.stolen and exceeds(machine.stolen, MOST_STEAL):
        yield ResultWarning(
            name=STEAL,
            message=f"The hypervisor took {machine.stolen / machine.elapsed:.0%} of a core's time{where}.",
            remedy="Use a machine with dedicated cores.",
        )
    if machine.throttled and exceeds(machine.throttled, MOST_THROTTLED):
        yield ResultWarning(
            name=THROTTLED,
            message=f"A cgroup's CPU quota stopped the run{where} for {machine.throttled:.2f} s, summed over its "
            f"cores, in a window of {machine.elapsed:.2f} s.",
            remedy="Give the container whole cores, as with Docker's --cpuset-cpus, and no quota.",
        )


def assess(
    processes: Sequence[ProcessTime], machines: Mapping[str, MachineTime], seconds: float, generator_busy: float
) -> Assessment:
    """The generator tells its own load, since it alone knows how much of its time was spent polling."""
    loads, starved = {}, []
    seen = [process for process in processes if process.threads]
    for role in dict.fromkeys(process.role for process in seen):
        own = [process for process in seen if process.role == role]
        lost, name = max((_lost_seconds(one, processes, machines[one.machine]), one.machine) for one in own)
        busy = generator_busy * seconds if role == GENERATOR else max(_busy_seconds(one, processes) for one in own)
        waited = max(thread.waited for one in own for thread in one.threads)
        loads[role] = ProcessLoad(
            busy=_share(busy, seconds), waiting=_share(waited, seconds), lost=_share(lost, seconds)
        )
        if lost > max(MOST_LOST * seconds, LEAST_SECONDS):
            starved.append(f"the {role.replace('_', ' ')}{f' on {name}' * bool(name)} for {loads[role].lost:.0%}")
    warnings = [warning for name, machine in machines.items() for warning in _machine_warnings(name, machine)]
    if starved:
        taken = ResultWarning(
            name=CORE_TAKEN,
            message=f"Waiting for a core held up {' and '.join(starved)} of the time, beyond the run's own sharing.",
            remedy="End other programs, or keep clear of them with --cores.",
        )
        warnings = [taken, *warnings]
    contention = {
        name: Contention(
            other_cores=round(max(machine.not_ours - machine.interrupts, 0) / machine.elapsed, 4),
            steal=None if machine.stolen is None else _share(machine.stolen, machine.elapsed),
            throttled_seconds=None if machine.throttled is None else round(machine.throttled, 4),
        )
        for name, machine in machines.items()
    }
    # A machine's troubles of one kind count once for the test.
    return Assessment(loads, _limit(loads, processes), contention, [*{one.name: one for one in warnings}.values()])


def unplanned_threads(processes: Sequence[ProcessTime], seconds: float, planned: int) -> Iterator[ResultWarning]:
    servers = [process for process in processes if process.role == SERVER]
    busy = sum(thread.ran > max(BUSY_THREAD * seconds, LEAST_SECONDS) for one in servers for thread in one.threads)
    if servers and busy > max(planned, len(servers[0].cores)):
        yield ResultWarning(
            name="unplanned_threads",
            message=f"The server had {busy} busy threads, and its cores were chosen for {planned}.",
            remedy="Say how many it has with the server's key `threads`.",
        )
