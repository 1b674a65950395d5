"""Estimates what a study will store, so that one that cannot fit is refused before it starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from respmeter.errors import UsageError
from respmeter.results.generator.description import Description
from respmeter.rig.host import disk, machine
from respmeter.rig.host.interfaces import Functions
from respmeter.rig.preflight.server_files.snapshot import Snapshot
from respmeter.rig.servers import config
from respmeter.scenario.metrics import parse_limit
from respmeter.scenario.plan import Load
from respmeter.scenario.tables.servers import Server

BYTES_PER_KEY = 90  # its name, and the server's bookkeeping
FASTEST_RATE = 1_000_000
_MAKE_KEYS = {"SET", "SETEX", "PSETEX", "SETNX", "MSET", "INCR", "INCRBY", "HSET", "SADD", "ZADD", "RESTORE"}


@dataclass(frozen=True)
class Footprint:
    keys: int
    memory_bytes: float
    disk_bytes: float
    stated: bool = False  # the memory is the scenario's own figure
    snapshot: Snapshot | None = None  # that is counted in


def _stored_by_test(test: Description) -> tuple[int, float]:
    """Keys, and the mean bytes of a value. What lists and streams grow to is not foreseen."""
    if not _MAKE_KEYS & set(test.commands):
        return 0, 0
    requests = test.requests or ((test.duration or 0) + test.warmup) * (test.rps or FASTEST_RATE)
    keys = max([test.keys, *(key.keys or 0 for key in test.writes if "<field " in key.template)])
    return int(requests if test.ended_by == "keys" else min(keys, requests)), (test.value_min + test.value_max) / 2


def _stored_by_steps(load: Load) -> list[tuple[int, float]]:
    found = []
    for step in (*load.steps, *load.events):
        words = [word.lower() for word in step.command or ()]
        if words[:2] == ["debug", "populate"] and words[2:3] and words[2].isdecimal():
            size = float(words[4]) if words[4:5] and words[4].isdecimal() else 16.0
            found.append((int(min(float(words[2]), 2**63)), min(size, 2**63)))  # the server reads no larger number
    return found


def _cap(server: Server) -> float:
    try:
        text = str(server.config.get("maxmemory", ""))
        return (float(text) if text.isdecimal() else 1e6 * parse_limit("memory", text)) or float("inf")
    except ValueError:
        return float("inf")


def estimate(server: Server, load: Load, tests: Sequence[Description], snapshot: Snapshot | None = None) -> Footprint:
    """`tests` include those of the prefill. They are taken to use the same keys."""
    keys, value = max(
        [*map(_stored_by_test, tests), *_stored_by_steps(load)],
        key=lambda stored: stored[0] * (stored[1] + BYTES_PER_KEY),
    )
    data = min(keys * (1.1 * value + BYTES_PER_KEY), _cap(server))
    # A snapshot is loaded whole, whatever maxmemory says. Its file is there twice: the study's copy, and the run's.
    loaded, files = (snapshot.memory_bytes, 2 * snapshot.file_bytes) if snapshot else (0, 0)
    data = max(min(data + loaded, _cap(server)), loaded)
    steps = [*load.steps, *load.events]
    saves = config.may_fork(server.config) or server.replicas > 0 or bool(steps)
    replicas = server.replicas + any(step.action == "replica" for step in steps)
    # What a prefill builds within its keys is not foreseen, so there the scenario knows better.
    if load.memory and (load.prefill or data > load.memory):
        disk = min(data, load.memory) * (2 + replicas) * saves
        return Footprint(keys, load.memory * (1 + replicas), disk + files, stated=True)
    # Copy-on-write can double the memory during a fork. A new file is written before the old one is removed.
    return Footprint(keys, data * (1 + max(replicas, saves)), data * (2 + replicas) * saves + files, snapshot=snapshot)


def check(host: Functions, place: str, server: Server, footprint: Footprint) -> None:
    if footprint.stated and footprint.memory_bytes > (memory := host.call(machine.free_memory)):
        raise UsageError(
            f"{place}: it asks for {footprint.memory_bytes / 1e9:,.1f} GB of memory, and {memory / 1e9:,.1f} GB is "
            "free; use a larger machine, or lower `memory` in the file if it needs less"
        )
    drive = host.call(disk.describe, server.folder)
    for what, needed, free in (
        ("memory", footprint.memory_bytes, host.call(machine.free_memory)),
        (f"disk in {server.folder or 'the temporary folder'}", footprint.disk_bytes, drive.free_bytes),
    ):
        if needed > free and footprint.snapshot:
            raise UsageError(
                f"{place}: {footprint.snapshot.path} will not fit: with the load it needs about {needed / 1e9:,.1f} GB "
                f"of {what}, and {free / 1e9:,.1f} GB is free; use a larger machine, or a smaller snapshot"
            )
        if needed > free:
            fitting = float(f"{0.9 * footprint.keys * free / needed:.2g}")
            raise UsageError(
                f"{place}: {footprint.keys:,} keys need about {needed / 1e9:,.1f} GB of {what}, and {free / 1e9:,.1f} "
                f"GB is free; {fitting:,.0f} keys would fit. Lower the size in the scenario, or with --axis"
            )
