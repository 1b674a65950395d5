"""Makes one run, from fresh daemons to its record."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from respmeter.errors import RunError
from respmeter.results.model import SERVER, MachineUse, RunRecord, Span, Usage, Window
from respmeter.results.records import Start, Summary
from respmeter.rig import audit, capacity, disk, links, preparation, steps
from respmeter.rig.deployment import Deployment, deploy
from respmeter.rig.fleet import Fleet
from respmeter.rig.generator import check_summary
from respmeter.rig.kit import Kit, busy_threads
from respmeter.rig.sampling import usage_between
from respmeter.rig.servers import config, info
from respmeter.rig.servers.own import OwnServer
from respmeter.scenario import actions
from respmeter.scenario.plan import PlannedRun

FORK_LOG_BYTES = 8 << 20
# Reading a large server's memory takes milliseconds, so it is done for a twentieth of the time at most.
MEMORY_REST = 20


@dataclass(frozen=True)
class Outcome:
    record: RunRecord
    files: dict[str, str]
    summaries: list[Summary]


class Meter:
    """Reads CPU closest to the load, so that the other questions are not charged to it."""

    def __init__(self, kit: Kit, deployment: Deployment) -> None:
        self._sites = kit.sites
        self._deployment = deployment
        # Workers on one machine would take each other for strangers.
        self.had_company = not kit.server.site.name and kit.host.has_company()
        self.counts_before = deployment.backend.counters()
        self._before = self._after = deployment.read_cpu()
        self._links_before = self._links_after = links.read(kit.sites, deployment.entry.host)

    def stop(self) -> None:
        self._links_after = links.read(self._sites, self._deployment.entry.host)
        self._after = self._deployment.read_cpu()

    def machines(self, loaded_seconds: float) -> dict[str, MachineUse]:
        return {
            name: links.use_between(before, self._links_after[name], loaded_seconds, self._sites.link_mbps)
            for name, before in self._links_before.items()
        }

    def usage(self) -> dict[str, Usage]:
        memory = self._deployment.read_memory()
        roles = [role for role in self._before if role in self._after]
        return {role: usage_between(self._before[role], self._after[role], memory[role]) for role in roles}


@dataclass
class Watch:
    """What was seen while a test ran."""

    steps: list[Span] = field(default_factory=list)
    memory: list[tuple[float, int]] = field(default_factory=list)
    load_goes_on: bool = False
    others_seconds: float = 0  # of load on the other side of a gate, which took the same links


def _watch(deployment: Deployment, fleet: Fleet) -> Watch:
    load, seen = deployment.load, Watch()
    if not (load.steps or load.events or actions.MEMORY in load.probes):
        fleet.go()
        return seen
    began = next_reading = time.monotonic()
    with steps.in_background(deployment.backend, load.steps or load.events) as spans:
        for _ in fleet.follow():
            if actions.MEMORY in load.probes and (now := time.monotonic()) >= next_reading:
                if size := deployment.backend.read_memory().get(SERVER):
                    seen.memory.append((round(now - began, 3), size))
                next_reading = now + MEMORY_REST * (time.monotonic() - now)
            if spans.done() and (load.steps or spans.exception()):
                seen.load_goes_on = True
                break
    seen.steps = spans.result()
    return seen


def close_window(
    deployment: Deployment, fleet: Fleet, start: Start, meter: Meter, seen: Watch
) -> tuple[Window, Summary]:
    """The server is asked before the generator moves on, since its next test may begin with a warm-up."""
    backend, load = deployment.backend, deployment.load
    usage = meter.usage()
    deployment.check_health()
    halted = fleet.halt() if seen.load_goes_on else None
    counts = audit.changes(meter.counts_before, backend.counters())
    fields = [probe.removeprefix(actions.INFO) for probe in load.probes if probe.startswith(actions.INFO)]
    told = backend.info("all") if fields else {}
    summary = halted or fleet.end_test()
    check_summary(start, summary)

    done = [*load.steps, *load.events]
    forks_planned = bool(done or deployment.server.uris) or config.may_fork(deployment.server.config)
    restarted = any(step.action == "restart" for step in done)  # which begins the server's counts again
    also_sent = {step.command[0].upper() for step in done if step.command}
    machines = meter.machines(summary.seconds + seen.others_seconds)
    doubts = [] if restarted else audit.audit(summary, counts, forks_planned, also_sent)
    doubts += [audit.COMPANY] * meter.had_company
    window = Window(
        test=summary.test,
        usage=usage,
        server_counts={} if restarted else counts,
        warnings=[*doubts, *links.doubts(start, summary, machines, deployment.round_trip_ms, fleet.skew)],
        steps=seen.steps,
        forks=info.forks(backend.daemons[0].log(FORK_LOG_BYTES), summary.began, summary.seconds)
        if backend.daemons
        else [],
        memory=seen.memory,
        info={name: told.get(name) for name in fields},
        shares=fleet.shares,
        skew=fleet.skew,
        machines=machines,
    )
    return window, summary


def _lines(kit: Kit, run: PlannedRun, extra_flags: Sequence[str]) -> list[list[str]]:
    load = kit.loads[run.workload]
    return [[*extra_flags, *line.arguments] for line in (load, *load.beside)]


def _start(kit: Kit, deployment: Deployment, run: PlannedRun) -> None:
    deployment.start()
    preparation.prepare(deployment, kit.loads[run.workload])


def prepare(kit: Kit, deployment: Deployment, run: PlannedRun, extra_flags: Sequence[str]) -> Fleet:
    _start(kit, deployment, run)
    return deployment.start_generators(_lines(kit, run, extra_flags))


def conclude(
    kit: Kit,
    deployment: Deployment,
    run: PlannedRun,
    measured: Sequence[tuple[Window, Summary]],
    failure: str | None,
    began: float,
) -> Outcome:
    version, cipher = deployment.negotiated or (None, None)
    needs = busy_threads(kit.plan, run.server, run.setup, run.workload, kit.loads[run.workload].threads)
    record = RunRecord(
        **asdict(run),
        failure=failure,
        commands=deployment.commands,
        cores={role: kit.cores[role] for role in needs},
        busy_threads=needs,
        shared_cores=any(post.placement.is_shared(post.own_needs(needs)) for post in kit.posts),
        tls_version=version,
        tls_cipher=cipher,
        tls_group=deployment.tls_group,
        round_trip_ms=deployment.round_trip_ms,
        prefill_seconds=round(deployment.prefill_seconds, 4),
        wall_seconds=round(time.monotonic() - began, 4),
        windows=[window for window, _ in measured],
    )
    return Outcome(record, deployment.files(), [summary for _, summary in measured])


def _probe_idle(kit: Kit, deployment: Deployment) -> dict[str, Any]:
    """Fields of the run's record."""
    backend = deployment.backend
    if not isinstance(backend, OwnServer):
        pings = deployment.run_aside([["--duration", "0.2", "--allow-errors", *deployment.ping_flags]])
        return {"idle_rtt_ms": pings.latency_ms["p50"] if pings.ops else None}
    if actions.FSYNC not in deployment.load.probes:
        return {}
    folder = backend.data_folder
    return {
        "fsync_ms": kit.host.call(disk.time_fsync, folder),
        "file_system": kit.host.call(disk.describe, folder).file_system,
    }


def measure(kit: Kit, run: PlannedRun, extra_flags: Sequence[str] = ()) -> Outcome:
    began = time.monotonic()
    measured = []
    found: dict[str, Any] = {}
    failure = None
    with deploy(kit, run) as deployment:
        try:
            _start(kit, deployment, run)
            found = _probe_idle(kit, deployment)
            fleet = deployment.start_generators(lines := _lines(kit, run, extra_flags))
            for _ in kit.loads[run.workload].tests:
                start = fleet.await_ready()
                meter = Meter(kit, deployment)
                seen = _watch(deployment, fleet)
                meter.stop()
                measured.append(close_window(deployment, fleet, start, meter, seen))
            if any(summary.latency_is_lower_bound for _, summary in measured):
                deployment.check_path()  # tells a hung terminator from a slow command
            if target := deployment.load.capacity:
                found["trials"] = capacity.find(deployment, lines[0], target, measured[0][1].ops_per_sec)
        except RunError as error:
            failure = deployment.explain(error)
        outcome = conclude(kit, deployment, run, measured, failure, began)
    return replace(outcome, record=outcome.record.model_copy(update=found))
