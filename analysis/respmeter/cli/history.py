"""`respmeter history`."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from respmeter.cli.study import new_folder
from respmeter.errors import UsageError
from respmeter.report.history import page
from respmeter.report.history.entries import Entry, read_entry
from respmeter.report.history.series import follow
from respmeter.report.render import html, terminal
from respmeter.results.writer import MANIFEST, write_whole

RESULTS_PER_WORKER = 50  # fewer are read before another process has started


def _end_with_parent() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()


def _read(folders: Sequence[Path]) -> list[Entry]:
    if (workers := min(len(folders) // RESULTS_PER_WORKER, len(os.sched_getaffinity(0)))) < 2:
        return list(map(read_entry, folders))
    with ProcessPoolExecutor(workers, initializer=_end_with_parent) as pool:
        return list(pool.map(read_entry, folders, chunksize=4))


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
    entries = _read(_distinct(folders, out))
    if all(entry.gap for entry in entries):
        cause = f" ({entries[0].folder}: {entries[0].gap})" if entries else ""
        raise UsageError(f"none of these is a result with figures{cause}; name each result's folder, as in nightly/*")
    history = follow(entries)
    write_whole(out / "history.json", page.as_json(history))
    write_whole(out / "report.html", html.render(page.report(history)))
    terminal.show(page.summary(history))
    print(f"\nReport: {out / 'report.html'}")
