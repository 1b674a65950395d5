"""The installed command, and waiting for what other processes do."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

RESPMETER = Path(sys.executable).with_name("respmeter")


def wait_for(find):
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True
