"""Makes a plan's runs one after another, and stores each as it ends."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.results import writer
from respmeter.results.model import Manifest, RunRecord
from respmeter.results.reader import read_study
from respmeter.rig import environment
from respmeter.rig.history import History
from respmeter.rig.host import local_host
from respmeter.rig.kit import Kit, gather
from respmeter.rig.measure import Outcome, measure
from respmeter.scenario.files import ScenarioFile
from respmeter.scenario.plan import Plan, PlannedRun


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    seconds_left: float
    upcoming: PlannedRun | None
    finished: RunRecord | None


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")


def _check_resumable(kit: Kit, stored: Manifest, folder: Path) -> None:
    before, wanted = stored.plan.model_dump(), kit.secrets.hide_in_plan(kit.plan).model_dump()
    changed = [key for key in wanted if key != "name" and before[key] != wanted[key]]
    versions = environment.program_versions(kit)
    changed += [name for name, version in versions.items() if stored.environment.programs.get(name) != version]
    if changed:
        raise UsageError(
            f"cannot resume {folder}, since these changed: {', '.join(changed)}; use the same scenario, flags and "
            "programs, or another --out"
        )


def _make_run(kit: Kit, run: PlannedRun, history: History) -> Outcome:
    flags = history.rate_flags(run.workload)
    if flags is not None:
        return measure(kit, run, flags)
    failure = f"its rate comes from the first repeat of {kit.plan.workloads[run.workload].rate_from}, which gave none"
    return Outcome(RunRecord(**asdict(run), failure=failure), {}, [])


def run_study(
    file: ScenarioFile, plan: Plan, flags: Sequence[str], folder: Path, resume: bool, notify: Callable[[Progress], None]
) -> None:
    """With `resume`, makes only the runs that the folder lacks, or that failed."""
    resume = resume and (folder / writer.MANIFEST).exists()
    if not resume:
        writer.refuse_if_used(folder)
    with local_host() as host:
        kit = gather(host, plan, str(file.path.parent.absolute()))
        history = History(kit)
        runs = pending = plan.runs()
        with writer.claim(folder) as store:
            if resume:
                study = read_study(folder)
                _check_resumable(kit, study.manifest, folder)
                history.recall(study)
                stored = {run.number for run in study.runs if not run.failure}
                pending = [run for run in runs if run.number not in stored]
            else:
                writer.refuse_if_used(folder)  # another respmeter may have come and gone
                manifest = Manifest(
                    created=now(),
                    flags=list(flags),
                    plan=kit.secrets.hide_in_plan(plan),
                    environment=environment.describe(kit),
                )
                store.begin(manifest, kit.secrets.hide_in_source(file.text))

            finished = None
            for index, run in enumerate(pending):
                expected = {name: history.expected_seconds(name) for name in plan.workloads}
                left = sum(expected[later.workload] for later in pending[index:])
                notify(Progress(len(runs) - len(pending) + index, len(runs), left, run, finished))
                outcome = _make_run(kit, run, history)
                store.add_run(finished := outcome.record, outcome.files)
                history.add(outcome.record, outcome.summaries)
            notify(Progress(len(runs), len(runs), 0, None, finished))
