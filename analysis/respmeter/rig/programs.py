"""Finds programs on this machine, and fetches servers that it lacks."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from respmeter import conda
from respmeter.errors import UsageError
from respmeter.installed import GENERATOR, generator_path

# Name: the Debian package, and the flag that prints the version.
_TOOLS = {"stunnel": ("stunnel4", "-version"), "hitch": ("hitch", "--version"), "openssl": ("openssl", "version")}
_FETCHABLE = ("redis", "valkey")


@dataclass(frozen=True)
class Program:
    path: str
    version: str

    @property
    def major(self) -> int:
        match = re.search(r"\bv=(\d+)\.", self.version)
        return int(match[1]) if match else 0


def run(argv: Sequence[str], folder: str | None = None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=30,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise UsageError(f"{argv[0]} did not finish within 30 s; check that it is the right program") from error
    except OSError as error:
        raise UsageError(f"cannot run {argv[0]}: {error.strerror}; check the path") from error


def _version(path: str, flag: str) -> str:
    done = run([path, flag])
    lines = (done.stdout + done.stderr).splitlines()
    return next((line.strip() for line in lines if re.search(r"\d\.\d", line)), "unknown version")


def _which(name: str) -> str | None:
    """Debian puts daemons in sbin, which is not on an ordinary user's PATH."""
    search = os.environ.get("PATH", os.defpath).split(":")
    found = shutil.which(
        name, path=":".join([*search, *(f"{path[:-4]}/sbin" for path in search if path.endswith("/bin"))])
    )
    return str(Path(found).absolute()) if found else None


def locate(name: str) -> Program:
    if name == GENERATOR:
        path = generator_path()
        return Program(path, _version(path, "--version"))
    package, flag = _TOOLS[name]
    found = _which(name) or _which(package)
    if not found:
        raise UsageError(f"{name} is not installed; install it with: sudo apt-get install {package}")
    return Program(found, _version(found, flag))


def _fetch(kind: str, version: str) -> str:
    prefix = conda.cache_folder() / f"{kind}-{version or 'latest'}"
    try:
        conda.install(prefix, [f"{kind}-server={version}" if version else f"{kind}-server"])
    except conda.FetchError as error:
        remedy = (
            "check the version and the network" if version else f"install it with: sudo apt-get install {kind}-server"
        )
        raise UsageError(f"{error}; {remedy}") from error
    return str(prefix / "bin" / f"{kind}-server")


def _server_path(wanted: str) -> str:
    if "/" in wanted:
        path = Path(wanted).expanduser().absolute()
        if not path.is_file() or not os.access(path, os.X_OK):
            raise UsageError(f"{wanted} is not a program that can be run; check the path, or build it first")
        return str(path)
    name, _, version = wanted.partition("@")
    kind = name.lower().removesuffix("-server")
    if not version and (found := _which(f"{kind}-server") or _which(name)):
        return found
    if kind not in _FETCHABLE or not re.fullmatch(r"(\d+(\.\d+)*)?", version):
        raise UsageError(
            f"{wanted} is not installed; give a path, or a server to fetch such as redis@7.4 or valkey@9.1"
        )
    return _fetch(kind, version)


def locate_server(wanted: str) -> Program:
    """`wanted` is a path, a name such as redis, or a version such as valkey@9.1."""
    path = _server_path(wanted)
    return Program(path, _version(path, "--version"))
