"""Renders a document as GitHub-flavoured Markdown."""

import re

from respmeter.report.render.document import Block, Bullets, Cell, Code, Document, Heading, Paragraph, Table

PLOT_FOLDER = "plots"
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def _escape(text: str) -> str:
    line = re.sub(r"[&<>]", lambda match: _ENTITIES[match[0]], " ".join(text.split()))
    line = re.sub(r"[\\`*\[\]|$~#]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])", r"\\\g<0>", line)
    return re.sub(r"^(\d*)([-+=.)])(?=\s|$|[-=])", r"\1\\\2", line)


def _cell(cell: Cell) -> str:
    return _escape(cell.text + cell.mark + (f" ({cell.detail})" if cell.detail else ""))


def _table(table: Table) -> str:
    rule = ["---" if index < table.text_columns else "--:" for index in range(len(table.headers))]
    rows = [list(map(_escape, table.headers)), rule, *(list(map(_cell, row)) for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"{'#' * block.level} {_escape(block.text)}"
        case Paragraph():
            return _escape(block.text)
        case Bullets():
            return "\n".join(f"{'> ' if block.alarming else ''}- {_escape(item)}" for item in block.items)
        case Table():
            return _table(block)
        case Code():
            fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall(r"`+", block.text))])
            return f"{fence}\n{block.text}\n{fence}"
        case _:
            return f"![{_escape(block.caption)}]({PLOT_FOLDER}/{block.name}.png)"


def render(document: Document) -> str:
    return "\n\n".join(map(_block, [Heading(document.title, 1), *document.blocks])) + "\n"
