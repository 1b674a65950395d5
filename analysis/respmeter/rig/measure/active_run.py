"""A run in progress: its daemons, its generators, and what has been measured so far."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from respmeter.errors import RunError
from respmeter.results.generator.records import Summary
from respmeter.results.model import ResultWarning, RunRecord, Turns, Window
from respmeter.results.writer import RECORDS
from respmeter.rig.deploy import diagnostics
from respmeter.rig.deploy.deployment import Deployment, deploy
from respmeter.rig.load import capture_needs, preparation
from respmeter.rig.load.launcher import Launcher
from respmeter.rig.preflight.resources import Resources, busy_threads
from respmeter.scenario.plan import PlannedRun


@dataclass(frozen=True)
class Outcome:
    record: RunRecord
    files: dict[str, str]
    summaries: list[Summary]
    started: bool = False  # its daemons came up


class ActiveRun:
    def __init__(self, resources: Resources, planned: PlannedRun, deployment: Deployment) -> None:
        self.resources = resources
        self.deployment = deployment
        self.launcher = Launcher(resources, planned, deployment)
        self.generators = self.launcher.generators
        self.load = resources.loads[planned.workload]
        self.busy_threads = busy_threads(
            resources.plan, planned.server, planned.setup, planned.workload, self.load.threads
        )
        self.windows: list[Window] = []
        self.summaries: list[Summary] = []
        self.tls_libraries: dict[str, str] = {}
        self.capture_warnings: list[ResultWarning] = []
        self.turns: Turns | None = None
        self.failure: str | None = None
        self._planned = planned
        self._started = False
        self._tests_left = len(self.load.tests)
        self._prefill_seconds = 0.0
        self._began = time.monotonic()

    @contextmanager
    def at_fault(self) -> Iterator[None]:
        """Whatever goes wrong in here is this run's failure, explained while its daemons are still there."""
        try:
            yield
        except RunError as error:
            self.failure = self.failure or diagnostics.explain(self.deployment, error, self.resources.secrets)
            raise

    def prepare(self) -> None:
        """Starts the daemons, and fills the server."""
        self.deployment.start(self.launcher.check_path)
        self._started = True
        self._prefill_seconds = preparation.prepare(self.deployment, self.launcher, self.load)
        self.capture_warnings = capture_needs.check(self.deployment.backend, self.load.measured_tests)

    def start_generators(self, extra_flags: Sequence[str]) -> None:
        self.launcher.start_measured([line.after(*extra_flags) for line in (self.load, *self.load.beside)])

    def end_test(self) -> Summary:
        """The generators connect for the next test at once, so the path is made ready for it first."""
        self._tests_left -= 1
        if self._tests_left:
            self.launcher.refresh_path(after=self.generators.last_burst)
        return self.generators.end_test()

    def conclude(self) -> Outcome:
        resources, planned, handshake = self.resources, self._planned, self.launcher.handshake
        needs = self.busy_threads
        record = RunRecord(
            **asdict(planned),
            failure=self.failure,
            commands=self.launcher.commands,
            cores={role: resources.cores[role] for role in needs},
            busy_threads=needs,
            shared_cores=any(
                provisioned.placement.is_shared(provisioned.own_needs(needs))
                for provisioned in resources.provisioned_hosts
            ),
            tls_version=handshake.tls_version if handshake else None,
            tls_cipher=handshake.tls_cipher if handshake else None,
            tls_group=handshake.tls_group if handshake else None,
            tls_libraries=self.tls_libraries,
            round_trip_ms=self.deployment.round_trip_ms,
            snapshot=self.deployment.backend.snapshot_load,
            prefill_seconds=round(self._prefill_seconds, 4),
            wall_seconds=round(time.monotonic() - self._began, 4),
            turns=self.turns,
            windows=self.windows,
        )
        records = {RECORDS: self.generators.records} if self.generators.members else {}
        return Outcome(
            record,
            diagnostics.collect_files(self.deployment, resources.secrets) | records,
            self.summaries,
            self._started,
        )


@contextmanager
def open_run(resources: Resources, planned: PlannedRun) -> Iterator[ActiveRun]:
    """Nothing is started yet, and all that is started ends with it."""
    with deploy(resources, planned) as deployment:
        run = ActiveRun(resources, planned, deployment)
        try:
            yield run
        finally:
            run.generators.kill()
