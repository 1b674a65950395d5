"""The disk under a server's data folder."""

import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import psutil

from respmeter.errors import RunError, UsageError
from respmeter.text import user_path

FSYNCS = 30
MOST_SECONDS = 2


@dataclass(frozen=True)
class Disk:
    file_system: str
    free_bytes: int


def describe(folder: str | None = None) -> Disk:
    """By default, of the temporary folder."""
    folder = folder or tempfile.gettempdir()
    path = user_path(folder).resolve()
    if not os.access(path, os.W_OK) or not path.is_dir():
        raise UsageError(f"{folder} is not a folder that can be written to; give the server another `folder`")
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return Disk(innermost.fstype if innermost else "unknown", shutil.disk_usage(path).free)


def time_fsync(folder: str) -> float:
    """The median milliseconds to sync a small append, as a server does with its AOF."""
    times: list[float] = []
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            while len(times) < FSYNCS and sum(times) < MOST_SECONDS:
                file.write(bytes(4096))
                began = time.perf_counter()
                os.fdatasync(file.fileno())
                times.append(time.perf_counter() - began)
    except OSError as error:
        raise RunError(f"cannot write to the data folder: {error.strerror}; free some space") from error
    return round(1000 * statistics.median(times), 4)


@contextmanager
def _writing(path: str) -> Iterator[BinaryIO]:
    """Synced, so that the kernel does not write it out during a measurement."""
    try:
        with Path(path).open("ab") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise RunError(f"cannot copy the snapshot: {error.strerror}; free space, or set the server's folder") from error


def append(path: str, content: bytes) -> None:
    with _writing(path) as file:
        file.write(content)


def copy(source: str, target: str) -> None:
    with _writing(target) as file, Path(source).open("rb") as original:
        shutil.copyfileobj(original, file)
