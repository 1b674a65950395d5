"""What became of a study's messages: their latency, what it cost, what was missed, and the backlog over time."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.figure import Figure

from respmeter.metrics import CPU, DELIVERY_METRICS, DELIVERY_P99, UNDELIVERED, Metric, of_runs
from respmeter.report import phrases, plots, tables
from respmeter.report.grid import Grid, Variant
from respmeter.report.render import canvas
from respmeter.report.render.document import Block, Bullets, Cell, Heading, Paragraph, Table
from respmeter.results.measurement import Measurement
from respmeter.stats.sample import Sample

MOST_LINES = 4
PUBSUB = "PUBSUB"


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


def _messages(mean: float) -> str:
    return f"{mean:,.0f}" if mean == round(mean) else phrases.number(mean)


def _losses(name: str, sample: Sample) -> Iterator[str]:
    if (missing := sample.estimate(UNDELIVERED).value) > 0:
        yield (
            f"{name}: {_messages(missing)} of {_messages(_mean(sample, 'expected'))} messages in a run were "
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


def _fan_outs(grid: Grid, variant: Variant) -> dict[float, Sample]:
    """Its pub/sub loads by the subscribers of a message, if they differ in that and have one rate."""
    samples = [grid.sample(variant, workload, PUBSUB) for workload, tests in grid.tests.items() if PUBSUB in tests]
    samples = [sample for sample in samples if sample and sample.values(DELIVERY_P99) and sample.first.count("ops")]
    found = {round(sample.first.count("expected") / sample.first.count("ops"), 1): sample for sample in samples}
    comparable = len(found) == len(samples) > 1 and len({sample.first.offered.rps for sample in samples}) == 1
    return dict(sorted(found.items())) if comparable and all(found) else {}


def _draw_fan_outs(lines: Sequence[tuple[Variant, dict[float, Sample]]]) -> Figure:
    figure = canvas.new_figure(2.9)
    ticks = sorted({count for _, samples in lines for count in samples})
    for place, (metric, title) in enumerate(
        [(DELIVERY_P99, DELIVERY_P99.title), (CPU, "CPU per published message")], 1
    ):
        axes = figure.add_subplot(1, 2, place, xscale="log", xlabel="subscribers of a message")
        for variant, samples in lines:
            estimates = {count: sample.estimate(metric) for count, sample in samples.items()}
            axes.plot([*estimates], [found.value for found in estimates.values()], color=variant.colour, linewidth=1.5)
            for count, found in estimates.items():
                axes.plot(count, found.value, "o", color=variant.colour, fillstyle="none" if found.void else "full")
        axes.set_title(f"{title}, {phrases.unit(metric)}", loc="left")
        axes.set_xticks(ticks, [f"{count:,g}" for count in ticks])
        axes.set_xticks([], minor=True)
    canvas.use_log_scale(figure.axes)
    keys = [plots.line_key(variant.label, variant.colour) for variant, _ in lines]
    canvas.fix_layout(figure, canvas.legend(figure, keys))
    return figure


def _by_subscribers(grid: Grid) -> list[Block]:
    if not (lines := [(variant, found) for variant in grid.variants if (found := _fan_outs(grid, variant))]):
        return []
    title, legend = "Latency and CPU by subscribers", "Both scales are logarithmic. A hollow point is void."
    plot = canvas.draw(partial(_draw_fan_outs, lines), "subscribers", title)
    return [Heading(title, 3), Paragraph(legend, minor=True), plot]


def _by_workload(grid: Grid) -> Iterator[Block]:
    panels = [
        plots.Panel(f"{grid.short(workload)}: {panel.test}", panel.group, panel.lines)
        for workload in dict.fromkeys(workload for workload, *_ in _cases(grid))
        for panel in plots.panels_of(grid, workload)
        if any(line.sample and line.sample.values(DELIVERY_P99) for line in panel.lines)
    ]
    if panels:
        title = "Delivery latency by percentile"
        yield from (Heading(title, 3), Paragraph("Of the messages that arrived, in all repeats.", minor=True))
        yield canvas.draw(partial(plots.latency_by_percentile, panels, "delivery"), "delivery-percentiles", title)
    if panels := [panel for panel in panels if any(len(line.sample.backlog_over_time()[0]) for line in panel.lines)]:
        title = "Backlog over time"
        legend = "Messages that the server had acknowledged and that had not arrived yet: the mean of the repeats."
        yield from (Heading(title, 3), Paragraph(legend, minor=True))
        yield canvas.draw(partial(plots.backlog_over_time, panels), "backlog", title)


def details(grid: Grid) -> list[Block]:
    if not (cases := list(_cases(grid))):
        return []
    note = (
        "Delivery latency runs from when a message was due until a subscriber or consumer had it. Each subscriber's "
        "copy is a delivery. Counts are the mean of a run, and CPU is that of the server and its terminator. "
        "Elsewhere in this report, an operation is a published message, and plain latency is the publisher's."
    )
    blocks: list[Block] = [Heading("Delivery"), Paragraph(note, minor=True), *_table(grid)]
    if drops := [row for _, name, sample in cases for run in sample.runs for row in _drop_rows(name, run)]:
        headers = ["Case", "Repeat", "Subscriber", "Dropped at, s", "Received", "Missed"]
        blocks.append(Table(headers, drops, title="The subscribers that were dropped"))
    return [*blocks, *_by_subscribers(grid), *_by_workload(grid)]
