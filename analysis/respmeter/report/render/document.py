"""A report as plain blocks, which HTML, Markdown and the terminal each render. All text is literal."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LONG_TABLE = 8  # rows
FEWEST_CONTENTS = 4


class Tone(StrEnum):
    """What a verdict looks like."""

    NONE = ""
    GOOD = "good"
    BAD = "bad"
    UNSURE = "unsure"


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2

    @property
    def anchor(self) -> str:
        """As GitHub makes it."""
        return re.sub(r"[^\w -]", "", self.text.lower()).replace(" ", "-")


@dataclass(frozen=True)
class Paragraph:
    text: str
    minor: bool = False
    leading: bool = False  # the answer that a page opens with
    tone: Tone = Tone.NONE


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    alarming: bool = False
    tone: Tone = Tone.NONE


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # such as an interval
    faint: bool = False  # within the noise
    tone: Tone = Tone.NONE

    @property
    def mark(self) -> str:
        return " ~" if self.faint else ""


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    text_columns: int = 1  # the others hold numbers
    title: str = ""  # a long table that has one is folded away under it

    @property
    def folded(self) -> bool:
        return bool(self.title) and len(self.rows) > LONG_TABLE


@dataclass(frozen=True)
class Contents:
    """Links to the page's sections, if it has enough of them."""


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
    compact: bool = False  # it can be read on a phone without scrolling

    @property
    def svg(self) -> bytes:
        return self.images()[0]

    @property
    def png(self) -> bytes:
        return self.images()[1]


Block = Heading | Paragraph | Bullets | Table | Contents | Code | Plot


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]

    @property
    def contents(self) -> list[Heading]:
        sections = [block for block in self.blocks if isinstance(block, Heading) and block.level == 2]
        return sections if len(sections) >= FEWEST_CONTENTS else []


def text_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    return Table(headers, [[Cell(text) for text in row] for row in rows], len(headers))
