"""`respmeter history`."""

import os
from collections.abc import Sequence
from pathlib import Path

from respmeter.cli.study import new_folder
from respmeter.errors import UsageError
from respmeter.report.history import page
from respmeter.report.history.entries import read_entry
from respmeter.report.history.series import follow
from respmeter.report.render import html, terminal
from respmeter.results.writer import MANIFEST, write_whole


def _distinct(folders: Sequence[Path], out: Path) -> list[Path]:
    """A result that is named twice must not count twice. A pattern such as nightly/* may also match the page."""
    places: dict[str, Path] = {}
    for folder in folders:
        places.setdefault(os.path.realpath(folder), folder)
    places.pop(os.path.realpath(out), None)
    return list(places.values())


def run(folders: Sequence[Path], out: Path | None) -> None:
    out = out or new_folder("history")
    if (out / MANIFEST).exists():
        raise UsageError(f"--out: {out} holds a result, whose report would be lost; choose another folder")
    entries = [read_entry(folder) for folder in _distinct(folders, out)]
    if all(entry.gap for entry in entries):
        cause = f" ({entries[0].folder}: {entries[0].gap})" if entries else ""
        raise UsageError(f"none of these is a result with figures{cause}; name each result's folder, as in nightly/*")
    history = follow(entries)
    write_whole(out / "history.json", page.as_json(history))
    write_whole(out / "report.html", html.render(page.report(history)))
    terminal.show(page.summary(history))
    print(f"\nReport: {out / 'report.html'}")
