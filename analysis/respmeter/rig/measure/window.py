"""The one path of a measured window, for a run alone and for runs that take turns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from respmeter.results.generator.records import Start
from respmeter.results.model import SERVER, Span, Window
from respmeter.rig.load.generator import check_summary
from respmeter.rig.measure import audit, claims, network_use
from respmeter.rig.measure.active_run import ActiveRun
from respmeter.rig.measure.contention import ContentionMeter
from respmeter.rig.measure.meter import UsageMeter
from respmeter.rig.servers import config, info
from respmeter.scenario.tables import actions

FORK_LOG_BYTES = 8 << 20


@dataclass
class Observations:
    """What was seen while a test ran."""

    steps: list[Span] = field(default_factory=list)
    memory: list[tuple[float, int]] = field(default_factory=list)
    load_goes_on: bool = False
    others_seconds: float = 0  # of load in other runs' turns, which took the same links


def _close(run: ActiveRun, start: Start, meter: UsageMeter, cores: ContentionMeter, seen: Observations) -> None:
    """The server is asked before the generator moves on, since its next test may begin with a warm-up."""
    deployment, generators = run.deployment, run.generators
    backend, load = deployment.backend, deployment.load
    usage, page_faults = meter.usage(), meter.page_faults()
    deployment.check_health()
    allowed_cores = claims.observe_cores(run)
    run.tls_libraries = run.tls_libraries or claims.observe_tls_libraries(run, start)
    halted = generators.halt() if seen.load_goes_on else None
    backend.find_primaries()
    counts = audit.changes(meter.counts_before, backend.counters())
    fields = [probe.removeprefix(actions.INFO) for probe in load.probes if probe.startswith(actions.INFO)]
    told = backend.info_of_primaries("all") if fields else []
    summary = halted or run.end_test()
    check_summary(start, summary)

    done = [*load.steps, *load.events]
    forks_planned = bool(done or deployment.server.uris) or config.may_fork(deployment.server.config)
    # A restart begins the server's counts again, and a node that is away takes its own with it.
    counts_lost = any(step.acts_on_node for step in done)
    also_sent = {step.command[0].upper() for step in done if step.command}
    if halted and summary.acknowledged:  # the writes were read back before the server's counters were
        also_sent |= {"EXISTS", "ROLE"}
    also_sent |= audit.SENT_BY_SENTINELS if deployment.server.sentinels else set()
    machines = meter.machines(summary.seconds + seen.others_seconds)
    warnings = [] if counts_lost else audit.audit(summary, counts, forks_planned, also_sent)
    warnings += [audit.OTHER_STUDY] * meter.saw_other_respmeter
    warnings += audit.check_turn(summary, run.turns)
    if deployment.server.sentinels:
        warnings += audit.check_failovers(summary, sum(step.may_replace_primary for step in done))
    warnings += claims.check(run, start, summary, usage, seen.steps)
    server_cpu = usage[SERVER].cpu_seconds if SERVER in usage else 0
    found = cores.assess(run, summary.seconds, summary.generator.busy, server_cpu)
    warnings += [*backend.warnings(), *run.capture_warnings]
    window = Window(
        test=summary.test,
        usage=usage,
        page_faults=page_faults,
        cores=allowed_cores,
        server_counts={} if counts_lost else counts,
        warnings=[
            *warnings,
            *network_use.warnings(start, summary, machines, deployment.round_trip_ms, generators.skew),
        ],
        steps=seen.steps,
        forks=info.forks(backend.daemons[0].log(FORK_LOG_BYTES), summary.began, summary.seconds)
        if backend.daemons
        else [],
        memory=seen.memory,
        info={name: info.combined(told, name) for name in fields},
        shares=generators.shares,
        skew=generators.skew,
        clock_error_ms=generators.clock_error_ms() if start.times_deliveries else None,
        machines=machines,
        loads=found.loads,
        limit=found.limit,
        contention=found.contention,
        machine_warnings=found.warnings,
    )
    run.windows.append(window)
    run.summaries.append(summary)


def measure_window(runs: Sequence[ActiveRun], play: Callable[[], Sequence[Observations]]) -> None:
    """Adds the next test's window to each run. `play` runs their load, and returns what it saw of each.

    Every run is metered throughout, so background work cannot hide in another's turn.
    """
    starts, meters = [], []
    for run in runs:
        with run.at_fault():
            starts.append(run.generators.await_ready())
    with runs[0].at_fault():
        cores = ContentionMeter(runs)
    for run in runs:
        with run.at_fault():
            meters.append(UsageMeter(run))
    watches = play()
    for run, meter in zip(runs, meters, strict=True):
        with run.at_fault():
            meter.stop()
    with runs[0].at_fault():
        cores.stop()
    for run, start, meter, seen in zip(runs, starts, meters, watches, strict=True):
        with run.at_fault():
            _close(run, start, meter, cores, seen)
            if run.turns and len(run.windows) < len(run.load.tests):
                run.generators.await_connected()
    if feed := runs[0].resources.feed:
        feed.flush()
