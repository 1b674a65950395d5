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
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from PIL import Image

from respmeter.report.render.document import Plot

WIDTH = 10.5
INK = "#222222"
LEGEND_KEY_POINTS = 45  # a swatch, and the gaps around it

_STYLE = {
    "axes.edgecolor": "#888888",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "svg.hashsalt": "respmeter",
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "xtick.minor.size": 0,
    "ytick.minor.size": 0,
}


def _short_number(value: float, _position: object) -> str:
    for suffix, scale in (("M", 1e6), ("k", 1e3)):
        if abs(value) >= scale:
            return f"{value / scale:g}{suffix}"
    return f"{value:g}"


def short_numbers() -> FuncFormatter:
    return FuncFormatter(_short_number)


def use_log_scale(panels: Sequence[Axes]) -> None:
    for axes in panels:
        if any(np.any(np.asarray(line.get_ydata(), dtype=float) > 0) for line in axes.lines):
            axes.set_yscale("log")
    for axes in (axes for axes in panels if axes.get_yscale() == "log"):
        low, high = axes.get_ylim()
        steps = (1,) if high > 100 * low else (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 4, 5, 7)
        axes.yaxis.set_major_locator(LogLocator(subs=steps))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(short_numbers())


def label(text: str, longest: int = 32) -> str:
    """One printable line that fits beside a plot."""
    line = "".join(character if character.isprintable() else " " for character in text)
    return line if len(line) <= longest else line[: longest - 1] + "…"


def legend(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """Below the panels, in as few even rows as fit the width."""
    # The blank keeps matplotlib from hiding a name that starts with an underscore.
    names = [f" {label(name)}" for _, name in entries]
    widths = [text_to_path.get_text_width_height_descent(name, FontProperties(), False)[0] for name in names]
    if widths:
        rows = math.ceil(len(names) / (72 * WIDTH // (max(widths) + LEGEND_KEY_POINTS)))
        handles = [handle for handle, _ in entries]
        figure.legend(handles, names, loc="outside lower center", ncols=math.ceil(len(names) / rows))


@contextmanager
def styled() -> Iterator[None]:
    """Ignores the user's matplotlibrc. A character that the font lacks is drawn as a box, without complaint."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        yield


def _png(figure: Figure) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110, metadata={"Software": None})
    return png.getvalue()


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain Figure only once pyplot has been used."""
        with styled():
            return _png(self)


def new_figure(height: float) -> Figure:
    return _Figure(figsize=(WIDTH, height), layout="constrained")


def _shrunk(png: bytes) -> bytes:
    """A plot has few colours, and with a palette takes about a third of the space. This method keeps white white."""
    small = io.BytesIO()
    with Image.open(io.BytesIO(png)) as image:
        image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(small, "png")
    return small.getvalue()


def _images(make: Callable[[], Figure]) -> tuple[bytes, bytes]:
    with styled():
        figure, svg = make(), io.BytesIO()
        png = _png(figure)
        figure.set_layout_engine("none")  # the first layout serves both
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return svg.getvalue(), _shrunk(png)


def _figure(make: Callable[[], Figure]) -> Figure:
    with styled():
        figure = make()
        figure.draw_without_rendering()  # ticks are made at the first drawing, and take their style then
    return figure


def draw(make: Callable[[], Figure], name: str, caption: str) -> Plot:
    return Plot(name, caption, partial(_figure, make), cache(partial(_images, make)))
