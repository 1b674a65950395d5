"""A study's plots. Each function draws one workload, and must be called within canvas.styled()."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

from respmeter.report import canvas, phrases
from respmeter.report.grid import Grid, Variant, server_cpu
from respmeter.results.histogram import Histogram
from respmeter.results.model import CLIENT_TERMINATOR, GENERATOR, REPLICA, ROLES, SERVER, SERVER_TERMINATOR
from respmeter.results.reader import Measurement
from respmeter.stats.bands import band

ROLE_COLOURS = {
    SERVER: "#33506b",
    SERVER_TERMINATOR: "#6fa3cf",
    REPLICA: "#9fc490",
    CLIENT_TERMINATOR: "#c9b99b",
    GENERATOR: "#dcdcdc",
}
LINES_PER_PANEL = 4
MOST_COLUMNS = 3
MOST_TIME_BINS = 100
MOST_MARKERS = 12

Series = tuple[NDArray[np.float64], NDArray[np.float64]]


def _groups(grid: Grid) -> list[tuple[str, list[Variant]]]:
    """Few enough lines for each panel. The baseline is in all of them."""
    if len(grid.variants) <= LINES_PER_PANEL + 2:
        return [("", grid.variants)]
    groups: dict[str, list[Variant]] = {}
    for index, variant in enumerate(grid.variants[1:]):
        if len(grid.plan.servers) == 1:
            key = f"{variant.setup.split('-')[0]} client"
        else:
            key = variant.server if len(grid.plan.setups) > 1 else f"part {index // LINES_PER_PANEL + 1}"
        groups.setdefault(key, [grid.variants[0]]).append(variant)
    return list(groups.items())


def variant_keys(grid: Grid) -> list[tuple[Line2D, str]]:
    return [(Line2D([], [], color=grid.colour(variant), linewidth=2.5), variant.label) for variant in grid.variants]


def _panels(
    grid: Grid, workload: str, x_label: str, y_label: str, draw: Callable[[Axes, Variant, str], None]
) -> Figure:
    """A panel per test and group of variants. One test's panels share their scales."""
    groups, tests = _groups(grid), grid.tests[workload]
    cells = [(test, title, variants) for test in tests for title, variants in groups]
    columns = min(len(groups) if len(groups) > 1 else len(cells), MOST_COLUMNS)
    rows = math.ceil(len(cells) / columns)
    figure = canvas.new_figure(2.35 * rows + 0.95)
    first: dict[str, Axes] = {}
    for index, (test, title, variants) in enumerate(cells):
        axes = figure.add_subplot(rows, columns, index + 1, sharex=first.get(test), sharey=first.get(test))
        first.setdefault(test, axes)
        for variant in variants:
            if grid.runs(variant, workload, test):
                draw(axes, variant, test)
        axes.set_title(", ".join(filter(None, [canvas.label(test), canvas.label(title)])), loc="left")
        if index % columns == 0:
            axes.set_ylabel(y_label)
        if index >= len(cells) - columns:
            axes.set_xlabel(x_label)
    canvas.legend(figure, variant_keys(grid))
    return figure


def _line(axes: Axes, x: NDArray[np.float64], y: NDArray[np.float64], colour: str) -> None:
    axes.plot(x, y, color=colour, linewidth=1.5, marker="o" if len(x) <= MOST_MARKERS else None, markersize=3)


def _mark_forks(axes: Axes, grid: Grid, variant: Variant, run: Measurement) -> None:
    """As bars along the top edge, each variant on a line of its own."""
    height = 0.985 - 0.025 * (grid.variants.index(variant) % 5)
    for fork in run.window.forks:
        ends = [fork.start, fork.start + (fork.seconds or 0)]
        axes.plot(
            ends,
            [height] * 2,
            transform=axes.get_xaxis_transform(),
            color=grid.colour(variant),
            linewidth=3.5,
            scaley=False,
        )


def throughput_over_time(grid: Grid, workload: str) -> Figure:
    def draw(axes: Axes, variant: Variant, test: str) -> None:
        runs = grid.runs(variant, workload, test)
        repeats = band([run.whole_slices("ops_last_second") for run in runs])
        seconds = runs[0].whole_slices("t")[: len(repeats.mean)]
        _line(axes, seconds, repeats.mean, grid.colour(variant))
        axes.fill_between(seconds, repeats.low, repeats.high, color=grid.colour(variant), alpha=0.15, linewidth=0)
        _mark_forks(axes, grid, variant, runs[0])

    figure = _panels(grid, workload, "seconds since the start", "operations in the last second", draw)
    for axes, top in [(axes, axes.get_ylim()[1]) for axes in figure.axes]:
        axes.set_ylim(0, 1.12 * top)
        axes.set_xlim(left=0)
        axes.yaxis.set_major_formatter(canvas.short_numbers())
    return figure


def latency_by_percentile(grid: Grid, workload: str) -> Figure:
    nines = np.linspace(math.log10(2), 4, 75)

    def draw(axes: Axes, variant: Variant, test: str) -> None:
        merged = grid.merged(variant, workload, test)
        supported = nines[10**nines <= merged.count * 1.000001]
        axes.plot(
            supported, merged.percentiles_ms(100 * (1 - 10**-supported)), color=grid.colour(variant), linewidth=1.5
        )

    figure = _panels(grid, workload, "percentile", "latency (ms)", draw)
    canvas.use_log_scale(figure.axes)
    for axes in figure.axes:
        axes.set_xticks([nines[0], 1, 2, 3, 4], ["p50", "p90", "p99", "p99.9", "p99.99"])
    return figure


def _p99_over_time(grid: Grid, variant: Variant, workload: str, test: str) -> Series:
    """From the repeats' merged slices, up to the end of the shortest repeat."""
    runs = grid.runs(variant, workload, test)
    times = min((run.whole_slices("t") for run in runs), key=len)
    repeats = [run.slice_histograms()[: len(times)] for run in runs]
    width = math.ceil(len(times) / MOST_TIME_BINS)
    starts = range(0, len(times), width)
    bins = (Histogram.decode(*(text for texts in repeats for text in texts[at : at + width])) for at in starts)
    return times[[min(at + width, len(times)) - 1 for at in starts]], np.array(
        [part.percentile_ms(99) for part in bins]
    )


def latency_over_time(grid: Grid, workload: str) -> Figure:
    series: dict[tuple[Variant, str], Series] = {}

    def draw(axes: Axes, variant: Variant, test: str) -> None:
        if (variant, test) not in series:
            series[variant, test] = _p99_over_time(grid, variant, workload, test)
        _line(axes, *series[variant, test], grid.colour(variant))
        _mark_forks(axes, grid, variant, grid.runs(variant, workload, test)[0])

    figure = _panels(grid, workload, "seconds since the start", "p99 latency (ms)", draw)
    canvas.use_log_scale(figure.axes)
    room = 0.15 if any(run.window.forks for run in grid.workload_runs(workload)) else 0  # for their marks
    for axes, (low, high) in [(axes, axes.get_ylim()) for axes in figure.axes]:
        axes.set_xlim(left=0)
        if low > 0:
            axes.set_ylim(low, high * (high / low) ** room)
    return figure


def _shares(grid: Grid, variant: Variant, workload: str, test: str) -> Iterator[tuple[str, float]]:
    runs = [run for run in grid.runs(variant, workload, test) if run.summary.ops]
    for role in ROLES:
        if runs and role in runs[0].window.usage:
            yield role, float(np.mean([run.cpu_us_per_op(role) for run in runs]))


def _draw_cpu(axes: Axes, grid: Grid, workload: str, test: str) -> set[str]:
    drawn, longest = set(), 0.0
    for row, variant in enumerate(grid.variants):
        end = 0.0
        for role, share in _shares(grid, variant, workload, test):
            axes.barh(row, share, left=end, height=0.7, color=ROLE_COLOURS[role])
            end += share
            drawn.add(role)
        overhead = grid.against_baseline(variant, workload, [test], server_cpu)
        noise = "" if overhead.excludes(0) else " (noise)" if overhead.bounded else " (1 run)"
        note = phrases.change(overhead.value) + noise if overhead.known else "" if end else "no result"
        axes.annotate(note, (end, row), xytext=(4, 0), textcoords="offset points", va="center", color=canvas.INK)
        longest = max(longest, end)
    axes.set(xlim=(0, 1.25 * longest or 1), ylim=(len(grid.variants) - 0.5, -0.5), xlabel="CPU per operation (µs)")
    axes.set_title(canvas.label(test), loc="left")
    axes.grid(axis="y", visible=False)
    return drawn


def cpu_by_process(grid: Grid, workload: str) -> Figure:
    tests: Sequence[str] = grid.tests[workload]
    columns = min(len(tests), 2)
    rows = math.ceil(len(tests) / columns)
    figure = canvas.new_figure((0.27 * len(grid.variants) + 0.9) * rows + 0.4)
    drawn: set[str] = set()
    for index, test in enumerate(tests):
        axes = figure.add_subplot(rows, columns, index + 1)
        drawn |= _draw_cpu(axes, grid, workload, test)
        names = [canvas.label(variant.label) if index % columns == 0 else "" for variant in grid.variants]
        axes.set_yticks(range(len(names)), names)
    canvas.legend(
        figure, [(Patch(color=ROLE_COLOURS[role]), role.replace("_", " ")) for role in ROLES if role in drawn]
    )
    return figure
