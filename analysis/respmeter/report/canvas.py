"""The look of every plot, and its rendering to the same bytes each time."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from respmeter.report.document import Plot

WIDTH = 10.5
INK = "#222222"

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


def label(text: str, longest: int = 32) -> str:
    """One printable line that fits beside a plot."""
    line = "".join(character if character.isprintable() else " " for character in text)
    return line if len(line) <= longest else line[: longest - 1] + "…"


@contextmanager
def styled() -> Iterator[None]:
    """Ignores the user's matplotlibrc. A character that the font lacks is drawn as a box, without complaint."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        yield


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def render(figure: Figure, name: str, caption: str) -> Plot:
    png, svg = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=110, metadata={"Software": None})
    figure.set_layout_engine("none")  # the first layout serves both
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return Plot(name, caption, svg.getvalue(), png.getvalue())
