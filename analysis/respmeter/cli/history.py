"""`respmeter history`."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from respmeter.report.history import page
from respmeter.report.history.entries import Entry, read_entry
from respmeter.report.history.folders import history_of, publish, read_entries, refuse_result
from respmeter.report.render import terminal
from respmeter.results.writer import new_folder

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
        return read_entries(folders)
    with ProcessPoolExecutor(workers, initializer=_end_with_parent) as pool:
        return list(pool.map(read_entry, folders, chunksize=4))


def run(folders: Sequence[Path], out: Path | None) -> None:
    refuse_result(out := out or new_folder("history"))
    # A pattern such as nightly/* may also match the page.
    history = history_of([folder for folder in folders if os.path.realpath(folder) != os.path.realpath(out)], _read)
    report = publish(history, out)
    terminal.show(page.summary(history))
    print(f"\nReport: {report}")
