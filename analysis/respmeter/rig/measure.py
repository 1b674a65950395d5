"""Makes one run, from fresh daemons to its record."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass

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


class Meter:
    """Reads CPU closest to the load, so that the other questions are not charged to it."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self.counts_before = server.counters(deployment.info("all"))
        self._before = self._after = deployment.read_cpu()

    def stop(self) -> None:
        self._after = self._deployment.read_cpu()

    def usage(self) -> dict[str, Usage]:
        memory = self._deployment.read_memory()
        return {role: usage_between(before, self._after[role], memory[role]) for role, before in self._before.items()}


def close_window(deployment: Deployment, generator: Generator, start: Start, meter: Meter) -> tuple[Window, Summary]:
    """The server is asked before the generator moves on, since its next test may begin with a warm-up."""
    usage = meter.usage()
    deployment.check_health()
    counts = audit.changes(meter.counts_before, server.counters(deployment.info("all")))
    summary = generator.end_test()
    check_summary(start, summary)
    doubts = audit.audit(summary, counts, server.may_fork(deployment.config))
    return Window(test=summary.test, usage=usage, server_counts=counts, warnings=doubts), summary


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
                meter = Meter(deployment)
                generator.go()
                meter.stop()
                measured.append(close_window(deployment, generator, start, meter))
            if any(summary.latency_is_lower_bound for _, summary in measured):
                deployment.check_path()  # tells a hung terminator from a slow command
        except RunError as error:
            failure = deployment.explain(error)
        return conclude(kit, deployment, run, measured, failure, began)
