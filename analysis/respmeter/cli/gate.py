"""`respmeter gate`."""

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from respmeter.cli import progress
from respmeter.cli.exits import UNMEASURED, each_attempted
from respmeter.cli.live_view import EstimateRow
from respmeter.gate import Progress, run_gate
from respmeter.live.exporters import NO_EXPORTERS, Exporters
from respmeter.report import phrases
from respmeter.report.gate import recipe, verdict, verdict_files
from respmeter.report.render import markdown, terminal
from respmeter.results.reader import read_gate
from respmeter.results.writer import new_folder, write_whole, writing
from respmeter.rig import one_line
from respmeter.rig.study import StudyRequest
from respmeter.scenario.files import ScenarioFile, shipped
from respmeter.scenario.gate import GatePlan
from respmeter.stats.figure import Verdict
from respmeter.stats.judgement import Comparison, judge_stored

EXIT_STATUS = {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCONCLUSIVE: 3, Verdict.UNMEASURED: UNMEASURED}


@dataclass(frozen=True)
class Outputs:
    folder: Path | None
    json: Path | None
    junit: Path | None
    markdown: Path | None


def _estimate(comparison: Comparison) -> EstimateRow:
    name = f"{verdict.comparison_name(comparison)}: {comparison.metric.title}{' to its limit' * comparison.is_limit}"
    found, decided = comparison.change, comparison.verdict != Verdict.INCONCLUSIVE
    return EstimateRow(name, phrases.cell(found, phrases.change), found.high - found.low, comparison.verdict * decided)


def show_progress(meter: progress.Meter, state: Progress, budget: float) -> None:
    if extra := state.explaining:
        meter.show(extra.done, extra.total, extra.seconds_left, f"explaining {extra.pair.name}")
        return
    meter.estimate(lambda: [_estimate(one) for one in state.judgement.comparisons if one.change.known])
    undecided = sum(comparison.verdict == Verdict.INCONCLUSIVE for comparison in state.judgement.comparisons)
    look = next((look for look in state.judgement.design.looks if look > state.rounds), state.rounds + 1)
    # They do not move the bar, which would seem stuck.
    again = f"; {state.judgement.repeated} disturbed" * bool(state.judgement.repeated)
    meter.show(state.rounds, look, budget - state.seconds, f"rounds; {undecided} undecided{again}")


def _append_to_job_summary(text: str) -> None:
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        with writing(Path(name)), Path(name).open("a", encoding="utf-8") as file:
            file.write(f"\n{text}")


def _scenario_name(file: ScenarioFile) -> str | None:
    if file.path == Path(one_line.NAME):
        return None
    if shipped().get(file.path.stem) == file.path:
        return file.path.stem
    return str(file.path.relative_to(Path.cwd()) if file.path.is_relative_to(Path.cwd()) else file.path)


def run(
    request: StudyRequest, gate_plan: GatePlan, outputs: Outputs, strict: bool, exporters: Exporters = NO_EXPORTERS
) -> int:
    folder = outputs.folder or new_folder("gate")
    with progress.watching(exporters) as (meter, feed):
        run_gate(
            replace(request, feed=feed),
            gate_plan,
            folder,
            lambda state: show_progress(meter, state, gate_plan.time_budget),
        )

    gate = read_gate(folder)
    judgement = judge_stored(gate)
    summary = verdict.summary(gate, judgement)
    comment = markdown.render(recipe.with_recipe(gate, judgement, _scenario_name(request.file)))
    texts = (verdict_files.as_json(gate, judgement), verdict_files.as_junit(gate, judgement), comment)
    with each_attempted() as attempt:
        for path, text in zip((outputs.json, outputs.junit, outputs.markdown), texts, strict=True):
            if path:
                attempt(write_whole, path, text)
        attempt(_append_to_job_summary, texts[2])
        terminal.show(summary)

        from respmeter.report.publish import publish_gate

        print(f"\nReport: {publish_gate(gate)}")
    if judgement.verdict == Verdict.INCONCLUSIVE and not strict:
        print("warning: the gate is inconclusive, and exits with 0; --strict makes that 3", file=sys.stderr)
        return 0
    return EXIT_STATUS[judgement.verdict]
