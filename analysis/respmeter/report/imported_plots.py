"""The plots of imported results. Each takes labelled cases, and must be called within canvas.styled()."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from respmeter.report import canvas, palette, phrases
from respmeter.report.cases import Case
from respmeter.report.plots import MOST_COLUMNS, MOST_MARKERS
from respmeter.results.imported import Figures, ImportedMeasurement

Labelled = Sequence[tuple[str, Case]]

COLOUR = "#33506b"
MOST_BARS = 100
MOST_PANELS = 24
_PRINTED = (50, 90, 95, 99, 99.9, 99.99)
_TICKS = ("p50", "p90", "p99", "p99.9", "p99.99")


def figures_of(case: Case) -> list[Figures]:
    return [run.run.figures for run in case.runs if isinstance(run, ImportedMeasurement)]


def throughput(labelled: Labelled) -> Figure:
    figure = canvas.new_figure(0.3 * len(labelled) + 0.8)
    axes = figure.add_subplot()
    for row, (_, case) in enumerate(labelled):
        rates, mean = case.values("ops_per_sec"), case.mean("ops_per_sec")
        axes.barh(row, mean.value, height=0.7, color="#6fa3cf")
        axes.plot([mean.low, mean.high], [row, row], color=canvas.INK, linewidth=1)
        axes.plot(rates, [row] * len(rates), "o", color=canvas.INK, markersize=3)
        place = float(np.nanmax([*rates, mean.high])), row
        axes.annotate(phrases.number(mean.value), place, xytext=(6, 0), textcoords="offset points", va="center")
    axes.set_yticks(range(len(labelled)), [canvas.label(label, 44) for label, _ in labelled])
    axes.set(xlim=(0, 1.08 * axes.get_xlim()[1]), ylim=(len(labelled) - 0.5, -0.5), xlabel="operations per second")
    axes.xaxis.set_major_formatter(canvas.short_numbers())
    axes.grid(axis="y", visible=False)
    return figure


def _panels(labelled: Labelled, x_label: str, y_label: str, draw: Callable[[Axes, Case], None]) -> Figure:
    columns = min(len(labelled), MOST_COLUMNS)
    rows = math.ceil(len(labelled) / columns)
    figure = canvas.new_figure(2.1 * rows + 0.7)
    for index, (label, case) in enumerate(labelled):
        axes = figure.add_subplot(rows, columns, index + 1)
        draw(axes, case)
        axes.set_title(canvas.label(label, 40), loc="left")
        axes.set_ylabel("" if index % columns else y_label)
        axes.set_xlabel(x_label if index >= len(labelled) - columns else "")
    return figure


def latency_by_percentile(labelled: Labelled) -> Figure:
    def draw(axes: Axes, case: Case) -> None:
        if case.histogram.count:
            nines = np.linspace(math.log10(2), min(4, math.log10(max(case.histogram.count, 2))), 75)
            axes.plot(nines, case.histogram.percentiles_ms(100 * (1 - 10**-nines)), color=COLOUR, linewidth=1.5)
        else:
            nines = -np.log10(1 - np.array(_PRINTED) / 100)
            axes.plot(nines, [case.percentile(percent).value for percent in _PRINTED], "o", color=COLOUR)
        end = axes.get_xlim()[1]
        ticks = {at: name for at, name in zip((math.log10(2), 1, 2, 3, 4), _TICKS, strict=True) if at <= end}
        axes.set_xticks(list(ticks), list(ticks.values()))
        axes.set_ylim(0, 1.08 * axes.get_ylim()[1])

    return _panels(labelled, "percentile", "latency (ms)", draw)


def throughput_over_time(labelled: Labelled) -> Figure:
    def draw(axes: Axes, case: Case) -> None:
        runs = figures_of(case)
        for run, colour in zip(runs, palette.colours([""] * len(runs)), strict=True):
            whole = [second for second in run.series if second.seconds == 1]
            marker = "o" if len(whole) <= MOST_MARKERS else None
            axes.plot(
                [each.t for each in whole], [each.ops for each in whole], color=colour, marker=marker, markersize=3
            )
        axes.set(xlim=(0, None), ylim=(0, 1.12 * axes.get_ylim()[1]))
        axes.yaxis.set_major_formatter(canvas.short_numbers())

    return _panels(labelled, "seconds since the start", "operations in the last second", draw)


def _has_rate(case: Case) -> bool:
    return case.mean("ops_per_sec").known


def _has_percentiles(case: Case) -> bool:
    return any(case.percentile(percent).known for percent in _PRINTED)


def _has_series(case: Case) -> bool:
    return any(second.seconds == 1 for run in figures_of(case) for second in run.series)


PLOTS = (
    ("Throughput", "throughput", _has_rate, throughput, MOST_BARS,
     "Bars are means, lines their 95% intervals, and dots the runs."),
    ("Latency by percentile", "latency-percentiles", _has_percentiles, latency_by_percentile, MOST_PANELS,
     "A line comes from merged histograms. Without them, dots are the percentiles that the files printed."),
    ("Throughput over time", "throughput-time", _has_series, throughput_over_time, MOST_PANELS,
     "A line for each run, through its whole seconds."),
)  # fmt: skip
