"""Makes a plan's runs one after another, and stores each as it ends."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.results import writer
from respmeter.results.model import Manifest, RunRecord
from respmeter.results.reader import Study, read_study
from respmeter.rig import environment
from respmeter.rig.forecaster import History
from respmeter.rig.host.local import local_host
from respmeter.rig.host.programs import Program
from respmeter.rig.host.remote.access import open_sites
from respmeter.rig.host.remote.flags import HERE, ClusterFlags
from respmeter.rig.measure import profiler
from respmeter.rig.measure.active_run import Outcome
from respmeter.rig.measure.single_run import measure
from respmeter.rig.preflight.permissions import Consent
from respmeter.rig.preflight.resources import NO_CONSENT, Kit, gather
from respmeter.scenario.files import ScenarioFile
from respmeter.scenario.plan import Plan, PlannedRun

PROFILE_SECONDS = 8  # a guess, with the unwinding


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    seconds_left: float
    upcoming: PlannedRun | None
    finished: RunRecord | None
    profiling: bool = False


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")


def _check_resumable(kit: Kit, stored: Manifest, folder: Path) -> None:
    before, wanted = stored.plan.model_dump(), kit.secrets.hide_in_plan(kit.plan).model_dump()
    changed = [key for key in wanted if key != "name" and before[key] != wanted[key]]
    versions = environment.program_versions(kit)
    changed += [name for name, version in versions.items() if stored.environment.programs.get(name) != version]
    digests = environment.digests(kit).items()
    changed += [name for name, digest in digests if stored.environment.digests.get(name, digest) != digest]
    then, today = stored.environment.machine, kit.server.machine
    changed += [
        f"the machine's {key}" for key in ("cpu", "cores", "kernel") if getattr(then, key) != getattr(today, key)
    ]
    hardware = [
        [(one.roles, one.machine.cpu, one.machine.cores) for one in found]
        for found in (stored.environment.stations, environment.stations(kit))
    ]
    changed += ["the machines"] * (hardware[0] != hardware[1])
    if changed:
        raise UsageError(
            f"cannot resume {folder}, since these changed: {', '.join(dict.fromkeys(changed))}; use the same "
            "scenario, flags and programs, or another --out"
        )


def _make_run(kit: Kit, run: PlannedRun, history: History, perf: Program | None) -> Outcome:
    flags = history.rate_flags(run.workload)
    if flags is not None:
        return profiler.profile(kit, perf, run, flags) if perf else measure(kit, run, flags)
    failure = f"its rate comes from the first repeat of {kit.plan.workloads[run.workload].rate_from}, which gave none"
    return Outcome(RunRecord(**asdict(run), failure=failure), {}, [])


@dataclass(frozen=True)
class Request:
    file: ScenarioFile
    plan: Plan
    flags: Sequence[str]  # to record
    consent: Consent = NO_CONSENT
    profile: bool = False
    cluster: ClusterFlags = HERE


@dataclass(frozen=True)
class Forecast:
    seconds: dict[str, float]  # per run, by workload
    memory_bytes: float
    disk_bytes: float
    cores: dict[str, list[int]]
    programs: dict[str, str]


@contextmanager
def open_kit(request: Request) -> Iterator[Kit]:
    own = [name for name, server in request.plan.servers.items() if not server.uris]
    if own and request.cluster.load_from and not request.cluster.server_on:
        raise UsageError(f"name the machine for the server {own[0]} with --server-on, or give a running one by --uri")
    with local_host() as home, open_sites(home, request.cluster) as sites:
        yield gather(home, request.plan, str(request.file.path.parent.absolute()), request.consent, sites)


def forecast(request: Request) -> Forecast:
    """Makes every check that a run would, and starts no daemon."""
    with open_kit(request) as kit:
        if request.profile:
            profiler.locate(kit)
        return Forecast(
            seconds={name: History(kit).expected_seconds(name) for name in kit.loads},
            memory_bytes=max((footprint.memory_bytes for footprint in kit.footprints), default=0),
            disk_bytes=max((footprint.disk_bytes for footprint in kit.footprints), default=0),
            cores=kit.cores,
            programs=environment.program_versions(kit),
        )


def _begin(kit: Kit, request: Request, store: writer.Writer) -> Study:
    writer.refuse_if_used(store.folder)  # another respmeter may have come and gone
    manifest = Manifest(
        created=now(),
        flags=[kit.secrets.hide(flag) for flag in request.flags],
        plan=kit.secrets.hide_in_plan(kit.plan),
        environment=environment.describe(kit),
    )
    store.begin(manifest, kit.secrets.hide_in_source(request.file.text))
    return Study(store.folder, manifest)


def _profile_runs(plan: Plan, study: Study) -> list[PlannedRun]:
    """The first repeat again, without the workloads whose point is their steps."""
    stored = {profile.run.number for profile in study.profiles if not profile.run.failure}
    runs = [run for run in plan.runs() if run.repeat == 1 and not plan.workloads[run.workload].steps]
    return [run for run in runs if run.number not in stored]


def run_study(request: Request, folder: Path, resume: bool, notify: Callable[[Progress], None]) -> None:
    """With `resume`, makes only the runs that the folder lacks, or that failed."""
    plan = request.plan
    resume = resume and (folder / writer.MANIFEST).exists()
    if not resume:
        writer.refuse_if_used(folder)
    with open_kit(request) as kit:
        perf = profiler.locate(kit) if request.profile else None
        history = History(kit)
        with writer.claim(folder) as store:
            study = read_study(folder) if resume else _begin(kit, request, store)
            _check_resumable(kit, study.manifest, folder)
            history.recall(study)
            stored = {run.number for run in study.runs if not run.failure}
            pending = [(run, None) for run in plan.runs() if run.number not in stored]
            queue = [*pending, *((run, perf) for run in (_profile_runs(plan, study) if perf else ()))]
            total = len(stored) + len(queue)

            finished = None
            for index, (run, recorder) in enumerate(queue):
                expected = {name: history.expected_seconds(name) for name in plan.workloads}
                left = sum(PROFILE_SECONDS if later[1] else expected[later[0].workload] for later in queue[index:])
                notify(Progress(len(stored) + index, total, left, run, finished, recorder is not None))
                outcome = _make_run(kit, run, history, recorder)
                store.add_run(finished := outcome.record, outcome.files, writer.PROFILES if recorder else writer.RUNS)
                if not recorder:
                    history.add(outcome.record, outcome.summaries)
                if finished.failure:
                    kit.sites.check_present()
            notify(Progress(total, total, 0, None, finished))
