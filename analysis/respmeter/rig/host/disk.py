"""The disk under a server's data folder."""

import os
import shutil
import statistics
import tempfile
import time
from dataclasses import dataclass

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
