"""A redis-server that is slower by a known amount."""

import shlex
import subprocess
from pathlib import Path

from respmeter.rig.host.programs import locate_server


def _preloaded(program: Path, source: str, *settings: str) -> Path:
    library = program.with_name(f"{source}.so")
    if not library.exists():
        file = Path(__file__).with_name(f"{source}.c")
        subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, file, "-ldl"], check=True)
    preload = f'LD_PRELOAD={shlex.quote(str(library))}:"$LD_PRELOAD"'
    program.write_text(
        f'#!/bin/sh\n{preload} {" ".join(settings)} exec {shlex.quote(locate_server("redis").path)} "$@"\n'
    )
    program.chmod(0o755)
    return program


def slowed_server(folder: Path, percent: float) -> Path:
    """Writes a program into `folder` that stands in for redis-server."""
    return _preloaded(folder / f"redis-server-{percent:g}", "slowdown", f"SLOWDOWN_PERCENT={percent}")


def planted_server(folder: Path, steps: int, allocates: bool = False) -> Path:
    """The same, with a function planted_work() that takes so many steps for each kilobyte of requests."""
    settings = [f"PLANTED_STEPS={steps}", *["PLANTED_MALLOC=1"] * allocates]
    return _preloaded(folder / f"redis-server-planted-{steps}{'-malloc' * allocates}", "planted", *settings)
