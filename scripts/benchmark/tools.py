"""The same load, as each tool's command line."""

import math
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmark.lab import HOST, BenchmarkError, Lab

OURS, BARE, REDIS, VALKEY, MEMTIER = "ours", "bare", "redis", "valkey", "memtier"
PEERS = (REDIS, VALKEY, MEMTIER)
PACKAGES = {REDIS: "redis-server=8.8", VALKEY: "valkey-server=9.1"}
TITLES = {
    OURS: "respmeter-bench",
    BARE: "bare loop",
    REDIS: "redis-benchmark 8.8",
    VALKEY: "valkey-benchmark 9.1",
    MEMTIER: "memtier_benchmark",
}
KEYS = 1_000_000  # as in bare_loop.c
LRANGE = ("LRANGE", "mylist", "0", "99")


@dataclass(frozen=True)
class Load:
    command: str = "get"  # or set, or lrange
    pipeline: int = 1
    connections: int = 50
    value_bytes: int = 32
    tls: bool = False
    threads: int = 1
    own_flags: tuple[str, ...] = ()  # for respmeter-bench, in place of the command


def peer_program(lab: Lab, tool: str) -> Path:
    if tool == MEMTIER:
        if found := shutil.which("memtier_benchmark"):
            return Path(found)
        raise BenchmarkError("memtier_benchmark is not on PATH; install it, or leave it out of --tools")
    prefix = lab.build / "peers" / PACKAGES[tool].replace("=", "-")
    program = prefix / "bin" / f"{tool}-benchmark"
    # In a process of its own, so that the fetcher's threads are gone before anything is measured.
    fetch = [sys.executable, "-m", "respmeter.conda", str(prefix), PACKAGES[tool]]
    if not program.exists() and subprocess.run(fetch, stdout=sys.stderr, check=False).returncode != 0:
        raise BenchmarkError(f"cannot fetch {TITLES[tool]}; leave it out of --tools to go on without it")
    return program


def _shared_flags(lab: Lab, load: Load, port: int) -> list[object]:
    tls: list[object] = ["--tls", "--cacert", lab.certificates.authority] if load.tls else []
    return ["-h", HOST, "-p", port, "-c", load.connections, "-d", load.value_bytes, *tls]


def _redis_flags(load: Load) -> list[object]:
    command = LRANGE if load.command == "lrange" else ("-t", load.command)
    return ["-q", "-P", load.pipeline, "-r", KEYS, *(load.own_flags or command)]


def _memtier_flags(load: Load) -> list[object]:
    command = {"get": "--ratio=0:1", "set": "--ratio=1:0", "lrange": f"--command={' '.join(LRANGE)}"}[load.command]
    return ["-t", 1, "--pipeline", load.pipeline, "--key-maximum", KEYS, "--hide-histogram", command]


def command_line(lab: Lab, tool: str, load: Load, port: int, seconds: float) -> list[str]:
    """For a run of at least this long."""
    shared = _shared_flags(lab, load, port)
    words: list[object]
    if tool == OURS:
        # Slices are encoded only when there is somewhere to write them, and their cost belongs in the figure.
        words = [lab.generator, *shared, "--json", records_path(lab), "--duration", seconds]
        words += ["--threads", load.threads, *_redis_flags(load)]
    elif tool == BARE:
        words = [lab.build / "benchmark-bare-loop", port, load.connections, load.pipeline, math.ceil(seconds)]
        words += ["tls" if load.tls else "plain"]
    elif tool == MEMTIER:
        words = [peer_program(lab, tool), *shared, "--test-time", math.ceil(seconds), *_memtier_flags(load)]
    else:
        words = [peer_program(lab, tool), *shared, "-n", 2_000_000_000, *_redis_flags(load)]
    return [str(word) for word in words]


def records_path(lab: Lab) -> Path:
    """Where the latest run of respmeter-bench wrote its JSON Lines."""
    return lab.scratch / "records.jsonl"
