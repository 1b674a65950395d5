"""Writes a document's files into its result folder."""

from pathlib import Path

from respmeter.report import html, markdown
from respmeter.report.document import Document, Plot
from respmeter.results.writer import write_whole


def publish(document: Document, folder: Path) -> Path:
    """Returns the path of the HTML page."""
    for block in document.blocks:
        if isinstance(block, Plot):
            write_whole(folder / markdown.PLOT_FOLDER / f"{block.name}.svg", block.svg)
            write_whole(folder / markdown.PLOT_FOLDER / f"{block.name}.png", block.png)
    write_whole(folder / "report.md", markdown.render(document))
    write_whole(folder / "report.html", html.render(document))
    return folder / "report.html"
