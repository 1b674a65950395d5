"""From result folders to their history, and from that to its files."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.report.history import page
from respmeter.report.history.entries import Entry, read_entry
from respmeter.report.history.series import History, follow
from respmeter.report.render import html
from respmeter.results.writer import MANIFEST, write_whole


def read_entries(folders: Sequence[Path]) -> list[Entry]:
    return list(map(read_entry, folders))


def history_of(folders: Sequence[Path], read: Callable[[Sequence[Path]], list[Entry]] = read_entries) -> History:
    """A result that is named twice counts once."""
    places: dict[str, Path] = {}
    for folder in folders:
        places.setdefault(os.path.realpath(folder), folder)
    entries = read(list(places.values()))
    if all(entry.gap for entry in entries):
        cause = f" ({entries[0].folder}: {entries[0].gap})" if entries else ""
        raise UsageError(f"none of these is a result with figures{cause}; name each result's folder, as in nightly/*")
    return follow(entries)


def refuse_result(out: Path) -> None:
    if (out / MANIFEST).exists():
        raise UsageError(f"--out: {out} holds a result, whose report would be lost; choose another folder")


def publish(history: History, out: Path) -> Path:
    """Returns the path of the HTML page."""
    refuse_result(out)
    write_whole(out / "history.json", page.as_json(history))
    write_whole(out / "report.html", html.render(page.report(history)))
    return out / "report.html"
