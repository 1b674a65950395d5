"""Plots of samples, whoever measured them. Each function must be called within canvas.styled()."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon
from numpy.typing import NDArray

from respmeter.metrics import CPU, Metric, latency
from respmeter.report import phrases
from respmeter.report.grid import Grid, Variant
from respmeter.report.render import canvas
from respmeter.results.measurement import LATENCY
from respmeter.results.model import CLIENT_TERMINATOR, GENERATOR, REPLICA, ROLES, SERVER, SERVER_TERMINATOR
from respmeter.stats.figure import Estimate
from respmeter.stats.sample import Sample

ROLE_COLOURS = {
    SERVER: "#33506b",
    SERVER_TERMINATOR: "#6fa3cf",
    REPLICA: "#9fc490",
    CLIENT_TERMINATOR: "#c9b99b",
    GENERATOR: "#dcdcdc",
}
LINES_PER_PANEL = 4
MOST_COLUMNS = 3
MOST_MARKERS = 12
OFF_THE_SCALE = 10  # times the longest sound bar

_PRINTED = np.array([50, 90, 95, 99, 99.9, 99.99])


@dataclass(frozen=True)
class Series:
    label: str
    colour: str
    sample: Sample


@dataclass(frozen=True)
class Panel:
    test: str  # one test's panels share their scales
    group: str
    lines: Sequence[Series]


def _groups(grid: Grid) -> list[tuple[str, list[Variant]]]:
    """Few enough lines for each panel. The baseline is in all of them."""
    if len(grid.variants) <= LINES_PER_PANEL + 2:
        return [("", grid.variants)]
    groups: dict[str, list[Variant]] = {}
    for index, variant in enumerate(grid.compared):
        if len(grid.plan.servers) == 1:
            key = f"{variant.setup.client} client"
        else:
            key = variant.server if len(grid.plan.setups) > 1 else f"part {index // LINES_PER_PANEL + 1}"
        groups.setdefault(key, [grid.reference]).append(variant)
    return list(groups.items())


def panels_of(grid: Grid, workload: str) -> list[Panel]:
    return [
        Panel(
            grid.short(test),
            title,
            [Series(each.label, each.colour, grid.sample(each, workload, test)) for each in variants],
        )
        for test in grid.tests[workload]
        for title, variants in _groups(grid)
    ]


def line_key(label: str, colour: str) -> tuple[Line2D, str]:
    return Line2D([], [], color=colour, linewidth=2.5), label


def _figure(panels: Sequence[Panel], x_label: str, y_label: str, draw: Callable[[Axes, Series, int], None]) -> Figure:
    """`draw` also gets the place of its series in the legend."""
    colours = {series.label: series.colour for panel in panels for series in panel.lines}
    groups = len({panel.group for panel in panels})
    columns = min(groups if groups > 1 else len(panels), MOST_COLUMNS)
    rows = math.ceil(len(panels) / columns)
    figure = canvas.new_figure(2.35 * rows + 0.3)
    first: dict[str, Axes] = {}
    for index, panel in enumerate(panels):
        axes = figure.add_subplot(rows, columns, index + 1, sharex=first.get(panel.test), sharey=first.get(panel.test))
        first.setdefault(panel.test, axes)
        for series in panel.lines:
            if series.sample:
                draw(axes, series, list(colours).index(series.label))
        axes.set_title(", ".join(filter(None, [canvas.label(panel.test), canvas.label(panel.group)])), loc="left")
        axes.locator_params(nbins=4)
        # A row of one test shares its scale.
        axes.tick_params(labelleft=index % columns == 0 or panel.test != panels[index - 1].test)
        if index % columns == 0:
            axes.set_ylabel(y_label)
        if index >= len(panels) - columns:
            axes.set_xlabel(x_label)
    keys = [line_key(label, colour) for label, colour in colours.items() if label]
    canvas.fix_layout(figure, canvas.legend(figure, keys))
    return figure


def _over_time(axes: Axes, series: Series, place: int, x: NDArray[np.float64], y: NDArray[np.float64]) -> None:
    """The first repeat's forks are bars along the top edge, each series on a line of its own."""
    axes.plot(x, y, color=series.colour, linewidth=1.5, marker="o" if len(x) <= MOST_MARKERS else None, markersize=3)
    for fork in series.sample.first.window.forks:
        axes.plot(
            [fork.start, fork.start + (fork.seconds or 0)],
            [0.985 - 0.025 * (place % 5)] * 2,
            transform=axes.get_xaxis_transform(),
            color=series.colour,
            linewidth=3.5,
            scaley=False,
        )


def throughput_over_time(panels: Sequence[Panel]) -> Figure:
    def draw(axes: Axes, series: Series, place: int) -> None:
        seconds, rates = series.sample.rate_over_time()
        _over_time(axes, series, place, seconds, rates.mean)
        outline = np.column_stack([np.r_[seconds, seconds[::-1]], np.r_[rates.low, rates.high[::-1]]])
        # Axes.fill() would find the limits by solving for each edge as a curve.
        axes.add_artist(Polygon(outline, color=series.colour, alpha=0.15, linewidth=0))
        axes.update_datalim(outline)

    figure = _figure(panels, "seconds since the start", "operations in the last second", draw)
    for axes, top in [(axes, axes.get_ylim()[1]) for axes in figure.axes]:
        axes.set_ylim(0, 1.12 * top)
        axes.set_xlim(left=0)
        axes.yaxis.set_major_formatter(canvas.short_numbers())
    return figure


def backlog_over_time(panels: Sequence[Panel]) -> Figure:
    def draw(axes: Axes, series: Series, place: int) -> None:
        seconds, backlog = series.sample.backlog_over_time()
        _over_time(axes, series, place, seconds, backlog.mean)

    figure = _figure(panels, "seconds since the start", "messages waiting", draw)
    for axes in figure.axes:
        top = max(1.05 * axes.get_ylim()[1], 10)  # so that a message or two on their way do not look like a backlog
        axes.set(xlim=(0, None), ylim=(-0.03 * top, top))
        axes.yaxis.set_major_formatter(canvas.short_numbers())
    return figure


def printed_percentiles(sample: Sample) -> NDArray[np.float64]:
    return np.array([sample.estimate(latency(percent)).value for percent in _PRINTED])


def latency_by_percentile(panels: Sequence[Panel], timing: str = LATENCY) -> Figure:
    nines = np.linspace(math.log10(2), 4, 75)

    def draw(axes: Axes, series: Series, _place: int) -> None:
        if (merged := series.sample.histogram(timing)).count:
            supported = nines[10**nines <= merged.count * 1.000001]
            axes.plot(supported, merged.percentiles_ms(100 * (1 - 10**-supported)), color=series.colour, linewidth=1.5)
        elif timing == LATENCY:
            axes.plot(-np.log10(1 - _PRINTED / 100), printed_percentiles(series.sample), "o", color=series.colour)

    figure = _figure(panels, "percentile", "latency (ms)", draw)
    canvas.use_log_scale(figure.axes)
    for axes in figure.axes:
        axes.set_xticks([nines[0], 1, 2, 3, 4], ["p50", "p90", "p99", "p99.9", "p99.99"])
    return figure


def latency_over_time(panels: Sequence[Panel]) -> Figure:
    def draw(axes: Axes, series: Series, place: int) -> None:
        found = series.sample.latency_over_time
        _over_time(axes, series, place, found.ends, found.p99_ms)

    figure = _figure(panels, "seconds since the start", "p99 latency (ms)", draw)
    canvas.use_log_scale(figure.axes)
    forks = any(run.window.forks for panel in panels for series in panel.lines for run in series.sample.runs)
    for axes, (low, high) in [(axes, axes.get_ylim()) for axes in figure.axes]:
        axes.set_xlim(left=0)
        if low > 0:
            axes.set_ylim(low, high * (high / low) ** (0.15 * forks))  # room for their marks
    return figure


def scale_of_bars(estimates: Sequence[Estimate]) -> list[Estimate]:
    """Those that the axis must hold. A void bar that would flatten all the others runs off it."""
    longest = max((found.value for found in estimates if not found.void), default=0) or math.inf
    return [found for found in estimates if not (found.void and found.value > OFF_THE_SCALE * longest)]


def bars(charts: Sequence[tuple[str, Metric, Sequence[Series]]]) -> Figure:
    """Each chart has its title. A void figure's bar is hatched."""
    columns = min(len(charts), 2)
    rows = math.ceil(len(charts) / columns)
    figure = canvas.new_figure((0.28 * max(len(entries) for *_, entries in charts) + 0.9) * rows)
    for index, (title, metric, entries) in enumerate(charts):
        axes = figure.add_subplot(rows, columns, index + 1)
        estimates = [entry.sample.estimate(metric) for entry in entries]
        for row, (entry, found) in enumerate(zip(entries, estimates, strict=True)):
            axes.barh(row, found.value, height=0.7, color=entry.colour, alpha=0.75, hatch="//" * found.void)
            axes.plot([found.low, found.high], [row, row], color=canvas.INK, linewidth=1.2)
        axes.set_yticks(range(len(entries)), [canvas.label(entry.label, 40) for entry in entries])
        axes.set(ylim=(len(entries) - 0.5, -0.5), xlabel=phrases.unit(metric))
        axes.set_xlim(0, min(axes.get_xlim()[1], 1.6 * max(found.value for found in scale_of_bars(estimates))) or 1)
        axes.set_title(canvas.label(title, 50), loc="left")
        axes.xaxis.set_major_formatter(canvas.short_numbers())
        axes.grid(axis="y", visible=False)
    return figure


def _draw_cpu(axes: Axes, grid: Grid, workload: str, test: str) -> set[str]:
    drawn, longest = set(), 0.0
    for row, variant in enumerate(grid.variants):
        end, spans = 0.0, {}
        for role, parts in grid.sample(variant, workload, test).cpu_parts().items():
            spans[ROLE_COLOURS[role]] = end, sum(parts)
            end += sum(parts)
            drawn.add(role)
        axes.broken_barh(list(spans.values()), (row - 0.35, 0.7), facecolors=list(spans))
        overhead = grid.change(variant, workload, test, CPU)
        noise = "" if overhead.excludes(0) else " (noise)" if overhead.bounded else " (1 run)"
        note = phrases.change(overhead.value) + noise if overhead.known else "" if end else "no result"
        axes.annotate(note, (end, row), xytext=(4, 0), textcoords="offset points", va="center", color=canvas.INK)
        longest = max(longest, end)
    axes.set(xlim=(0, 1.25 * longest or 1), ylim=(len(grid.variants) - 0.5, -0.5), xlabel="CPU per operation (µs)")
    axes.set_title(canvas.label(grid.short(test), 60), loc="left")
    axes.grid(axis="y", visible=False)
    return drawn


def cpu_by_process(grid: Grid, workload: str) -> Figure:
    tests: Sequence[str] = grid.tests[workload]
    columns = min(len(tests), 2)
    rows = math.ceil(len(tests) / columns)
    figure = canvas.new_figure((0.27 * len(grid.variants) + 0.8) * rows)
    names = [canvas.label(variant.label) for variant in grid.variants]
    drawn: set[str] = set()
    for index, test in enumerate(tests):
        axes = figure.add_subplot(rows, columns, index + 1)
        drawn |= _draw_cpu(axes, grid, workload, test)
        shown = names * (index % columns == 0)
        axes.set_yticks(range(len(shown)), shown)
        axes.locator_params(axis="x", nbins=5)
        if index < len(tests) - columns:
            axes.set_xlabel("")
    keys = [(Patch(color=ROLE_COLOURS[role]), role.replace("_", " ")) for role in ROLES if role in drawn]
    canvas.fix_layout(figure, canvas.legend(figure, keys), left=0.25 + max(map(canvas.inches, names)), gap=0.3)
    return figure
