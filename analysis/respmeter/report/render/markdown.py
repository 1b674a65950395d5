"""Renders a document as GitHub-flavoured Markdown."""

import html
import re

from respmeter.report.render.document import (
    Block,
    Bullets,
    Cell,
    Code,
    Contents,
    Document,
    Heading,
    Paragraph,
    Table,
    Tone,
)

PLOT_FOLDER = "plots"
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def _escape(text: str) -> str:
    line = re.sub(r"[&<>]", lambda match: _ENTITIES[match[0]], " ".join(text.split()))
    line = re.sub(r"[\\`*\[\]|$~#]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])", r"\\\g<0>", line)
    return re.sub(r"^(\d*)([-+=.)])(?=\s|$|[-=])", r"\1\\\2", line)


def _cell(cell: Cell) -> str:
    text = _escape(cell.text + cell.mark + (f" ({cell.detail})" if cell.detail else ""))
    return f"**{text}**" if cell.tone == Tone.BAD else text


def _table(table: Table) -> str:
    rule = ["---" if index < table.text_columns else "--:" for index in range(len(table.headers))]
    rows = [list(map(_escape, table.headers)), rule, *(list(map(_cell, row)) for row in table.rows)]
    text = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    summary = html.escape(" ".join(table.title.split()))
    return f"<details><summary>{summary}</summary>\n\n{text}\n\n</details>" if table.folded else text


def _block(block: Block, document: Document) -> str:
    match block:
        case Heading():
            return f"{'#' * block.level} {_escape(block.text)}"
        case Paragraph():
            return _escape(block.text)
        case Bullets():
            return "\n".join(f"{'> ' if block.alarming else ''}- {_escape(item)}" for item in block.items)
        case Table():
            return _table(block)
        case Contents():
            return " · ".join(f"[{_escape(section.text)}](#{section.anchor})" for section in document.contents)
        case Code():
            fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall(r"`+", block.text))])
            return f"{fence}\n{block.text}\n{fence}"
        case _:
            return f"![{_escape(block.caption)}]({PLOT_FOLDER}/{block.name}.png)"


def render(document: Document) -> str:
    parts = [_block(block, document) for block in (Heading(document.title, 1), *document.blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"
