"""Writes a result folder. A run appears in it whole or not at all."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from respmeter.errors import RespmeterError, UsageError
from respmeter.results.model import Ending, Record, RunRecord

MANIFEST = "manifest.json"
ENDING = "ending.json"
SCENARIO = "scenario.toml"
RUNS = "runs"
PROFILES = "profiles"
RUN = "run.json"
RECORDS = "generator.jsonl"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RespmeterError(
            f"cannot write {path}: {error.strerror}; free some space, or choose another place"
        ) from error


def write_whole(path: Path, content: str | bytes) -> None:
    """The file has its old content or all of the new, whenever the writer is killed."""
    draft = path.with_name(f".{path.name}.part")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


class Writer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def begin(self, manifest: Record, scenario_text: str) -> None:
        write_whole(self.folder / SCENARIO, scenario_text)
        write_whole(self.folder / MANIFEST, manifest.model_dump_json(indent=1) + "\n")

    def add_run(self, record: RunRecord, files: Mapping[str, str], under: str = RUNS) -> Path:
        final = self.folder / under / f"{record.number:04}"
        draft = final.with_name(f".{final.name}.part")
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
    if (folder / MANIFEST).exists():
        raise UsageError(f"{folder} already holds results; choose another --out, or finish a study with --resume")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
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
