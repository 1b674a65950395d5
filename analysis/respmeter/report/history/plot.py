"""A case over time, with a panel for each metric."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from respmeter.report import phrases
from respmeter.report.history.series import History, TrackSeries
from respmeter.report.render import canvas

POINTS, WORSE, BETTER, GREY = "#1f77b4", "#cf222e", "#1a7f37", "#777777"
MOST_BARS = 200  # more would hide the points
MOST_NAMED = 6  # changes or marks in a panel


def _scaled(series: TrackSeries, values: Sequence[float | None]) -> np.typing.NDArray[np.float64]:
    array = np.array(values, dtype=float)
    return 100 * (array - 1) if series.track.is_gate else array


def _draw_points(axes: Axes, series: TrackSeries) -> None:
    places, points = np.array(list(series.points)), series.points.values()
    values = _scaled(series, [point.value for point in points])
    doubted = np.array([bool(point.caveats) or at in series.outliers for at, point in series.points.items()])
    size = 4 if len(places) <= MOST_BARS else 1.5
    axes.plot(places[~doubted], values[~doubted], "o", color=POINTS, markersize=size)
    axes.plot(places[doubted], values[doubted], "o", color=POINTS, mfc="none", markersize=size + 1)
    for its, value in series.levels:
        axes.plot([its[0] - 0.4, its[-1] + 0.4], _scaled(series, [value] * 2), color=canvas.INK, linewidth=1.2)
    # The points set the scale, so that one wide interval does not flatten them, and a trifle does not look large.
    low, high = float(values.min()), float(values.max())
    margin = max(0.3 * (high - low), 1 if series.track.is_gate else 0.01 * high)
    axes.set_ylim(low - margin, high + margin)
    if len(places) <= MOST_BARS:
        lows, highs = (_scaled(series, [getattr(point, end) for point in points]) for end in ("low", "high"))
        axes.vlines(places, lows, highs, color=POINTS, alpha=0.3, linewidth=1)


def _note(axes: Axes, text: str, at: float, height: float, colour: str, count: int) -> None:
    left = at > 0.8 * count
    axes.annotate(
        text,
        (at, height),
        (-3 if left else 3, 0),
        xycoords=("data", "axes fraction"),
        textcoords="offset points",
        ha="right" if left else "left",
        color=colour,
    )


def _draw_events(axes: Axes, history: History, series: TrackSeries) -> None:
    count = len(history.entries)
    changes = [found for found in history.changes if found.series is series]
    for found in changes:
        colour = WORSE if found.is_worse else BETTER
        axes.axvline(found.at - 0.5, color=colour, linewidth=1.2)
        if len(changes) <= MOST_NAMED:
            _note(axes, phrases.change(found.change.value), found.at - 0.5, 0.9, colour, count)
    marks: dict[int, list[str]] = {}
    for mark in (mark for mark in history.marks if series.track in mark.tracks):
        marks.setdefault(mark.at, []).append(mark.kind)
    across = axes.get_xaxis_transform()
    height = 1 if len(marks) <= MOST_NAMED else 0.06
    axes.vlines([at - 0.5 for at in marks], 0, height, transform=across, color=GREY, linestyles="dashed", linewidth=1)
    for at, kinds in marks.items() if len(marks) <= MOST_NAMED else ():
        _note(axes, ", ".join(dict.fromkeys(kinds)), at - 0.5, 0.11, GREY, count)
    gaps = [at for at, entry in enumerate(history.entries) if entry.gap]
    axes.plot(gaps, [0.04] * len(gaps), "x", transform=across, color=GREY, markersize=5)


def case_plot(history: History, metrics: Sequence[TrackSeries], names: Sequence[str]) -> Figure:
    """`names` are those of the results."""
    figure = canvas.new_figure(1.55 * len(metrics) + 0.5, compact=True)
    panels = figure.subplots(len(metrics), squeeze=False)[:, 0]
    labels = [name if len(name) <= 16 else f"…{name[-15:]}" for name in (canvas.label(name, 999) for name in names)]
    ticks = min(math.floor(4.6 / (0.075 * max(map(len, labels)) + 0.15)), 8)
    for axes, series in zip(panels, metrics, strict=True):
        _draw_points(axes, series)
        _draw_events(axes, history, series)
        metric = series.metric
        unit = "candidate against baseline, %" if series.track.is_gate else phrases.unit(metric)
        axes.set_title(f"{metric.label} ({unit})", loc="left")
        axes.set_xlim(-0.7, len(labels) - 0.3)
        axes.xaxis.set_major_locator(MaxNLocator(ticks, integer=True, min_n_ticks=1))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda at, _: labels[int(at)] if 0 <= at < len(labels) else ""))
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.yaxis.set_major_formatter(canvas.short_numbers())
        axes.grid(axis="x", visible=False)
    canvas.fix_layout(figure, left=0.6, right=0.45)
    return figure
