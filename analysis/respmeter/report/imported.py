"""Puts the report of imported results together. A figure that the files lack keeps its column, as a dash."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from respmeter.metrics import CPU, HIT_RATIO, MEAN_LATENCY, THROUGHPUT, Combine, latency, of_runs
from respmeter.report import heatmap, phrases, plots, provenance, tables
from respmeter.report.phrases import MISSING, figure_cell
from respmeter.report.render import canvas
from respmeter.report.render.document import (
    Block,
    Bullets,
    Cell,
    Contents,
    Document,
    Heading,
    Paragraph,
    Table,
    text_table,
)
from respmeter.results.reader import Imported
from respmeter.stats.sample import Sample, samples_of

COLOUR = "#33506b"
MOST_DRAWN = 24

Labelled = Sequence[tuple[str, Sample]]

_COLUMNS = {
    THROUGHPUT.header: THROUGHPUT,
    CPU.header: CPU,
    "Mean ms": MEAN_LATENCY,
    **{f"p{percent} ms": latency(percent) for percent in (50, 95, 99, 99.9)},
    "Max ms": of_runs(lambda run: run.percentile_ms(100), Combine.LARGEST),
    HIT_RATIO.header: HIT_RATIO,
}


def _workloads(result: Imported) -> dict[str, int]:
    """Numbered where there are several, since a name made of settings is too long for a plot."""
    names = sorted({run.workload for run in result.manifest.runs})
    return {name: number for number, name in enumerate(names, 1)} if len(names) > 1 else {}


def _labelled(result: Imported) -> Labelled:
    numbers = _workloads(result)
    return [
        (sample.first.test + (f", workload {numbers[sample.first.run.workload]}" if numbers else ""), sample)
        for sample in samples_of(result.measurements)
    ]


def _key(result: Imported) -> list[Block]:
    lines = [f"Workload {number}: {name}" for name, number in _workloads(result).items()]
    return [Bullets(lines)] if lines else []


def _missing(result: Imported) -> str:
    runs = result.measurements
    had = {
        "counts of errors": ["errors" in run.counts for run in runs],
        "counts of operations": ["ops" in run.counts for run in runs],
        "latency percentiles": ["p50" in run.stated or "p99" in run.stated for run in runs],
        "histograms": [bool(run.encoded) for run in runs],
        "time slices": [bool(run.slices) for run in runs],
        "the load's settings": [bool(run.figures.settings) for run in result.manifest.runs],
    }
    never = ["CPU", "memory", *(name for name, found in had.items() if not any(found))]
    text = f"Missing from the files: {phrases.listing([*never, 'the machine', 'the version of the server'])}."
    partly = [name for name, found in had.items() if any(found) and not all(found)]
    return text + (f" Missing from some of them: {phrases.listing(partly)}." if partly else "")


def _caveats(result: Imported, labelled: Labelled) -> Iterator[str]:
    yield _missing(result)
    if any(len(sample) < 2 for _, sample in labelled):
        yield "A test with one run has no interval. Import several files of the same test: they count as repeats."
    yield from provenance.warning_lines(result.measurements, lambda run: result.manifest.runs[run.number - 1].file)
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


def _table(labelled: Labelled, headers: Sequence[str]) -> Table:
    rows = [
        [Cell(label), Cell(str(len(sample))), *(figure_cell(sample, _COLUMNS[name]) for name in headers)]
        for label, sample in labelled
    ]
    return Table(["Test", "Runs", *headers], rows)


def _bars(panels: Sequence[plots.Panel]) -> Figure:
    return plots.bars([("", THROUGHPUT, [plots.Series(each.test, COLOUR, each.lines[0].sample) for each in panels])])


def _heatmap(panels: Sequence[plots.Panel]) -> Figure:
    return heatmap.latency_heatmap([(panel.test, panel.lines) for panel in panels])


_PLOTS: Sequence[tuple[str, str, Callable[[Sample], object], Callable[[Sequence[plots.Panel]], Figure], str]] = (
    ("Throughput", "throughput", lambda sample: sample.estimate(THROUGHPUT).known, _bars,
     "Lines are the 95% intervals."),
    ("Latency by percentile", "latency-percentiles",
     lambda sample: np.isfinite(plots.printed_percentiles(sample)).any(), plots.latency_by_percentile,
     "A line comes from merged histograms. Without them, dots are the percentiles that the files printed."),
    ("Throughput over time", "throughput-time", lambda sample: len(sample.rate_over_time()[0]),
     plots.throughput_over_time, "Lines are the mean of the repeats, and bands one standard deviation."),
    ("Latency over time", "latency-time", lambda sample: sample.first.slices.histograms(), plots.latency_over_time,
     "The p99 of each time slice, from the merged histograms of all repeats."),
    ("Latency heatmap", "latency-heatmap", lambda sample: sample.first.slices.histograms(), _heatmap,
     heatmap.EXPLANATION),
)  # fmt: skip


def _plots(labelled: Labelled) -> Iterator[Block]:
    for heading, name, has_data, draw, explanation in _PLOTS:
        panels = [plots.Panel(label, "", [plots.Series("", COLOUR, one)]) for label, one in labelled if has_data(one)]
        if panels:
            yield Heading(heading)
            cut = f" Only the first {MOST_DRAWN} of {len(panels)} tests are drawn." * (len(panels) > MOST_DRAWN)
            yield Paragraph(explanation + cut, minor=True)
            yield canvas.draw(partial(draw, panels[:MOST_DRAWN]), name, heading)


def _sources(result: Imported) -> Table:
    settings: dict[str, dict[str, None]] = {file: {} for file in result.manifest.tools}
    for run in result.manifest.runs:
        settings[run.file][", ".join(f"{name} {value}" for name, value in run.figures.settings.items())] = None
    rows = [[file, tool, "; ".join(settings[file]) or MISSING] for file, tool in result.manifest.tools.items()]
    return text_table(["File", "Layout", "Settings"], rows)


def report(result: Imported) -> Document:
    labelled = _labelled(result)
    commands = tables.commands("Test", labelled)
    blocks: list[Block] = [
        _byline(result),
        *provenance.labels(result.manifest.labels),
        Bullets(list(_caveats(result, labelled)), alarming=True),
        Contents(),
        *_plots(labelled),
        Heading("Results"),
        Paragraph(
            "Small figures are 95% intervals, and a dash marks what is missing. A percentile comes from the merged "
            "histograms where the files have them, and is otherwise the median of the runs' own. In another tool's "
            "figures, latency counts from the write, and the rate may count error replies.",
            minor=True,
        ),
        _table(labelled, list(_COLUMNS)),
        *_key(result),
        *[Heading("By command", 3)] * bool(commands),
        *commands,
        Heading("Files"),
        _sources(result),
    ]
    return Document(_title(result), blocks)


def summary(result: Imported) -> Document:
    """The short form for a terminal."""
    labelled = _labelled(result)
    caveats = Bullets(list(_caveats(result, labelled)), alarming=True)
    table = _table(labelled, [THROUGHPUT.header, "p50 ms", "p99 ms"])
    return Document(
        _title(result), [_byline(result), *provenance.labels(result.manifest.labels), table, *_key(result), caveats]
    )
