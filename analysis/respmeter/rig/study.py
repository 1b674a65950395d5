"""Makes a plan's runs one after another, and stores each as it ends."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.results import writer
from respmeter.results.model import Manifest, RunRecord
from respmeter.results.reader import Study, read_study
from respmeter.rig import environment
from respmeter.rig.forecaster import Forecaster
from respmeter.rig.host.local import local_host
from respmeter.rig.host.programs import Program
from respmeter.rig.host.remote.access import open_hosts
from respmeter.rig.host.remote.flags import HERE, MachineFlags
from respmeter.rig.measure import profiler
from respmeter.rig.measure.active_run import Outcome
from respmeter.rig.measure.single_run import measure
from respmeter.rig.preflight.permissions import Permissions
from respmeter.rig.preflight.resources import NO_PERMISSIONS, Resources, gather
from respmeter.scenario.files import ScenarioFile
from respmeter.scenario.plan import Plan, PlannedRun

PROFILE_SECONDS = 8  # a guess, with the unwinding


@dataclass(frozen=True)
class StudyProgress:
    done: int
    total: int
    seconds_left: float
    upcoming: PlannedRun | None
    finished: RunRecord | None
    profiling: bool = False


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")


def _check_resumable(resources: Resources, stored: Manifest, folder: Path) -> None:
    before, wanted = stored.plan.model_dump(), resources.secrets.hide_in_plan(resources.plan).model_dump()
    changed = [key for key in wanted if key != "name" and before[key] != wanted[key]]
    versions = environment.program_versions(resources)
    changed += [name for name, version in versions.items() if stored.environment.programs.get(name) != version]
    digests = environment.digests(resources).items()
    changed += [name for name, digest in digests if stored.environment.digests.get(name, digest) != digest]
    then, today = stored.environment.machine, resources.server.machine
    changed += [
        f"the machine's {key}" for key in ("cpu", "cores", "kernel") if getattr(then, key) != getattr(today, key)
    ]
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


class _Starts:
    """A variant that fails to start the first time is not tried again. One that has started once always is."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, str], str | None] = {}

    def attempt(self, run: PlannedRun, make: Callable[[], Outcome]) -> Outcome:
        if failure := self._first.get((run.server, run.setup)):
            return Outcome(RunRecord(**asdict(run), failure=failure), {}, [])
        outcome = make()
        self._first.setdefault((run.server, run.setup), None if outcome.started else outcome.record.failure)
        return outcome


def _make_run(
    resources: Resources, run: PlannedRun, forecaster: Forecaster, perf: Program | None, starts: _Starts
) -> Outcome:
    flags = forecaster.rate_flags(run.workload)
    if flags is not None:
        return starts.attempt(
            run, lambda: profiler.profile(resources, perf, run, flags) if perf else measure(resources, run, flags)
        )
    failure = (
        f"its rate comes from the first repeat of {resources.plan.workloads[run.workload].rate_from}, which gave none"
    )
    return Outcome(RunRecord(**asdict(run), failure=failure), {}, [])


@dataclass(frozen=True)
class StudyRequest:
    file: ScenarioFile
    plan: Plan
    flags: Sequence[str]  # to record
    permissions: Permissions = NO_PERMISSIONS
    profile: bool = False
    machines: MachineFlags = HERE
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Forecast:
    seconds: dict[str, float]  # per run, by workload
    memory_bytes: float
    disk_bytes: float
    cores: dict[str, list[int]]
    programs: dict[str, str]


@contextmanager
def open_resources(request: StudyRequest) -> Iterator[Resources]:
    own = [name for name, server in request.plan.servers.items() if not server.uris]
    if own and request.machines.load_from and not request.machines.server_on:
        raise UsageError(f"name the machine for the server {own[0]} with --server-on, or give a running one by --uri")
    with local_host() as home, open_hosts(home, request.machines) as hosts:
        yield gather(home, request.plan, str(request.file.path.parent.absolute()), request.permissions, hosts)


def forecast(request: StudyRequest) -> Forecast:
    """Makes every check that a run would, and starts no daemon."""
    with open_resources(request) as resources:
        if request.profile:
            profiler.locate(resources)
        return Forecast(
            seconds={name: Forecaster(resources).expected_seconds(name) for name in resources.loads},
            memory_bytes=max((footprint.memory_bytes for footprint in resources.footprints), default=0),
            disk_bytes=max((footprint.disk_bytes for footprint in resources.footprints), default=0),
            cores=resources.cores,
            programs=environment.program_versions(resources),
        )


def _begin(resources: Resources, request: StudyRequest, store: writer.Writer) -> Study:
    writer.refuse_if_used(store.folder)  # another respmeter may have come and gone
    manifest = Manifest(
        created=now(),
        labels=resources.secrets.hide_within(dict(request.labels)),
        flags=resources.secrets.hide_in_flags(request.flags, request.file.table),
        plan=resources.secrets.hide_in_plan(resources.plan),
        environment=environment.describe(resources),
    )
    store.begin(manifest, resources.secrets.hide_in_source(request.file.text))
    return Study(store.folder, manifest)


def _profile_runs(plan: Plan, study: Study) -> list[PlannedRun]:
    """The first repeat again, without the workloads whose point is their steps."""
    stored = {profile.run.number for profile in study.profiles if not profile.run.failure}
    runs = [run for run in plan.runs() if run.repeat == 1 and not plan.workloads[run.workload].steps]
    return [run for run in runs if run.number not in stored]


def run_study(request: StudyRequest, folder: Path, resume: bool, notify: Callable[[StudyProgress], None]) -> None:
    """With `resume`, makes only the runs that the folder lacks, or that failed."""
    plan = request.plan
    resume = resume and (folder / writer.MANIFEST).exists()
    if not resume:
        writer.refuse_if_used(folder)
    with open_resources(request) as resources:
        perf = profiler.locate(resources) if request.profile else None
        forecaster = Forecaster(resources)
        with writer.claim(folder) as store:
            study = read_study(folder) if resume else _begin(resources, request, store)
            _check_resumable(resources, study.manifest, folder)
            if request.labels and resources.secrets.hide_within(dict(request.labels)) != study.manifest.labels:
                raise UsageError(f"cannot resume {folder} under other labels; give the same ones, or none")
            forecaster.recall(study)
            stored = {run.number for run in study.runs if not run.failure}
            pending = [(run, None) for run in plan.runs() if run.number not in stored]
            queue = [*pending, *((run, perf) for run in (_profile_runs(plan, study) if perf else ()))]
            total = len(stored) + len(queue)

            finished, starts = None, _Starts()
            for index, (run, recorder) in enumerate(queue):
                expected = {name: forecaster.expected_seconds(name) for name in plan.workloads}
                left = sum(PROFILE_SECONDS if later[1] else expected[later[0].workload] for later in queue[index:])
                notify(StudyProgress(len(stored) + index, total, left, run, finished, recorder is not None))
                outcome = _make_run(resources, run, forecaster, recorder, starts)
                store.add_run(finished := outcome.record, outcome.files, writer.PROFILES if recorder else writer.RUNS)
                if not recorder:
                    forecaster.add(outcome.record, outcome.summaries)
                if finished.failure:
                    resources.hosts.check_present()
            notify(StudyProgress(total, total, 0, None, finished))
