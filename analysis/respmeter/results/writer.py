"""Writes a result folder. A run appears in it whole or not at all."""

import atexit
import errno
import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from respmeter.errors import RespmeterError, UsageError
from respmeter.results.model import Ending, Input, Record, RunRecord

MANIFEST = "manifest.json"
ENDING = "ending.json"
SCENARIO = "scenario.toml"
INPUTS = "inputs"
RUNS = "runs"
PROFILES = "profiles"
RUN = "run.json"
RECORDS = "generator.jsonl"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "free some space, or choose" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "choose"
        raise RespmeterError(f"cannot write {path}: {error.strerror}; {remedy} another place") from error


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.part")


def _is_stream(path: Path) -> bool:
    """A pipe, a device or /dev/stdout must be written to, not replaced."""
    return path.exists() and (not path.is_file() or (path.is_symlink() and path.is_relative_to("/dev")))


def write_whole(path: Path, content: str | bytes) -> None:
    """The file has its old content or all of the new, whenever the writer is killed."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    with writing(path):
        if _is_stream(path):
            path.write_bytes(data)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = _draft_of(path)
        try:
            draft.write_bytes(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


class Writer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def begin(self, manifest: Record, scenario_text: str) -> None:
        """The manifest's draft comes first and goes last, so it marks a beginning that was cut short."""
        draft = _draft_of(self.folder / MANIFEST)
        with writing(self.folder / MANIFEST):
            self.folder.mkdir(parents=True, exist_ok=True)
            draft.write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
            write_whole(self.folder / SCENARIO, scenario_text)
            draft.replace(self.folder / MANIFEST)

    def revise(self, manifest: Record) -> None:
        write_whole(self.folder / MANIFEST, manifest.model_dump_json(indent=1) + "\n")

    def keep(self, files: Iterable[Input]) -> None:
        for file in files:
            if file.kept:
                with writing(copy := self.folder / file.kept):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file.origin, _draft_of(copy)).replace(copy)

    def add_run(self, record: RunRecord, files: Mapping[str, str], under: str = RUNS) -> Path:
        final = self.folder / under / f"{record.number:04}"
        draft = _draft_of(final)
        with writing(final):
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            try:
                for name, text in {**files, RUN: record.model_dump_json(indent=1) + "\n"}.items():
                    (draft / name).write_text(text, encoding="utf-8", errors="replace")
                shutil.rmtree(final, ignore_errors=True)  # a failed run that is being done again
                draft.rename(final)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return final

    def end(self, ending: Ending) -> None:
        write_whole(self.folder / ENDING, ending.model_dump_json(indent=1) + "\n")


def refuse_if_used(folder: Path) -> None:
    try:
        found = set(folder.iterdir())
    except FileNotFoundError:
        return
    except OSError as error:
        raise UsageError(f"cannot use {folder} as a folder: {error.strerror}; choose another --out") from error
    if folder / MANIFEST in found:
        raise UsageError(f"{folder} already holds results; choose another --out, or finish a study with --resume")
    if (mark := _draft_of(folder / MANIFEST)) in found:
        found -= {mark, folder / SCENARIO, _draft_of(folder / SCENARIO)}
    if found:
        raise UsageError(f"{folder} is not an empty folder; choose another --out")


@contextmanager
def claim(folder: Path) -> Iterator[Writer]:
    """Makes the folder, and keeps other respmeter processes from writing to it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise UsageError(f"cannot make {folder}: {error.strerror}; choose another --out") from error
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise UsageError(
                f"another respmeter is writing to {folder}; wait for it, or choose another --out"
            ) from error
        yield Writer(folder)
    finally:
        os.close(lock)


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def new_folder(name: str) -> Path:
    """Makes it at once, so that a command started in the same second takes another. It goes if it stays empty."""
    stem = f"runs/{name}-{datetime.now():%Y%m%d-%H%M%S}"
    folder = Path(stem)
    missing = [parent for parent in folder.parents if not os.path.lexists(parent)]
    for number in count(2):
        with suppress(OSError):  # whoever writes there says why it cannot
            folder.mkdir(parents=True)
            atexit.register(_remove_if_empty, [path.absolute() for path in (folder, *missing)])
            break
        if not os.path.lexists(folder):
            break
        folder = Path(f"{stem}-{number}")
    return folder
