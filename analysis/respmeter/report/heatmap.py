"""Latency over time as a heatmap, which shows what a percentile hides: two modes, or a stall."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from respmeter.report.plots import Series
from respmeter.report.render import canvas
from respmeter.stats.sample import BAND_EDGES_MS, LatencyOverTime

EXPLANATION = (
    "Each column is one step of time, from the merged histograms of all repeats. A cell's colour is the share of that "
    "step's requests that had its latency."
)
# By the share that a cell must exceed.
_SHADES = {0: "#dbe9f6", 0.001: "#a6cbe6", 0.01: "#5ba3d0", 0.05: "#2470b3", 0.2: "#08306b"}
_STRIP_COLUMNS = 100
_GAP_COLUMNS = 6
_MOST_WITH_TICKS = 4


def _strip(found: LatencyOverTime) -> NDArray[np.float64]:
    """Shares, stretched to one width, with a gap after them."""
    shares = np.zeros((_STRIP_COLUMNS + _GAP_COLUMNS, len(BAND_EDGES_MS) - 1))
    if len(found.ends):
        times = (np.arange(_STRIP_COLUMNS) + 0.5) / _STRIP_COLUMNS * found.ends[-1]
        counts = found.counts[np.searchsorted(found.ends, times)]
        shares[:_STRIP_COLUMNS] = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return shares


def _time_ticks(lines: Sequence[Series], width: float) -> dict[float, str]:
    ticks: dict[float, str] = {}
    for place, series in enumerate(lines):
        if len(ends := series.sample.latency_over_time.ends) and len(lines) <= _MOST_WITH_TICKS:
            times = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, ends[-1])
            ticks |= {place + width * time / ends[-1]: f"{time:g}" for time in times if time < 0.95 * ends[-1]}
        elif len(ends):
            ticks[place + width / 2] = f"0 to {ends[-1]:.3g}"
    return ticks


def _draw(axes: Axes, lines: Sequence[Series]) -> None:
    """The series stand side by side in one image, on one scale."""
    shares = np.concatenate([_strip(series.sample.latency_over_time) for series in lines]).T
    used = np.flatnonzero(shares.any(axis=1))
    first, end = (max(used[0] - 1, 0), min(used[-1] + 2, len(shares))) if len(used) else (0, len(shares))
    colours = np.array([to_rgb(colour) for colour in ("white", *_SHADES.values())])
    low, high = np.log10(BAND_EDGES_MS[[first, end]])
    pixels = (255 * colours).astype(np.uint8)[np.searchsorted(list(_SHADES), shares[first:end])]
    axes.imshow(pixels, origin="lower", aspect="auto", interpolation="none", extent=(0, len(lines), low, high))
    steps = (1,) if high - low > 2.5 else (1, 2, 5)
    marks = [ms for power in range(-3, 6) for step in steps if low <= np.log10(ms := step * 10.0**power) <= high]
    axes.set_yticks(np.log10(marks), [f"{ms:,g}" for ms in marks])
    width = _STRIP_COLUMNS / (_STRIP_COLUMNS + _GAP_COLUMNS)
    ticks = _time_ticks(lines, width)
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.grid(visible=False)
    axes.tick_params(left=True, bottom=len(lines) <= _MOST_WITH_TICKS)
    for place, series in enumerate(lines):
        name = canvas.label(series.label, 160 // len(lines))
        axes.text(place + width / 2, high, name, ha="center", va="bottom", fontsize=9 if len(lines) < 8 else 8)


def _rows(lines: Sequence[Series]) -> list[Sequence[Series]]:
    """Even ones, with room for each name."""
    most = 10 if max(len(series.label) for series in lines) < 16 else 5
    size = math.ceil(len(lines) / math.ceil(len(lines) / most))
    return [lines[at : at + size] for at in range(0, len(lines), size)]


def latency_heatmap(tests: Sequence[tuple[str, Sequence[Series]]]) -> Figure:
    rows = [(test, row) for test, lines in tests for row in _rows(lines)]
    figure = canvas.new_figure(2.3 * len(rows) + 0.3)
    for index, (test, lines) in enumerate(rows, 1):
        axes = figure.add_subplot(len(rows), 1, index)
        _draw(axes, lines)
        axes.set_title(canvas.label(test, 60), loc="left", pad=16)
        axes.set(ylabel="latency (ms)", xlabel="seconds since the start" * (index == len(rows)))
    names = [f"over {100 * share:g}%" if share else "any" for share in _SHADES]
    keys = [(Patch(color=colour), name) for colour, name in zip(_SHADES.values(), names, strict=True)]
    canvas.fix_layout(figure, canvas.legend(figure, keys), above=0.45)
    return figure
