"""Makes a plan's runs block by block, and stores each as it ends."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.live.feed import Feed
from respmeter.results import writer
from respmeter.results.explanation import Pair
from respmeter.results.measurement import Measurement
from respmeter.results.model import Manifest, Method, ResultWarning, RunRecord
from respmeter.results.reader import Study, read_measurements, read_study
from respmeter.rig import environment, inputs
from respmeter.rig.blocks import BlockRunner
from respmeter.rig.deploy.deployment import deploy
from respmeter.rig.forecaster import Forecaster
from respmeter.rig.host.local import local_host
from respmeter.rig.host.machine import ALLOCATOR
from respmeter.rig.host.programs import Program
from respmeter.rig.host.remote.access import open_hosts
from respmeter.rig.host.remote.flags import HERE, MachineFlags
from respmeter.rig.load import capture_needs
from respmeter.rig.measure.active_run import Outcome
from respmeter.rig.measure.profiling import explanation, profiler
from respmeter.rig.measure.profiling.explanation import Explaining
from respmeter.rig.preflight.permissions import Permissions
from respmeter.rig.preflight.resources import NO_PERMISSIONS, Resources, gather
from respmeter.rig.preflight.turns import choose_methods
from respmeter.scenario.files import ScenarioFile
from respmeter.scenario.plan import Plan, PlannedRun
from respmeter.scenario.tables.limits import MOST_REPEATS, MOST_RUNS

PROFILE_SECONDS = 8  # a guess, with the unwinding
PRECISION_BUDGET = 600  # seconds, after which no repeat is added unless --time-budget allows it

# The rig computes no statistics, so its caller passes stats.stopping.needs_more_repeats.
RepeatRule = Callable[[Plan, Sequence[Measurement]], bool]


@dataclass(frozen=True)
class StudyProgress:
    done: int
    total: int
    seconds_left: float
    upcoming: PlannedRun | None
    finished: RunRecord | None
    profiling: bool = False
    together: int = 1  # the runs that take turns with `upcoming`, itself included
    explaining: str = ""  # the pair whose extra rounds are being played
    measurements: Sequence[Measurement] = ()  # so far


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")


def _check_resumable(resources: Resources, stored: Manifest, folder: Path) -> None:
    before, wanted = stored.plan.model_dump(), resources.secrets.hide_in_plan(resources.plan).model_dump()
    if before["precision"] and wanted["repeats"] <= before["repeats"]:  # it has added repeats since
        wanted["repeats"] = before["repeats"]
    changed = [key for key in wanted if key not in ("name", "precision", "time_budget") and before[key] != wanted[key]]
    if not changed and any(stored.in_turns(name) and now.reason for name, now in choose_methods(resources).items()):
        raise UsageError(f"cannot resume {folder}, since its variants no longer fit in memory together; free some")
    versions = environment.program_versions(resources)
    changed += [name for name, version in versions.items() if stored.environment.programs.get(name) != version]
    digests = environment.digests(resources).items()
    changed += [name for name, digest in digests if stored.environment.digests.get(name, digest) != digest]
    then, today = stored.environment.machine, resources.server.machine
    changed += [
        f"the machine's {key}" for key in ("cpu", "cores", "kernel") if getattr(then, key) != getattr(today, key)
    ]
    if (tuning := then.settings.get(ALLOCATOR)) not in (None, today.settings[ALLOCATOR]):
        changed.append(f"the {ALLOCATOR} (then {tuning})")
    hardware = [
        [(one.roles, one.machine.cpu, one.machine.cores) for one in found]
        for found in (stored.environment.stations, environment.describe_hosts(resources))
    ]
    changed += ["the machines"] * (hardware[0] != hardware[1])
    if changed:
        raise UsageError(
            f"cannot resume {folder}, since these changed: {', '.join(dict.fromkeys(changed))}; use the same "
            "scenario, flags and programs, or another --out"
        )


@dataclass(frozen=True)
class StudyRequest:
    file: ScenarioFile
    plan: Plan
    flags: Sequence[str]  # to record
    permissions: Permissions = NO_PERMISSIONS
    profile: bool = False
    machines: MachineFlags = HERE
    labels: Mapping[str, str] = field(default_factory=dict)
    keep_data: bool = False  # copy captures into the result folder too
    explain: bool = False
    feed: Feed | None = None  # of those who watch

    def explained(self) -> "StudyRequest":
        """As with --explain. The result then has `explanations`."""
        explanation.check(self.plan)
        return replace(self, explain=True, flags=[*self.flags, "--explain"])


@dataclass(frozen=True)
class Forecast:
    seconds: dict[str, float]  # per run, by workload
    memory_bytes: float
    disk_bytes: float
    cores: dict[str, list[int]]
    programs: dict[str, str]
    methods: dict[str, Method]  # by workload
    warnings: dict[str, list[ResultWarning]]  # likewise


@contextmanager
def open_resources(request: StudyRequest) -> Iterator[Resources]:
    own = [name for name, server in request.plan.servers.items() if not server.uris]
    if own and request.machines.load_from and not request.machines.server_on:
        raise UsageError(f"name the machine for the server {own[0]} with --server-on, or give a running one by --uri")
    with local_host() as home, open_hosts(home, request.machines) as hosts:
        resources = gather(home, request.plan, str(request.file.path.parent.absolute()), request.permissions, hosts)
        yield replace(resources, feed=request.feed)


def _foreseen_warnings(resources: Resources, workload: str) -> list[ResultWarning]:
    """The generator's, without those about data that every snapshot turns out to have."""
    plan = resources.plan
    found = [(test, warning) for test in resources.loads[workload].measured_tests for warning in test.warnings]
    if not plan.has_only_snapshots(workload) or all(one.name not in capture_needs.IN_SNAPSHOT for _, one in found):
        return [warning for _, warning in found]
    unmet: set[ResultWarning] = set()
    for run in {plan.servers[run.server].rdb: run for run in plan.runs() if run.workload == workload}.values():
        with deploy(resources, run) as deployment:
            deployment.start()
            unmet |= {one for test, one in found if not capture_needs.is_met(deployment.backend, test, one)}
    return [warning for _, warning in found if warning in unmet]


def forecast(request: StudyRequest) -> Forecast:
    """Makes every check that a run would, and sends no load."""
    with open_resources(request) as resources:
        if request.explain:
            explanation.pairs_of_study(request.plan)
        if request.profile:
            profiler.locate(resources)
        return Forecast(
            seconds={name: Forecaster(resources).expected_seconds(name) for name in resources.loads},
            memory_bytes=max((footprint.memory_bytes for footprint in resources.footprints), default=0),
            disk_bytes=max((footprint.disk_bytes for footprint in resources.footprints), default=0),
            cores=resources.cores,
            programs=environment.program_versions(resources),
            methods=choose_methods(resources),
            warnings={name: _foreseen_warnings(resources, name) for name in resources.loads},
        )


def _begin(resources: Resources, request: StudyRequest, store: writer.Writer) -> Study:
    writer.refuse_if_used(store.folder)  # another respmeter may have come and gone
    manifest = Manifest(
        created=now(),
        labels=resources.secrets.hide_within(dict(request.labels)),
        flags=resources.secrets.hide_in_flags(request.flags, request.file.table),
        plan=resources.secrets.hide_in_plan(resources.plan),
        environment=environment.describe(resources),
        files=inputs.describe(resources, request.keep_data),
        methods=choose_methods(resources),
    )
    store.begin(manifest, resources.secrets.hide_in_source(request.file.text))
    store.keep(manifest.files)
    return Study(store.folder, manifest)


def _profile_runs(plan: Plan, study: Study) -> list[PlannedRun]:
    """The first repeat again, without the workloads whose point is their steps."""
    stored = {profile.run.number for profile in study.profiles if not profile.run.failure}
    runs = [run for run in plan.runs() if run.repeat == 1 and not plan.workloads[run.workload].steps]
    return [run for run in runs if run.number not in stored]


def _resume(resources: Resources, request: StudyRequest, store: writer.Writer) -> Study:
    """A new precision replaces the stored one, so a finished study can be sharpened."""
    study = read_study(store.folder)
    _check_resumable(resources, stored := study.manifest, store.folder)
    if request.labels and resources.secrets.hide_within(dict(request.labels)) != stored.labels:
        raise UsageError(f"cannot resume {store.folder} under other labels; give the same ones, or none")
    if request.plan.precision in (None, stored.plan.precision):
        return study
    plan = stored.plan.model_copy(update={"precision": request.plan.precision})
    flags = resources.secrets.hide_in_flags(request.flags, request.file.table)
    store.revise(manifest := stored.model_copy(update={"plan": plan, "flags": flags}))
    return replace(study, manifest=manifest)


class _StudyRunner:
    def __init__(
        self, resources: Resources, study: Study, store: writer.Writer, notify: Callable[[StudyProgress], None]
    ) -> None:
        self._resources = resources
        self._store = store
        self._notify = notify
        self._manifest = study.manifest
        self._measurements = list(study.measurements)  # kept up only for a precision, or for those who watch
        self._stored = {run.number for run in study.runs if not run.failure}
        self._done = len(self._stored)
        self._finished: RunRecord | None = None
        self._forecaster = Forecaster(resources)
        self._forecaster.recall(study)
        self._runner = BlockRunner(resources, study.manifest.methods, self._forecaster)

    def _seconds(self, blocks: Sequence[Sequence[PlannedRun]]) -> float:
        expected = {name: self._forecaster.expected_seconds(name) for name in self._resources.loads}
        return sum(len(block) * expected[block[0].workload] for block in blocks)

    def _keep(self, outcome: Outcome, under: str) -> None:
        folder = self._store.add_run(record := outcome.record, outcome.files, under)
        self._finished = record
        if record.failure:
            self._resources.hosts.check_present()
        elif under == writer.RUNS:
            self._forecaster.add(record, outcome.summaries)
            if self._manifest.plan.precision or self._resources.feed:
                others = [one for one in self._measurements if one.run.number != record.number]
                self._measurements = others + read_measurements(record, folder / writer.RECORDS)

    def _missing(self, blocks: Sequence[Sequence[PlannedRun]]) -> int:
        return sum(run.number not in self._stored for block in blocks for run in block)

    def _make(self, blocks: Sequence[Sequence[PlannedRun]], deadline: float, profiles: int) -> bool:
        """Returns whether there was time for them all. The first repeat always has it, and none is cut short."""
        total = self._done + self._missing(blocks) + profiles
        for index, block in enumerate(blocks):
            repeat = block[0].repeat
            if index and repeat != blocks[index - 1][0].repeat:
                upcoming = [later for later in blocks[index:] if later[0].repeat == repeat]
                if time.monotonic() + self._seconds(upcoming) > deadline:
                    return False
            left = max(min(self._seconds(blocks[index:]), deadline - time.monotonic()), 0) + profiles * PROFILE_SECONDS
            progress = StudyProgress(self._done, total, left, block[0], self._finished, together=len(block))
            self._notify(replace(progress, measurements=self._measurements))
            self._finished = None
            for outcome in self._runner.make(block, self._stored):
                if self._finished:
                    self._notify(replace(progress, upcoming=None, finished=self._finished))
                self._keep(outcome, writer.RUNS)
            self._done += self._missing([block])
        return True

    def measure(self, budget: float | None, needs_more: RepeatRule, profiles: int) -> None:
        """The scenario's own repeats, and then one at a time while the precision needs it."""
        began, plan = time.monotonic(), self._manifest.plan
        in_time = self._make(self._runner.pending(plan.runs(), self._stored), began + (budget or math.inf), profiles)
        per_repeat = len(plan.runs()) // plan.repeats
        most = min(MOST_REPEATS, MOST_RUNS // per_repeat)
        while in_time and plan.repeats < most and needs_more(plan, self._measurements):
            plan = plan.model_copy(update={"repeats": plan.repeats + 1})
            blocks = self._runner.pending(plan.runs()[-per_repeat:], ())
            if time.monotonic() + self._seconds(blocks) > began + (budget or PRECISION_BUDGET):
                return
            self._manifest = self._manifest.model_copy(update={"plan": plan})
            self._store.revise(self._manifest)
            self._make(blocks, math.inf, profiles)
            if all(one.run.repeat < plan.repeats for one in self._measurements):
                return  # every run failed

    def profile(self, runs: Sequence[PlannedRun], perf: Program | None) -> None:
        total = self._done + len(runs)
        for done, run in enumerate(runs, self._done):
            self._notify(StudyProgress(done, total, (total - done) * PROFILE_SECONDS, run, self._finished, True))
            for outcome in self._runner.make([run], perf=perf):
                self._keep(outcome, writer.PROFILES)
        self._notify(StudyProgress(total, total, 0, None, self._finished))

    def explain(self, pairs: Sequence[Pair], done: Sequence[Pair]) -> None:
        def notify(state: Explaining) -> None:
            name = state.pair.name
            self._notify(StudyProgress(state.done, state.total, state.seconds_left, None, None, explaining=name))

        explanation.explain(self._resources, self._store, pairs, self._forecaster.rate_flags, notify, done)


def run_study(
    request: StudyRequest, folder: Path, resume: bool, notify: Callable[[StudyProgress], None], needs_more: RepeatRule
) -> None:
    """With `resume`, makes only the runs that the folder lacks, or that failed."""
    pairs = explanation.pairs_of_study(request.plan) if request.explain else []
    resume = resume and (folder / writer.MANIFEST).exists()
    if not resume:
        writer.refuse_if_used(folder)
    with open_resources(request) as resources:
        perf = profiler.locate(resources) if request.profile else None
        with writer.claim(folder) as store:
            study = (_resume if resume else _begin)(resources, request, store)
            profiles = _profile_runs(request.plan, study) if perf else []
            conductor = _StudyRunner(resources, study, store, notify)
            conductor.measure(request.plan.time_budget, needs_more, len(profiles))
            conductor.profile(profiles, perf)
            if pairs:
                conductor.explain(pairs, [stored.pair for stored in study.explanations])
