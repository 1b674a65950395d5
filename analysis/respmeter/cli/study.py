"""`respmeter run`."""

import sys
from datetime import datetime
from itertools import count
from pathlib import Path

from respmeter.cli import INTERRUPTED, progress
from respmeter.errors import UsageError
from respmeter.results.writer import MANIFEST
from respmeter.rig.study import Progress, run_study
from respmeter.scenario import files
from respmeter.scenario.plan import Overrides, make_plan


def new_folder(name: str) -> Path:
    stem = f"runs/{name}-{datetime.now():%Y%m%d-%H%M%S}"
    return next(path for n in count(1) if not (path := Path(stem if n == 1 else f"{stem}-{n}")).exists())


def _show(meter: progress.Meter, state: Progress) -> None:
    if (done := state.finished) and done.failure:
        meter.say(f"Run {done.number} ({done.workload}, {done.server}, {done.setup}) failed: {done.failure}")
    if run := state.upcoming:
        meter.show(
            state.done,
            state.total,
            state.seconds_left,
            f"repeat {run.repeat}: {run.workload}, {run.server}, {run.setup}",
        )


def run(scenario: str, overrides: Overrides, out: Path | None, resume: bool) -> int:
    if resume and not out:
        raise UsageError("--resume needs --out, the folder of the study to finish")
    file = files.load(scenario)
    plan = make_plan(file, overrides)
    folder = out or new_folder(plan.name)
    try:
        with progress.meter() as meter:
            run_study(file, plan, overrides.as_flags(), folder, resume, lambda state: _show(meter, state))
    except KeyboardInterrupt:
        if (folder / MANIFEST).exists():
            print(
                f"Interrupted. The finished runs are kept: add `--out {folder} --resume` to go on, or run `respmeter "
                f"report {folder}`.",
                file=sys.stderr,
            )
        return INTERRUPTED

    # Only now, so that the first run does not wait for matplotlib.
    from respmeter.report import study as study_report
    from respmeter.report import terminal
    from respmeter.report.publish import publish_study
    from respmeter.results.reader import read_study

    study = read_study(folder)
    terminal.show(study_report.summary(study))
    print(f"\nReport: {publish_study(study)}")
    return 1 if study.damaged or any(run.failure for run in study.runs) else 0
