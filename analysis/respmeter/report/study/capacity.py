"""The highest rate that kept a latency target, and the curve of latency against throughput."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from respmeter.metrics import CAPACITY, JOBS
from respmeter.report import phrases, tables
from respmeter.report.grid import Grid, Variant
from respmeter.report.phrases import change, number
from respmeter.report.plots import line_key
from respmeter.report.render import canvas
from respmeter.report.render.document import Block, Bullets, Cell, Heading, Paragraph, Table
from respmeter.scenario.tables.actions import Capacity
from respmeter.text import as_typed

CURVE_POINTS = 7


def _searches(grid: Grid) -> Iterator[tuple[str, Capacity, str]]:
    for workload in grid.tests:
        if target := grid.plan.workloads[workload].capacity:
            yield workload, target, f"p{as_typed(target.percentile)} under {as_typed(1000 * target.latency)} ms"


def _sentence(grid: Grid, variant: Variant, workload: str) -> str:
    sample = grid.sample(variant, workload)
    runs, found = sample.runs, sample.estimate(CAPACITY)
    if not runs:
        return f"There is no result for {variant.label}."
    if not found.known:
        trials = [trial for run in runs for trial in run.run.trials]
        return (
            f"Could not measure {variant.label}: the generator fell behind in "
            f"{sum(trial.generator_limited for trial in trials)} of {len(trials)} trials. Use a quieter machine, or "
            "give the generator more --threads and cores."
        )
    if not found.value:
        lowest = min(trial.rps for run in runs for trial in run.run.trials)
        return f"{variant.label} did not keep it at any rate, down to {number(lowest)} requests per second."
    text = f"{variant.label} keeps it up to {phrases.with_interval(found, 'requests per second')}"
    text += f", {phrases.percent(found.value / sample.estimate(JOBS).value)} of its peak."
    if unknown := len(sample) - found.runs:
        text += f" That leaves out {phrases.count(unknown, 'repeat')} in which the generator was the limit."
    if missed := sum(not CAPACITY.value(run) for run in runs):
        text += f" In {phrases.count(missed, 'repeat')} no rate kept it, which counts as 0."
    elif (gap := grid.change(variant, workload, None, CAPACITY)).bounded and (baseline := grid.baseline(variant)):
        noise = "" if gap.excludes(0) else ", within the noise"
        text += f" Against {baseline.label} that is {change(gap.value)} ({phrases.interval(gap, change)}){noise}."
    limited = any(
        trial.generator_limited and trial.rps > CAPACITY.value(run) for run in runs for trial in run.run.trials
    )
    return text + " The generator fell behind in some trials above that, so the server may hold more." * limited


def opening(grid: Grid) -> list[Block]:
    blocks: list[Block] = []
    for workload, _, target in _searches(grid):
        blocks += [
            Heading(f"{grid.short(workload)}: {target}", 3),
            Bullets([_sentence(grid, variant, workload) for variant in grid.variants]),
        ]
    return blocks


def _medians(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of the trials in each of a few equal bands of rate."""
    bands = np.minimum((CURVE_POINTS * points[:, 0] / points[:, 0].max()).astype(int), CURVE_POINTS - 1)
    return np.array([np.median(points[bands == band], axis=0) for band in np.unique(bands)])


def _curve(grid: Grid, workload: str, target: Capacity) -> Figure:
    figure = canvas.new_figure(4.4)
    axes = figure.add_subplot()
    for variant in grid.variants:
        points = np.array(
            [(trial.rps, trial.latency_ms) for run in grid.sample(variant, workload).runs for trial in run.run.trials]
        )
        if len(points):
            axes.plot(*points.T, "o", color=variant.colour, alpha=0.35, markersize=4, markeredgewidth=0)
            axes.plot(*_medians(points).T, color=variant.colour, linewidth=2)
    limit = axes.axhline(1000 * target.latency, color=canvas.INK, linestyle="--", linewidth=1)
    axes.set(xlabel="requests per second", ylabel=f"p{as_typed(target.percentile)} latency (ms)", xlim=(0, None))
    axes.xaxis.set_major_formatter(canvas.short_numbers())
    canvas.use_log_scale([axes])
    canvas.legend(figure, [*(line_key(each.label, each.colour) for each in grid.variants), (limit, "target")])
    return figure


def table(grid: Grid, workload: str) -> Table:
    samples = [grid.sample(variant, workload) for variant in grid.variants]
    shares = [sample.estimate(CAPACITY).value / (sample.estimate(JOBS).value or np.nan) for sample in samples]
    columns = {
        "Capacity, requests/s": [phrases.figure_cell(sample, CAPACITY) for sample in samples],
        "Change": [phrases.change_cell(grid.change(variant, workload, None, CAPACITY)) for variant in grid.variants],
        "Peak, requests/s": [phrases.figure_cell(sample, JOBS) for sample in samples],
        "Share of the peak": [Cell(phrases.percent(share)) for share in shares],
    }
    return tables.by_variant(grid, workload, None, columns)


def details(grid: Grid) -> list[Block]:
    blocks: list[Block] = []
    for workload, target, title in _searches(grid):
        plot = canvas.draw(
            partial(_curve, grid, workload, target),
            f"capacity-{grid.slugs[workload]}",
            f"Latency against throughput: {workload}",
        )
        blocks += [Heading(f"{grid.short(workload)}: {title}", 3), plot, table(grid, workload)]
    note = Paragraph(
        "A dot is one trial at a fixed rate, from any repeat. Lines join the medians of neighbouring trials. "
        "A rate that misses gets a second try, so a line can cross the target below the capacity.",
        minor=True,
    )
    return [Heading("Latency against throughput"), note, *blocks] if blocks else []
