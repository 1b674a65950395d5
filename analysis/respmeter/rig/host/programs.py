"""Finds programs on this machine, and fetches servers that it lacks."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from respmeter import conda, terminators
from respmeter.errors import UsageError
from respmeter.installed import GENERATOR, generator_path
from respmeter.text import user_path

# Name: the Debian package, and the flag that prints the version.
_TOOLS = {
    "openssl": ("openssl", "version"),
    "git": ("git", "--version"),
    "valgrind": ("valgrind", "--version"),
    "perf": ("linux-perf (on Ubuntu, linux-tools-generic)", "--version"),
}
# Name: its package on conda-forge, which is also the program's name.
_FETCHABLE = {"redis": "redis-server", "valkey": "valkey-server", "kvrocks": "kvrocks"}


@dataclass(frozen=True)
class Program:
    path: str
    version: str
    installation: str = ""  # what a terminator's config needs to know of it
    digest: str = ""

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


def file_digest(path: str) -> str:
    """Tells two builds apart that give the same version. Empty for a file that may be run but not read."""
    with suppress(OSError), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


@cache
def _openssl_in(path: str) -> str | None:
    found = re.search(rb"OpenSSL \d+\.\d+\.\d+[a-z]?(?=\S* +\d+ \w{3} \d{4})", Path(path).read_bytes())
    return found[0].decode() if found else None


def tls_library(pid: int) -> str | None:
    """The OpenSSL that a running process has loaded, or has built in. Its version is kept in libcrypto."""
    with suppress(OSError):
        loaded = re.search(r"/.*/libcrypto[^/\n]*$", os.fsdecode(Path(f"/proc/{pid}/maps").read_bytes()), re.MULTILINE)
        return _openssl_in(loaded[0] if loaded else str(Path(f"/proc/{pid}/exe").readlink()))
    return None


def _which(name: str) -> str | None:
    """Debian puts daemons in sbin, which is not on an ordinary user's PATH."""
    search = os.environ.get("PATH", os.defpath).split(":")
    found = shutil.which(
        name, path=":".join([*search, *(f"{path[:-4]}/sbin" for path in search if path.endswith("/bin"))])
    )
    return str(Path(found).absolute()) if found else None


def _identify(path: str, flag: str = "--version", inspect: Callable[[str], str] = lambda _printed: "") -> Program:
    done = run([path, flag])
    printed = done.stdout + done.stderr
    version = next((line.strip() for line in printed.splitlines() if re.search(r"\d\.\d", line)), "unknown version")
    return Program(path, version, inspect(printed), file_digest(path))


def _find(name: str, package: str) -> str:
    if not (found := _which(name) or _which(package)):
        raise UsageError(f"{name} is not installed; install it with: sudo apt-get install {package}")
    return found


def locate(name: str) -> Program:
    if name == GENERATOR:
        return _identify(generator_path())
    if kind := terminators.discover().get(name):
        return _identify(_find(name, kind.package), kind.version_flag, kind.inspect)
    package, flag = _TOOLS[name]
    return _identify(_find(name, package), flag)


def _fetch(kind: str, version: str) -> str:
    package = _FETCHABLE[kind]
    prefix = conda.cache_folder() / f"{kind}-{version or 'latest'}"
    try:
        conda.install(prefix, [f"{package}={version}" if version else package])
    except conda.FetchError as error:
        remedy = "check the version and the network" if version else f"check the network, or install {package} yourself"
        raise UsageError(f"{error}; {remedy}") from error
    return str(prefix / "bin" / package)


def _server_path(wanted: str) -> str:
    if "/" in wanted:
        path = user_path(wanted).absolute()
        if not os.access(path, os.X_OK) or not path.is_file():
            raise UsageError(f"{wanted} is not a program that can be run; check the path, or build it first")
        return str(path)
    name, pinned, version = wanted.partition("@")
    version = "" if version.lower() == "latest" else version
    kind = name.lower().removesuffix("-server")
    if not pinned and (found := _which(f"{kind}-server") or _which(name)):
        return found
    if kind not in _FETCHABLE or not re.fullmatch(r"(\d+(\.\d+)*)?", version):
        raise UsageError(
            f"{wanted} is not installed; give a path, or a server to fetch such as redis@7.4 or valkey@9.1"
        )
    return _fetch(kind, version)


def locate_server(wanted: str) -> Program:
    """`wanted` is a path, a name such as redis, or a version such as valkey@9.1 or redis@latest."""
    return _identify(_server_path(wanted))
