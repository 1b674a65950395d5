"""One run over time, with its steps and forks marked. Their times differ between repeats, so nothing is averaged."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from respmeter.report.grid import Grid, Variant
from respmeter.report.render import canvas
from respmeter.report.render.document import Block, Heading, Paragraph
from respmeter.results.measurement import Measurement

MARK_COLOURS = ("#f2a900", "#7b5ea7", "#2a9d8f", "#4c9be8", "#9c755f", "#e07bb4", "#8ab833", "#777777")
FAULT_COLOURS = {"clients down": "#999999", "lost writes were acknowledged": "#7a0c2e", "error replies/s": "#000000"}
MOST_COLUMNS = 3


def _first_runs(grid: Grid, workload: str) -> list[tuple[Variant, Measurement]]:
    runs = [
        (variant, run)
        for variant in grid.variants
        for test in grid.tests[workload]
        for run in grid.sample(variant, workload, test).runs[:1]
        if not run.run.turns
    ]
    return [
        (variant, run) for variant, run in runs if run.window.steps or run.window.forks or run.window.memory or run.gaps
    ]


def _draw_faults(axes: Axes, run: Measurement, marks: dict[str, str]) -> None:
    """Bars along the top, which an edge keeps visible however short they are."""
    down, lost, errors = FAULT_COLOURS
    losses = [(period.t, period.t + period.seconds) for period in run.lost_periods]
    for name, periods, top in ((down, run.outage.periods, 0.94), (lost, losses, 1)):
        for start, end in periods:
            axes.axvspan(start, end, top - 0.06, top, color=marks.setdefault(name, FAULT_COLOURS[name]), linewidth=1.5)
    if run.count("errors"):
        rates = run.slices.whole("errors") / run.slices.whole("seconds")
        axes.plot(run.slices.whole("t"), rates, ":", color=marks.setdefault(errors, FAULT_COLOURS[errors]), linewidth=1)


def _draw_run(panels: list[Axes], run: Measurement, colour: str, marks: dict[str, str]) -> None:
    seconds = run.slices.whole("t")
    slowest = run.slices.percentiles_ms([100])[: len(seconds), 0]
    panels[0].plot(seconds, run.slices.whole("ops") / run.slices.whole("seconds"), color=colour, linewidth=1.2)
    panels[0].yaxis.set_major_formatter(canvas.short_numbers())
    panels[1].plot(seconds, slowest, color=colour, linewidth=1.2, marker=".", markersize=2.5)
    canvas.use_log_scale(panels[1:2])
    if len(panels) > 2 and run.window.memory:
        at, sizes = np.array(run.window.memory).T
        panels[2].plot(at, sizes / 1e6, color=colour, linewidth=1.2)
    # A step that forks is marked once, as the step.
    for span in run.window.steps or run.window.forks:
        if span.seconds is not None:
            shade = marks.setdefault(span.name, MARK_COLOURS[len(marks) % len(MARK_COLOURS)])
            for axes in panels:
                axes.axvspan(
                    span.start, span.start + span.seconds, color=shade, alpha=0.3, linewidth=2 if span.node else 0.8
                )
    _draw_faults(panels[0], run, marks)


def _figure(grid: Grid, runs: list[tuple[Variant, Measurement]]) -> Figure:
    titles = [
        "operations/s",
        "slowest reply (ms)",
        *(["memory (MB)"] if any(run.window.memory for _, run in runs) else []),
    ]
    figure = canvas.new_figure(1.6 * len(titles) + 1)
    table = figure.subplots(len(titles), len(runs), sharex="col", sharey="row", squeeze=False)
    marks: dict[str, str] = {}
    for panels, (variant, run) in zip(table.T, runs, strict=True):
        _draw_run(list(panels), run, canvas.INK if len(grid.variants) == 1 else variant.colour, marks)
        panels[0].set_title(f"{canvas.label(variant.label)}, {canvas.label(grid.short(run.test), 20)}", loc="left")
        panels[-1].set(xlabel="seconds since the start", xlim=(0, run.seconds))
    for axes, title in zip(table[:, 0], titles, strict=True):
        axes.set_ylabel(title)
        if axes.get_yscale() != "log":
            axes.set_ylim(0, (1.2 if marks.keys() & FAULT_COLOURS else 1.08) * axes.get_ylim()[1])
    canvas.legend(
        figure,
        [(Patch(color=colour, alpha=1 if name in FAULT_COLOURS else 0.45), name) for name, colour in marks.items()],
    )
    return figure


def details(grid: Grid) -> list[Block]:
    blocks: list[Block] = []
    for workload in grid.tests:
        runs = _first_runs(grid, workload)
        blocks += [Heading(grid.load_title(workload), 3)] if runs else []
        for part, at in enumerate(range(0, len(runs), MOST_COLUMNS), 1):
            name = f"timeline-{grid.slugs[workload]}-{part}"
            blocks.append(
                canvas.draw(partial(_figure, grid, runs[at : at + MOST_COLUMNS]), name, f"Timeline: {workload}")
            )
    note = Paragraph("The first repeat, slice by slice. Steps, snapshots and AOF rewrites are shaded.", minor=True)
    return [Heading("Timeline"), note, *blocks] if blocks else []
