"""Writes a result's report into its folder."""

from dataclasses import replace
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.report import imported as imported_report
from respmeter.report.gate import page as gate_report
from respmeter.report.gate import verdict_files
from respmeter.report.history import points
from respmeter.report.render import html, markdown
from respmeter.report.render.document import Document, Plot
from respmeter.report.study import page as study_report
from respmeter.results.reader import Gate, Imported, Study
from respmeter.results.writer import write_whole
from respmeter.stats.judgement import judge_stored


def _publish(document: Document, folder: Path) -> Path:
    for block in document.blocks:
        if isinstance(block, Plot):
            write_whole(folder / markdown.PLOT_FOLDER / f"{block.name}.svg", block.svg)
            write_whole(folder / markdown.PLOT_FOLDER / f"{block.name}.png", block.png)
    write_whole(folder / "report.md", markdown.render(document))
    write_whole(folder / "report.html", html.render(document))
    return folder / "report.html"


def publish_study(study: Study) -> Path:
    """Returns the path of the HTML page."""
    points.store(study)
    return _publish(study_report.report(study), study.folder)


def publish_gate(gate: Gate) -> Path:
    judgement = judge_stored(gate)
    write_whole(gate.folder / "verdict.json", verdict_files.as_json(gate, judgement))
    write_whole(gate.folder / "junit.xml", verdict_files.as_junit(gate, judgement))
    points.store(gate)
    return _publish(gate_report.report(gate, judgement), gate.folder)


def with_settings(
    result: Study | Gate | Imported, baseline: str | None, cores_for: float | None
) -> Study | Gate | Imported:
    """As if its scenario had asked for these. What is stored does not change."""
    if isinstance(result, Study):
        plan = result.manifest.plan.reporting(baseline, cores_for)
        return replace(result, manifest=result.manifest.model_copy(update={"plan": plan}))
    if baseline or cores_for:
        raise UsageError(f"{result.folder} is not the result of `respmeter run`; drop --baseline and --cores-for")
    return result


def document_of(result: Study | Gate | Imported) -> Document:
    if isinstance(result, Gate):
        return gate_report.report(result, judge_stored(result))
    return study_report.report(result) if isinstance(result, Study) else imported_report.report(result)


def publish(result: Study | Gate | Imported) -> Path:
    if isinstance(result, Imported):
        return _publish(document_of(result), result.folder)
    return publish_gate(result) if isinstance(result, Gate) else publish_study(result)
