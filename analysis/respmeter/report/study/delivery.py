"""What became of a study's messages: their latency, what it cost, what was missed, and the backlog over time."""

from collections.abc import Iterator, Sequence
from functools import partial

from respmeter.metrics import DELIVERY_METRICS, DELIVERY_P99, UNDELIVERED, Metric, of_runs
from respmeter.report import phrases, plots, tables
from respmeter.report.grid import Grid
from respmeter.report.render import canvas
from respmeter.report.render.document import Block, Bullets, Cell, Heading, Paragraph, Table
from respmeter.results.measurement import Measurement
from respmeter.stats.sample import Sample

MOST_LINES = 4


def _cases(grid: Grid) -> Iterator[tuple[str, str, Sample]]:
    """Each with its workload and its name."""
    for workload, tests in grid.tests.items():
        for test in tests:
            for variant in grid.variants:
                sample = grid.sample(variant, workload, test)
                parts = [grid.short(workload), grid.short(test) * (len(tests) > 1)]
                name = ", ".join(filter(None, [*parts, variant.label * (len(grid.variants) > 1)]))
                if sample and "delivered" in sample.first.counts:
                    yield workload, name, sample


def _clock_error(runs: Sequence[Measurement]) -> str:
    errors = [run.window.clock_error_ms for run in runs if run.window.clock_error_ms is not None]
    return f"clocks agree to ±{phrases.number(max(errors))} ms" if errors else ""


def _mean(sample: Sample, count: str) -> float:
    return sample.estimate(of_runs(lambda run: run.count(count))).value


def _losses(name: str, sample: Sample) -> Iterator[str]:
    if (missing := sample.estimate(UNDELIVERED).value) > 0:
        yield (
            f"{name}: {phrases.number(missing)} of {phrases.number(_mean(sample, 'expected'))} messages in a run were "
            "never delivered, so its delivery latency is a lower bound."
        )
    if dropped := sum(run.counts["dropped_subscribers"] for run in sample.runs):
        runs = phrases.count(len(sample), "run")
        yield f"{name}: {phrases.count(dropped, 'subscriber')} lost the connection in {runs}."


def opening(grid: Grid) -> list[Block]:
    cases = list(_cases(grid))
    lines = [line for _, name, sample in cases for line in _losses(name, sample)]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 1 :] = [f"The section Delivery has {len(lines) - MOST_LINES + 1} more such losses."]
    if error := _clock_error([run for *_, sample in cases for run in sample.runs]):
        lines.append(f"Messages went between machines, whose {error}: delivery latency is no more exact than that.")
    return [Bullets(lines)] if lines else []


def _cell(sample: Sample, metric: Metric) -> Cell:
    cell = phrases.figure_cell(sample, metric, bare=metric.unit == "messages")
    return Cell(cell.text, "; ".join(filter(None, [cell.detail, _clock_error(sample.runs) * bool(metric.percentile)])))


def _table(grid: Grid) -> list[Table]:
    rows = [[Cell(name), *(_cell(sample, each) for each in DELIVERY_METRICS)] for _, name, sample in _cases(grid)]
    return [tables.measured(["Case", *(metric.header for metric in DELIVERY_METRICS)], rows)] if rows else []


def summary(grid: Grid) -> list[Block]:
    """For a terminal."""
    metrics = [metric for metric in DELIVERY_METRICS if metric.unit != "messages"]
    rows = [[Cell(name), *(Cell(_cell(sample, each).text) for each in metrics)] for _, name, sample in _cases(grid)]
    shown = rows and DELIVERY_P99.name not in grid.plan.report.lead  # or the headline has the figures
    figures = [tables.measured(["Case", *(each.header for each in metrics)], rows)] if shown else []
    return [*figures, *opening(grid)]


def _drop_rows(name: str, run: Measurement) -> list[list[Cell]]:
    return [
        [Cell(name), *(Cell(text) for text in (str(run.run.repeat), str(drop.subscriber), phrases.number(drop.t)))]
        + [Cell(phrases.MISSING if count is None else f"{count:,}") for count in (drop.received, drop.missed)]
        for drop in run.drops
    ]


def details(grid: Grid) -> list[Block]:
    if not (cases := list(_cases(grid))):
        return []
    note = (
        "Delivery latency runs from when a message was due until a subscriber or consumer had it. Each subscriber's "
        "copy is a delivery. Counts are the mean of a run, and CPU is that of the server and its terminator."
    )
    blocks: list[Block] = [Heading("Delivery"), Paragraph(note, minor=True), *_table(grid)]
    if drops := [row for _, name, sample in cases for run in sample.runs for row in _drop_rows(name, run)]:
        headers = ["Case", "Repeat", "Subscriber", "Dropped at, s", "Received", "Missed"]
        blocks.append(Table(headers, drops, title="The subscribers that were dropped"))
    timed = dict.fromkeys(workload for workload, _, sample in cases if sample.values(DELIVERY_P99))
    panels = [
        plots.Panel(f"{grid.short(workload)}: {panel.test}", panel.group, panel.lines)
        for workload in timed
        for panel in plots.panels_of(grid, workload)
        if any(len(line.sample.backlog_over_time()[0]) for line in panel.lines)
    ]
    if panels:
        legend = "Messages that the server had acknowledged and that had not arrived yet: the mean of the repeats."
        plot = canvas.draw(partial(plots.backlog_over_time, panels), "backlog", "Backlog over time")
        blocks += [Heading("Backlog over time", 3), Paragraph(legend, minor=True), plot]
    return blocks
