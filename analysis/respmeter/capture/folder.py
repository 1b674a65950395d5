"""Fills a private folder with a capture, the server's settings, and a scenario of the two."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import tomli_w

from respmeter.capture import monitor, settings
from respmeter.errors import RunError, UsageError
from respmeter.results.writer import writing
from respmeter.rig.host import probes, programs
from respmeter.rig.host.probes import CommandRefusedError, Endpoint
from respmeter.rig.servers import info

CAPTURE, CONF, SCENARIO = "capture.txt", "redis.conf", "scenario.toml"


@dataclass(frozen=True)
class Captured:
    traffic: monitor.Traffic
    notes: list[str]  # of what the replay will lack


@contextmanager
def _private_file(path: Path) -> Iterator[BinaryIO]:
    with writing(path), open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        yield file


def _write(path: Path, text: str) -> None:
    with _private_file(path) as file:
        file.write(text.encode())


def _make_folder(folder: Path) -> None:
    with writing(folder):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UsageError(f"{folder} is already in use; give --out a new or empty folder")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)


def _ask_info(endpoint: Endpoint) -> dict[str, str]:
    try:
        return info.parse_info(str(probes.ask(endpoint, ["INFO"], monitor.PATIENCE)))
    except CommandRefusedError:
        return {}


def _program(told: Mapping[str, str]) -> str:
    """The same release, which is fetched unless it is the installed one."""
    family = "valkey" if "valkey_version" in told else "redis"
    release = re.match(r"(\d{1,2}\.\d+)\.", told.get(f"{family}_version", ""))
    is_other = any(f"{other}_version" in told for other in ("kvrocks", "dragonfly", "garnet"))
    if not release or is_other:
        return family
    installed = shutil.which(f"{family}-server")
    is_same = installed and f" v={release[1]}." in programs.run([installed, "--version"]).stdout
    return family if is_same else f"{family}@{release[1]}"


def _scripts(endpoint: Endpoint, names: set[str]) -> dict[str, str]:
    """Only Valkey 8 and later show a script's text."""
    found = {}
    for name in sorted(names):
        try:
            found[name] = probes.ask(endpoint, ["SCRIPT", "SHOW", name], monitor.PATIENCE)
        except RunError as error:
            if "no matching script" not in str(error).lower():
                break
    return found


def _scenario(told: Mapping[str, str], scripts: list[str]) -> str:
    flags = [*(word for file in scripts for word in ("--script", file)), "--replay", CAPTURE]
    return tomli_w.dumps(
        {
            "title": "Captured traffic",
            "servers": {"service": {"program": _program(told), "conf": CONF}},
            "workloads": {
                "full-speed": {"bench": shlex.join(flags)},
                "captured-pace": {"bench": shlex.join([*flags, "--replay-speed", "1"])},
            },
        }
    )


def _notes(told: Mapping[str, str], has_config: bool, unknown_scripts: set[str]) -> Iterator[str]:
    if not has_config:
        yield f"The server refused CONFIG GET, so {CONF} has only what INFO tells. Add the rest, or use --conf."
    if told.get("cluster_enabled") == "1":
        yield "This is one node of a cluster. The capture has only its share, and is replayed on a lone server."
    if told.get("role") in ("slave", "replica"):
        yield "This is a replica. The capture has the primary's writes, but only the reads that were sent here."
    if unknown_scripts:
        yield (
            f"The server does not show the text of the scripts {', '.join(sorted(unknown_scripts))}. Add `--script "
            f"FILE` for each to the lines `bench` in {SCENARIO}."
        )


def capture(
    endpoint: Endpoint, folder: Path, seconds: float, most_bytes: int, starting: Callable[[], None]
) -> Captured:
    """`starting` is called just before MONITOR. Questions come before it or after, and so stay out of the capture."""
    told, config = _ask_info(endpoint), settings.ask(endpoint)
    _make_folder(folder)
    starting()
    try:
        with _private_file(folder / CAPTURE) as file:
            traffic = monitor.record(endpoint, file, seconds, most_bytes)
        if not traffic.commands:
            raise RunError(f"no command came in {traffic.seconds:.1f} s; capture for longer, or at a busier time")
    except RunError:
        (folder / CAPTURE).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
        raise
    scripts = _scripts(endpoint, traffic.scripts)
    for name, text in scripts.items():
        _write(folder / f"{name}.lua", text)
    _write(folder / CONF, settings.as_conf(config or settings.from_info(told)))
    _write(folder / SCENARIO, _scenario(told, [f"{name}.lua" for name in scripts]))
    return Captured(traffic, list(_notes(told, bool(config), traffic.scripts - set(scripts))))
