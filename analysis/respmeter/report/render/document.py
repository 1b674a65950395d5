"""A report as plain blocks, which HTML, Markdown and the terminal each render. All text is literal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    minor: bool = False


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    alarming: bool = False


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # such as an interval
    faint: bool = False  # within the noise

    @property
    def mark(self) -> str:
        return " ~" if self.faint else ""


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    text_columns: int = 1  # the others hold numbers


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Plot:
    """Nothing is drawn until it is asked for."""

    name: str  # of its files
    caption: str
    figure: Callable[[], "Figure"]  # a new one each time
    images: Callable[[], tuple[bytes, bytes]]

    @property
    def svg(self) -> bytes:
        return self.images()[0]

    @property
    def png(self) -> bytes:
        return self.images()[1]


Block = Heading | Paragraph | Bullets | Table | Code | Plot


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]


def text_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    return Table(headers, [[Cell(text) for text in row] for row in rows], len(headers))
