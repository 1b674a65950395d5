"""Makes one run, from fresh daemons to its record."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from respmeter.errors import RunError
from respmeter.results.model import RunRecord, Usage, Window
from respmeter.results.records import Start, Summary
from respmeter.rig import audit, server
from respmeter.rig.deployment import Deployment, deploy
from respmeter.rig.generator import Generator, check_summary
from respmeter.rig.kit import Kit
from respmeter.rig.sampling import usage_between
from respmeter.scenario.plan import PlannedRun


@dataclass(frozen=True)
class Outcome:
    record: RunRecord
    files: dict[str, str]
    summaries: list[Summary]


@dataclass
class Readings:
    usage: dict[str, Usage] = field(default_factory=dict)
    server_counts: dict[str, int] = field(default_factory=dict)


@contextmanager
def metered(deployment: Deployment) -> Iterator[Readings]:
    """CPU is read closest to the load, so that the other questions are not charged to it."""
    readings = Readings()
    counts = server.counters(deployment.info("all"))
    before = deployment.read_cpu()
    yield readings
    after = deployment.read_cpu()
    memory = deployment.read_memory()
    deployment.check_health()
    readings.usage = {role: usage_between(before[role], after[role], memory[role]) for role in before}
    readings.server_counts = audit.changes(counts, server.counters(deployment.info("all")))


def close_window(
    deployment: Deployment, generator: Generator, start: Start, readings: Readings
) -> tuple[Window, Summary]:
    summary = generator.end_test()
    check_summary(start, summary)
    doubts = audit.audit(summary, readings.server_counts, server.may_fork(deployment.config))
    window = Window(test=summary.test, usage=readings.usage, server_counts=readings.server_counts, warnings=doubts)
    return window, summary


def prepare(kit: Kit, deployment: Deployment, run: PlannedRun, extra_flags: Sequence[str]) -> Generator:
    """The variants of a repeat share a seed, so that they get the same requests."""
    load = kit.loads[run.workload]
    deployment.start()
    for arguments in load.prefills:
        deployment.prefill(arguments)
    return deployment.start_generator(
        ["--seed", str(kit.plan.seed * 10_000 + run.repeat), *extra_flags, *load.arguments]
    )


def conclude(
    kit: Kit,
    deployment: Deployment,
    run: PlannedRun,
    measured: Sequence[tuple[Window, Summary]],
    failure: str | None,
    began: float,
) -> Outcome:
    version, cipher = deployment.negotiated or (None, None)
    record = RunRecord(
        **asdict(run),
        failure=failure,
        commands=deployment.commands,
        cores={role: kit.placement.cores[role] for role in deployment.roles},
        shared_cores=kit.placement.is_shared(deployment.roles),
        tls_version=version,
        tls_cipher=cipher,
        prefill_seconds=round(deployment.prefill_seconds, 4),
        wall_seconds=round(time.monotonic() - began, 4),
        windows=[window for window, _ in measured],
    )
    return Outcome(record, deployment.files(), [summary for _, summary in measured])


def measure(kit: Kit, run: PlannedRun, extra_flags: Sequence[str] = ()) -> Outcome:
    began = time.monotonic()
    measured = []
    failure = None
    with deploy(kit, run.server, run.setup) as deployment:
        try:
            generator = prepare(kit, deployment, run, extra_flags)
            for _ in kit.loads[run.workload].tests:
                start = generator.await_ready()
                with metered(deployment) as readings:
                    generator.go()
                measured.append(close_window(deployment, generator, start, readings))
            if any(summary.latency_is_lower_bound for _, summary in measured):
                deployment.check_path()  # tells a hung terminator from a slow command
        except RunError as error:
            failure = deployment.explain(error)
        return conclude(kit, deployment, run, measured, failure, began)
