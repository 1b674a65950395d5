"""`respmeter run`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from respmeter.cli import progress
from respmeter.cli.exits import INTERRUPTED, each_attempted
from respmeter.cli.live_view import EstimateRow
from respmeter.errors import MachineLostError
from respmeter.live.exporters import NO_EXPORTERS, Exporters
from respmeter.report import phrases
from respmeter.request import study_folder
from respmeter.results.measurement import Measurement
from respmeter.results.writer import MANIFEST
from respmeter.rig.study import StudyProgress, StudyRequest, forecast, run_study
from respmeter.scenario.gate import GatePlan
from respmeter.scenario.plan import Plan
from respmeter.scenario.secrets import Secrets
from respmeter.stats.leading import contests
from respmeter.stats.precision import precision_of
from respmeter.stats.stopping import needs_more_repeats


def estimates(plan: Plan, measurements: Sequence[Measurement]) -> list[EstimateRow]:
    """By the metrics that the report leads with: each baseline's own figure, and how the others differ from it."""
    rows = []
    for contest in contests(plan, measurements):
        metric = contest.metric
        for entry in contest.entries:
            variant = [entry.server] * (len(plan.servers) > 1) + [entry.setup] * (len(plan.setups) > 1)
            name = f"{', '.join([entry.workload, *variant])}: {metric.title}"
            if entry is contest.baseline or not contest.baseline.sample.values(metric):
                found = entry.sample.estimate(metric)
                figure = phrases.cell(found)
                figure = replace(figure, text=f"{figure.text} {phrases.unit(metric)}")
            else:
                found = contest.change(entry)
                figure = phrases.cell(found, phrases.change)
            rows.append(EstimateRow(name, figure, precision_of(found)))
    return rows


def _show(meter: progress.Meter, plan: Plan, state: StudyProgress, first_failed: dict[str, int]) -> None:
    """`first_failed` has, for each cause that has been said, the number of its run."""
    if (done := state.finished) and done.failure:
        first = first_failed.setdefault(done.cause, done.number)
        cause = done.failure if first == done.number else f"the same cause as run {first}"
        meter.say(f"Run {done.number} ({done.workload}, {done.server}, {done.setup}) failed: {cause}")
    if state.measurements:
        meter.estimate(lambda: estimates(plan, state.measurements))
    if state.explaining:
        meter.show(state.done, state.total, state.seconds_left, f"explaining {state.explaining}")
    if run := state.upcoming:
        variant = f"{state.together} variants in turns" if state.together > 1 else f"{run.server}, {run.setup}"
        meter.show(
            state.done,
            state.total,
            state.seconds_left,
            f"{'profile' if state.profiling else f'repeat {run.repeat}'}: {run.workload}, {variant}",
        )


def dry_run(request: StudyRequest, gate: GatePlan | None = None) -> None:
    from respmeter.report.render import terminal
    from respmeter.report.study.forecast import describe, describe_gate, with_warnings

    found = forecast(request)
    cores = "; ".join(f"{role.replace('_', ' ')} on {','.join(map(str, used))}" for role, used in found.cores.items())
    plan = Secrets(request.plan).hide_in_plan(request.plan)
    needs = found.seconds, found.memory_bytes, found.disk_bytes, found.programs | {"Cores": cores}
    document = describe_gate(plan, gate, *needs) if gate else describe(plan, *needs, found.methods)
    terminal.show(with_warnings(document, plan, found.warnings))


def run(request: StudyRequest, out: Path | None, resume: bool, exporters: Exporters = NO_EXPORTERS) -> int:
    folder = study_folder(request, out, resume)
    stopped = False
    first_failed: dict[str, int] = {}
    try:
        with progress.watching(exporters) as (meter, feed):
            show = partial(_show, meter, request.plan, first_failed=first_failed)
            run_study(replace(request, feed=feed), folder, resume, show, needs_more_repeats)
    except KeyboardInterrupt:
        if (folder / MANIFEST).exists():
            print(
                f"Interrupted. The finished runs are kept: add `--out {folder} --resume` to go on, or run `respmeter "
                f"report {folder}`.",
                file=sys.stderr,
            )
        return INTERRUPTED
    except MachineLostError as error:
        if not (folder / MANIFEST).exists():
            raise
        print(
            f"respmeter: {error}. The finished runs are kept: add `--out {folder} --resume` to go on.", file=sys.stderr
        )
        stopped = True

    # Only now, so that the first run does not wait for matplotlib.
    from respmeter.report.publish import publish_study
    from respmeter.report.render import terminal
    from respmeter.report.study import page as study_report
    from respmeter.results.reader import read_study

    study = read_study(folder)
    with each_attempted() as attempt:
        page = attempt(publish_study, study)
        terminal.show(study_report.summary(study))
    print(f"\nReport: {page}")
    failed = any(run.failure for run in (*study.runs, *(profile.run for profile in study.profiles)))
    failed |= any(stored.pair.failure for stored in study.explanations)
    return 1 if stopped or failed or study.damaged else 0
