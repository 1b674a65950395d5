"""The look of every plot, and its rendering to the same bytes each time."""

import io
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.offsetbox import OffsetBox
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from PIL import Image

from respmeter.report.render.document import Plot

WIDTH = 10.5
COMPACT_WIDTH = 6.2
DPI = 110
INK = "#222222"
LEGEND_KEY_POINTS = 45  # a swatch, and the gaps around it

_STYLE = {
    "axes.edgecolor": "#888888",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # else each drawing measures every tick to place the title
    "font.size": 9,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, which is smaller and quicker than outlines
    "svg.hashsalt": "respmeter",
    "text.hinting": "no_hinting",
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "xtick.bottom": False,  # the grid shows the same, and marks are dear to draw
    "ytick.left": False,
}


def _short_number(value: float, _position: object) -> str:
    for suffix, scale in (("M", 1e6), ("k", 1e3)):
        if abs(value) >= scale:
            return f"{value / scale:g}{suffix}"
    return f"{value:g}"


def short_numbers() -> FuncFormatter:
    return FuncFormatter(_short_number)


class _VisibleLogLocator(LogLocator):
    """LogLocator goes a decade beyond each end, and every tick is built whether it shows or not."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        return [tick for tick in super().tick_values(vmin, vmax) if vmin <= tick <= vmax]


def use_log_scale(panels: Sequence[Axes]) -> None:
    for axes in panels:
        positive = any(np.any(np.asarray(line.get_ydata(), dtype=float) > 0) for line in axes.lines)
        if positive and axes.get_yscale() != "log":
            axes.set_yscale("log")
    for axes in (axes for axes in panels if axes.get_yscale() == "log"):
        low, high = axes.get_ylim()
        steps = (1,) if high > 100 * low else (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 4, 5, 7)
        axes.yaxis.set_major_locator(_VisibleLogLocator(subs=steps))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(short_numbers())


def label(text: str, longest: int = 32) -> str:
    """One printable line that fits beside a plot."""
    line = "".join(character if character.isprintable() else " " for character in text)
    return line if len(line) <= longest else line[: longest - 1] + "…"


def inches(text: str) -> float:
    """Its width."""
    return float(text_to_path.get_text_width_height_descent(text, FontProperties(), False)[0]) / 72


def legend(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> int:
    """Below the panels, in as few even rows as fit the width. Returns the number of rows."""
    # The blank keeps matplotlib from hiding a name that starts with an underscore.
    names = [f" {label(name)}" for _, name in entries]
    if not names:
        return 0
    rows = math.ceil(len(names) / (WIDTH // (max(map(inches, names)) + LEGEND_KEY_POINTS / 72)))
    handles = [handle for handle, _ in entries]
    figure.legend(handles, names, loc="outside lower center", ncols=math.ceil(len(names) / rows))
    return rows


def fix_layout(
    figure: Figure, legend_rows: int = 0, left: float = 0.75, gap: float = 0.5, above: float = 0.3, right: float = 0.15
) -> None:
    """Sets the margins of a grid of panels, in inches, and adds room for the legend.

    The layout that a figure otherwise gets measures all its text twice, which costs more than drawing it.
    """
    figure.set_layout_engine(None)
    below = 0.5 + 0.21 * legend_rows + 0.1 * bool(legend_rows)
    figure.set_figheight(height := figure.get_figheight() + below - 0.5)
    width, grid = figure.get_figwidth(), figure.axes[0].get_gridspec()
    assert grid
    between_rows = above + 0.3
    across = (width - left - right - gap * (grid.ncols - 1)) / grid.ncols
    down = (height - above - below - between_rows * (grid.nrows - 1)) / grid.nrows
    figure.subplots_adjust(
        left / width, below / height, 1 - right / width, 1 - above / height, gap / across, between_rows / down
    )
    for axes in figure.axes:
        axes.xaxis.set_label_coords(0.5, -0.28 / down)
        axes.yaxis.set_label_coords(-0.52 / across, 0.5)


@contextmanager
def styled() -> Iterator[None]:
    """Ignores the user's matplotlibrc. A character that the font lacks is drawn as a box, without complaint."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        yield


def _png(figure: Figure) -> bytes:
    """A plot has few colours, and with a palette takes about a third of the space."""
    pixels, png = FigureCanvasAgg(figure), io.BytesIO()
    pixels.draw()  # type: ignore[no-untyped-call]
    image = Image.fromarray(np.asarray(pixels.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]
    small = image.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    # This fast method averages the paper with the palest ink.
    palette = np.array(small.getpalette()).reshape(-1, 3)
    palette[np.asarray(small)[0, 0]] = 255
    small.putpalette(palette.ravel().tolist())
    small.save(png, "png", compress_level=4)
    return png.getvalue()


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain Figure only once pyplot has been used."""
        with styled():
            return _png(self)


def new_figure(height: float, compact: bool = False) -> Figure:
    width, dpi = (COMPACT_WIDTH, 1.25 * DPI) if compact else (WIDTH, DPI)
    return _Figure(figsize=(width, height), dpi=dpi, layout="constrained")


def _measure_legends_once(figure: Figure) -> None:
    """A legend is boxes within boxes, and each level measures all that it holds again."""
    for box in (box for legend in figure.legends for box in legend.findobj(OffsetBox)):
        box.get_bbox = cache(box.get_bbox)  # type: ignore[method-assign]


def _images(make: Callable[[], Figure]) -> tuple[bytes, bytes]:
    with styled():
        figure, svg = make(), io.BytesIO()
        _measure_legends_once(figure)
        png = _png(figure)
        figure.set_layout_engine(None)  # the first layout serves both
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return svg.getvalue(), png


def _figure(make: Callable[[], Figure]) -> Figure:
    with styled():
        figure = make()
        figure.draw_without_rendering()  # ticks are made at the first drawing, and take their style then
    return figure


def draw(make: Callable[[], Figure], name: str, caption: str, compact: bool = False) -> Plot:
    return Plot(name, caption, partial(_figure, make), cache(partial(_images, make)), compact)
