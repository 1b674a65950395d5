"""Puts the report of imported results together. A figure that the files lack keeps its column, as a dash."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from respmeter.report import canvas, imported_plots, phrases
from respmeter.report.cases import Case, cases_of
from respmeter.report.document import Block, Bullets, Cell, Document, Heading, Paragraph, Table, text_table
from respmeter.report.imported_plots import figures_of
from respmeter.report.phrases import MISSING, cell, number
from respmeter.results.imported import Imported
from respmeter.results.model import Doubt
from respmeter.stats import intervals
from respmeter.stats.intervals import Estimate

_PERCENTS = (50, 95, 99, 99.9)


def warning_lines(result: Imported) -> list[str]:
    places: dict[Doubt, dict[str, None]] = defaultdict(dict)
    for measurement in result.measurements:
        for warning in measurement.warnings:
            places[warning][measurement.run.file] = None
    return [f"{doubt.name}, in {', '.join(files)}. {doubt.message} {doubt.remedy}" for doubt, files in places.items()]


def _workloads(result: Imported) -> dict[str, int]:
    """Numbered where there are several, since a name made of settings is too long for a plot."""
    names = sorted({run.workload for run in result.manifest.runs})
    return {name: number for number, name in enumerate(names, 1)} if len(names) > 1 else {}


def _labelled(result: Imported) -> list[tuple[str, Case]]:
    numbers = _workloads(result)
    return [
        (f"{case.test}, workload {numbers[case.workload]}" if numbers else case.test, case)
        for case in cases_of(result.measurements)
    ]


def _key(result: Imported) -> list[Block]:
    lines = [f"Workload {number}: {name}" for name, number in _workloads(result).items()]
    return [Bullets(lines)] if lines else []


def _missing(cases: Sequence[Case]) -> str:
    runs = [figures for case in cases for figures in figures_of(case)]
    had = {
        "counts of operations": [run.ops is not None for run in runs],
        "latency percentiles": ["p50" in run.latency_ms or "p99" in run.latency_ms for run in runs],
        "histograms": [bool(run.histogram) for run in runs],
        "time slices": [bool(run.series) for run in runs],
        "the load's settings": [bool(run.settings) for run in runs],
    }
    never = ["CPU", "memory", "counts of errors", *(name for name, found in had.items() if not any(found))]
    text = f"Missing from the files: {phrases.listing([*never, 'the machine', 'the version of the server'])}."
    partly = [name for name, found in had.items() if any(found) and not all(found)]
    return text + (f" Missing from some of them: {phrases.listing(partly)}." if partly else "")


def _caveats(result: Imported, cases: Sequence[Case]) -> Iterator[str]:
    yield _missing(cases)
    if any(len(case.runs) < 2 for case in cases):
        yield "A test with one run has no interval. Import several files of the same test: they count as repeats."
    yield from warning_lines(result)
    yield from (f"{note}." for note in result.manifest.notes)


def _byline(result: Imported) -> Paragraph:
    manifest = result.manifest
    tools = phrases.listing(sorted(set(manifest.tools.values())))
    return Paragraph(
        f"From {phrases.count(len(manifest.tools), 'file')} of {tools}, on {manifest.created}.", minor=True
    )


def _title(result: Imported) -> str:
    servers = sorted({run.server for run in result.manifest.runs} - {"imported"})
    return "Imported results" + (f": {phrases.listing(servers)}" if servers else "")


def _row(label: str, case: Case) -> list[Cell]:
    longest = [value for value in case.values("max_ms") if np.isfinite(value)]
    return [
        Cell(label),
        Cell(str(len(case.runs))),
        cell(case.mean("ops_per_sec")),
        cell(case.mean("cpu_us_per_op")),
        Cell(number(case.mean("mean_ms").value)),
        *(cell(case.percentile(percent)) for percent in _PERCENTS),
        Cell(number(max(longest)) if longest else MISSING),
        Cell(phrases.ratio(case.mean("hit_ratio").value)),
    ]


def _commands(labelled: Sequence[tuple[str, Case]]) -> Iterator[Block]:
    def median(values: list[float]) -> Cell:
        return cell(Estimate(float(np.median(values)) if values else np.nan))

    rows = []
    for label, case in labelled:
        runs = figures_of(case)
        for name in runs[0].commands if len(runs[0].commands) > 1 else ():
            parts = [run.commands[name] for run in runs if name in run.commands]
            rate = intervals.positive_mean(np.array([part.ops_per_sec for part in parts], dtype=float))
            latency = ([part.latency_ms[key] for part in parts if key in part.latency_ms] for key in ("p50", "p99"))
            rows.append([Cell(label), Cell(name), cell(rate), *map(median, latency)])
    if rows:
        yield from (Heading("By command", 3), Table(["Test", "Command", "Ops/s", "p50 ms", "p99 ms"], rows, 2))


def _plots(labelled: list[tuple[str, Case]]) -> Iterator[Block]:
    for heading, name, has_data, draw, most, explanation in imported_plots.PLOTS:
        yield Heading(heading)
        if drawn := [(label, case) for label, case in labelled if has_data(case)]:
            cut = f" Only the first {most} of {len(drawn)} tests are drawn." * (len(drawn) > most)
            yield Paragraph(explanation + cut, minor=True)
            yield canvas.draw(partial(draw, drawn[:most]), name, heading)
        else:
            yield Paragraph("Missing from the files.")


def _sources(result: Imported) -> Table:
    settings: dict[str, dict[str, None]] = defaultdict(dict)
    for run in result.manifest.runs:
        settings[run.file][", ".join(f"{name} {value}" for name, value in run.figures.settings.items())] = None
    rows = [[file, tool, "; ".join(settings[file]) or MISSING] for file, tool in result.manifest.tools.items()]
    return text_table(["File", "Layout", "Settings"], rows)


def report(result: Imported) -> Document:
    labelled = _labelled(result)
    headers = ["Test", "Runs", "Ops/s", "CPU µs/op", "Mean ms", *(f"p{p} ms" for p in _PERCENTS), "Max ms", "Hits"]
    blocks = [
        _byline(result),
        Bullets(list(_caveats(result, [case for _, case in labelled])), alarming=True),
        Heading("Results"),
        Paragraph(
            "Small figures are 95% intervals, and a dash marks what is missing. A percentile comes from the merged "
            "histograms where the files have them, and is otherwise the median of the runs' own. The other tool made "
            "these figures: its latency counts from the write, and its rate may count error replies.",
            minor=True,
        ),
        Table(headers, [_row(label, case) for label, case in labelled]),
        *_key(result),
        *_commands(labelled),
        *_plots(labelled),
        Heading("Files"),
        _sources(result),
    ]
    return Document(_title(result), blocks)


def summary(result: Imported) -> Document:
    """The short form for a terminal."""
    labelled = _labelled(result)
    rows = [
        [
            *(Cell(label), Cell(str(len(case.runs))), cell(case.mean("ops_per_sec"))),
            *(Cell(number(case.percentile(percent).value)) for percent in (50, 99)),
        ]
        for label, case in labelled
    ]
    caveats = Bullets(list(_caveats(result, [case for _, case in labelled])), alarming=True)
    table = Table(["Test", "Runs", "Ops/s (95% interval)", "p50 ms", "p99 ms"], rows)
    return Document(_title(result), [_byline(result), table, *_key(result), caveats])
