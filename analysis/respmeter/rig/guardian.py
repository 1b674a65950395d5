"""Ends the rig's daemons and removes their folder when the rig ends, even if it is killed.

It runs as a script and leads the process group that every daemon joins. The rig holds the other end of its standard
input, so that input closes exactly when the rig is gone. It may name more folders there, each ended by a NUL.
"""

import os
import shutil
import signal
import sys
import time


def main(folder: str) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    folders = [folder, *map(os.fsdecode, sys.stdin.buffer.read().split(b"\0")[:-1])]
    group = os.getpgrp()
    if os.fork():
        os.wait()
        return
    os.setsid()  # to outlive the group
    os.killpg(group, signal.SIGKILL)
    for _ in range(20):
        for path in folders:
            shutil.rmtree(path, ignore_errors=True)
        if not any(os.access(path, os.F_OK) for path in folders):
            break
        time.sleep(0.05)


if __name__ == "__main__":
    main(sys.argv[1])
