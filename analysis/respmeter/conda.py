"""Installs packages from conda-forge into a folder, with no conda on the machine.

The C build runs this file as a script, so it imports nothing else of respmeter.
"""

import asyncio
import fcntl
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FINISHED = ".installed"


class FetchError(Exception):
    """A package could not be found or downloaded."""


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "respmeter"


def is_installed(prefix: Path) -> bool:
    return (prefix / FINISHED).exists()


async def _install(prefix: Path, specs: list[str]) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


def _install_and_wait(prefix: Path, specs: list[str]) -> None:
    """A notebook's thread has a loop running already. Elsewhere no thread is used, since Ctrl-C would wait for it."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        asyncio.run(_install(prefix, specs))
    else:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, _install(prefix, specs)).result()


def install(prefix: Path, specs: list[str]) -> None:
    """Does nothing if an earlier call finished. Two processes may call it at once."""
    if is_installed(prefix):
        return
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with (prefix / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not is_installed(prefix):
                _install_and_wait(prefix, specs)
                (prefix / FINISHED).touch()
    except Exception as error:  # rattler's exceptions have no common base
        cause = " ".join(str(error).split())
        raise FetchError(f"cannot fetch {' '.join(specs)} from conda-forge: {cause}") from error


if __name__ == "__main__":
    try:
        install(Path(sys.argv[1]), sys.argv[2:])
    except FetchError as failure:
        sys.exit(f"{failure}\nCheck the network, or install the library where pkg-config finds it.")
    # rattler's threads can crash the interpreter while it shuts down.
    os._exit(0)
