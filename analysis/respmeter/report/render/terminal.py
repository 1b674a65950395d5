"""Renders a document on a terminal."""

import os
import textwrap
from itertools import pairwise

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from respmeter.report.render.document import Bullets, Cell, Code, Document, Heading, Paragraph, Table, Tone

TEXT_WIDTH = 120  # a table may fill a wider terminal
_STYLES = {Tone.NONE: "", Tone.GOOD: "green", Tone.BAD: "bold red", Tone.UNSURE: "yellow"}


def _text(text: str, style: str = "") -> Text:
    """Users' names are neither markup nor escape codes."""
    return Text("".join(c if c.isprintable() or c == "\n" else " " for c in text), style=style)


def _cell(cell: Cell) -> Text:
    text = _text(cell.text + cell.mark, "dim" if cell.faint else _STYLES[cell.tone])
    return text + _text(f" ({cell.detail})", "dim") if cell.detail else text


def _table(table: Table) -> RichTable:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(table.headers):
        shown.add_column(_text(header), justify="left" if index < table.text_columns else "right", overflow="fold")
    for row in table.rows:
        shown.add_row(*map(_cell, row))
    return shown


def show(document: Document) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, TEXT_WIDTH) if "COLUMNS" in os.environ else TEXT_WIDTH
    width = min(console.width, TEXT_WIDTH)

    def wrapped(text: str, style: str = "", bullet: str = "") -> None:
        lines = textwrap.fill(
            text, width, initial_indent=bullet, subsequent_indent=" " * len(bullet), break_on_hyphens=False
        )
        console.print(_text(lines, style), soft_wrap=True)

    wrapped(document.title, "bold underline")
    for previous, block in pairwise([None, *document.blocks]):
        match block:
            case Heading():
                console.print()
                wrapped(block.text, "bold underline" if block.level < 3 else "bold")
            case Paragraph():
                console.print(end="" if isinstance(previous, Paragraph) and previous.minor else "\n")
                wrapped(block.text, "dim" if block.minor else _STYLES[block.tone])
            case Bullets():
                console.print(end="\n" if block.alarming else "")
                for item in block.items:
                    wrapped(item, _STYLES[block.tone] or "yellow" * block.alarming, "! " if block.alarming else "- ")
            case Table():
                console.print(end="" if isinstance(previous, Heading) else "\n")
                console.print(_table(block))
            case Code():
                console.print(_text(block.text), soft_wrap=True)
