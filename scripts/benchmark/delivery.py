"""What subscribers cost the generator, against a real Redis: CPU per delivered message, and memory."""

import json
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from benchmark.lab import HOST, BenchmarkError, Lab
from benchmark.table import JUDGED, Figure, Table, Target, paired_ratio
from benchmark.tools import records_path
from benchmark.trial import PATIENCE_SECONDS, Process, pinned

BATCHES = {"delivery-p1": 1, "delivery-p16": 16}
MEMORY = "delivery-memory"
NAMES = (*BATCHES, MEMORY)
CONNECTIONS = 200
SUBSCRIBERS = 10_000


@contextmanager
def _redis(lab: Lab) -> Iterator[int]:
    with socket.create_server((HOST, 0)) as holder:
        port: int = holder.getsockname()[1]
    words = ["redis-server", "--bind", HOST, "--port", str(port), "--save", "", "--dir", str(lab.scratch)]
    words += ["--maxclients", str(SUBSCRIBERS + 100)]
    with pinned(words, lab.server_cores, lab.scratch / "redis.log", talks=False) as server:
        for _ in range(100 * PATIENCE_SECONDS):
            server.check_running()
            with suppress(ConnectionRefusedError), socket.create_connection((HOST, port)):
                break
            time.sleep(0.01)
        yield port


@contextmanager
def _generator(lab: Lab, port: int, flags: str) -> Iterator[Process]:
    records_path(lab).write_text("")
    words = [str(lab.generator), "-p", str(port), "-d", "32", "-q", "--json", str(records_path(lab)), *flags.split()]
    with pinned(words, lab.client_cores(1), lab.scratch / "generator.log", talks=False) as generator:
        yield generator


def _summary(lab: Lab, port: int, flags: str) -> dict[str, Any]:
    with _generator(lab, port, flags) as generator:
        if generator.popen.wait():
            generator.fail("failed")
    summary: dict[str, Any] = json.loads(records_path(lab).read_text().splitlines()[-1])
    return summary


def _cpu_row(lab: Lab, port: int, name: str) -> list[str]:
    """One publisher's batch reaches each subscriber in one read, as a batch of GETs' replies reaches its client."""
    shared = f"-P {BATCHES[name]} --duration {lab.seconds}"
    loads = {"delivered": f"-t pubsub -c 1 --subscribers {CONNECTIONS}", "hits": f"-t get -c {CONNECTIONS}"}
    costs: dict[str, list[float]] = {count: [] for count in loads}
    for _ in range(lab.rounds):
        for count in lab.random.sample(list(loads), len(loads)):
            summary = _summary(lab, port, f"{loads[count]} {shared}")
            if not summary[count]:
                raise BenchmarkError(f"{name}: nothing was received; raise --seconds")
            costs[count].append(summary["generator"]["cpu_seconds"] / summary[count])
    ratio = paired_ratio(costs["delivered"], costs["hits"])
    return [f"CPU per message over that per GET, {BATCHES[name]} in a read", *Target("at most", 1.25).judge(ratio)]


def _memory_row(lab: Lab, port: int) -> list[str]:
    with _generator(lab, port, f"-t pubsub --subscribers {SUBSCRIBERS} --channels 100 --duration 1h") as generator:
        while '"slice","test"' not in records_path(lab).read_text():
            generator.check_running()
            time.sleep(0.05)
        time.sleep(5 * lab.seconds)
        megabytes = generator.peak_megabytes()
    return [f"Peak memory with {SUBSCRIBERS:,} subscribers, MB", *Target("at most", 100).judge(Figure(megabytes))]


def run(lab: Lab, names: list[str]) -> Iterator[Table]:
    with _redis(lab) as port:
        _summary(lab, port, "-t set -n 1")
        rows = [_memory_row(lab, port) if name == MEMORY else _cpu_row(lab, port, name) for name in names]
    note = f"Pub/sub with 32 bytes over plain connections; for CPU, {CONNECTIONS} subscribers against as many clients."
    yield Table("Delivery", note, ["What", *JUDGED], rows)
