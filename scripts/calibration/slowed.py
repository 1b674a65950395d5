"""A redis-server that is slower by a known share."""

import shlex
import subprocess
from pathlib import Path

from respmeter.rig.host.programs import locate_server


def slowed_server(folder: Path, percent: float) -> Path:
    """Writes a program into `folder` that stands in for redis-server."""
    library = folder / "slowdown.so"
    if not library.exists():
        source = Path(__file__).with_name("slowdown.c")
        subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    command = ["env", f"LD_PRELOAD={library}", f"SLOWDOWN_PERCENT={percent}", locate_server("redis").path]
    program = folder / f"redis-server-{percent:g}"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    program.chmod(0o755)
    return program
