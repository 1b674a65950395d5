"""What the live view, Prometheus and StatsD together take from a measurement."""

import json
import os
import pty
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
from rich.console import Console
from rich.live import Live

from benchmark.lab import HOST, BenchmarkError, Lab
from benchmark.table import JUDGED, Figure, Table, Target, paired_ratio, untargeted
from respmeter.cli.live_view import EstimateRow, View
from respmeter.live.exporters import Exporters
from respmeter.live.feed import Feed, Source, Update
from respmeter.report.render.document import Cell
from respmeter.results.generator.records import Slice
from respmeter.rig.host.probes import free_port, is_listening

NAMES = ("watching",)
SLICE = 0.1
SECONDS_PER_ROUND = 4  # of the real run; the paired slices take twice as long
SLICES_PER_SECOND = 4  # of a run
LOAD = ("-t", "set", "-r", "1000", "-P", "16")
TERMINAL = {"TERM": "xterm-256color", "COLUMNS": "120", "LINES": "40"}


def scrape(port: int) -> bool:
    """Whether something has been measured."""
    with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://{HOST}:{port}/metrics", timeout=5) as page:
        lines = page.read().decode().splitlines()
        return any(line.startswith("respmeter_operations_total") and not line.endswith(" 0.0") for line in lines)
    return False


def wait_for(what: str, has_come: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not has_come():
        if time.monotonic() > deadline:
            raise BenchmarkError(f"{what} did not come within a minute")
        time.sleep(0.2)


@contextmanager
def terminal() -> Iterator[int]:
    """One that shows nothing."""
    ours, theirs = pty.openpty()

    def drain() -> None:
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as screen:
            while screen.read(1 << 16):
                pass

    threading.Thread(target=drain, daemon=True).start()
    try:
        yield theirs
    finally:
        os.close(theirs)


def rig_percent(lab: Lab, statsd: int) -> float:
    """Of one core: all that a real, watched `respmeter run` takes during a window. It is scraped each second."""
    seconds, port = SECONDS_PER_ROUND * lab.rounds, free_port()
    # A line of flags would be cut into short rounds.
    (lab.scratch / "watched.toml").write_text(f'workloads.set.bench = "{" ".join(LOAD)} --duration {seconds + 60}"')
    argv = [str(Path(sys.executable).with_name("respmeter")), "run", "watched.toml", "--repeats", "1"]
    argv += ["--prometheus", str(port), "--statsd", str(statsd)]
    with (
        terminal() as screen,
        psutil.Popen(argv, cwd=lab.scratch, env=os.environ | TERMINAL, stdout=screen, stderr=screen) as rig,
    ):
        try:
            wait_for("the run's first metrics", lambda: scrape(port))
            rig.cpu_percent()
            for _ in range(seconds):
                time.sleep(1)
                if not scrape(port):
                    raise BenchmarkError("the watched run ended early")
            return float(rig.cpu_percent())
        finally:
            rig.terminate()


class Screen:
    """Draws at every update, where the command's own waits for a second or more."""

    def __init__(self, live: Live) -> None:
        self._live, self._view = live, View()
        self._view.set_estimates([EstimateRow(f"variant {n}", Cell("+40%", "+37% to +43%"), 0.06) for n in range(10)])

    def begin(self, source: Source) -> None:
        self._view.begin(source)

    def take(self, updates: Sequence[Update]) -> None:
        self._view.take(updates)
        self._live.update(self._view.draw(self._live.console.options), refresh=True)


def _load(lab: Lab, stack: ExitStack) -> Iterator[Slice]:
    """A server and a generator, each on a core of its own, which a machine of two leaves none to watch from."""

    def start(cores: Sequence[int], *argv: str) -> "subprocess.Popen[bytes]":
        pinned = ["taskset", "-c", ",".join(map(str, cores)), *argv]
        process = stack.enter_context(subprocess.Popen(pinned, cwd=lab.scratch, stdout=subprocess.PIPE))
        stack.callback(process.kill)
        return process

    port = free_port()
    start(lab.server_cores, "redis-server", "--bind", HOST, "--port", str(port), "--save", "")
    wait_for("the server", lambda: is_listening(port, HOST))
    flags = ["-p", str(port), *LOAD, "--warmup", "1", "--slice", str(SLICE), "--json", "-"]
    generator = start(
        lab.client_cores(1), str(lab.generator), *flags, "--duration", str(2 * SECONDS_PER_ROUND * lab.rounds)
    )
    assert generator.stdout
    return (Slice.model_validate(record) for record in map(json.loads, generator.stdout) if record["type"] == "slice")


def lost_percent(lab: Lab, statsd: int) -> tuple[Figure, float]:
    """Of throughput. Whole runs differ by more than 1% anyway, so this pairs neighbouring slices of one.

    One of each pair, at random, bears a whole second's watching. A loss there is 1 / SLICE times the real one.
    Also gives the percent of watchings that ran past their slice, and so had part of their cost missed.
    """
    source, port = Source("redis", "plain-plain", "set", "SET"), free_port()
    rates: dict[bool, list[float]] = {True: [], False: []}
    overran = []
    with ExitStack() as stack:
        file = stack.enter_context(os.fdopen(stack.enter_context(terminal()), "w", closefd=False))
        console = Console(file=file, force_interactive=True, _environ=TERMINAL)
        live = Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
        outputs = stack.enter_context(Exporters.parse(str(port), str(statsd)).open())
        feed = Feed([*outputs, Screen(stack.enter_context(live))])
        feed.begin(source)
        slices = _load(lab, stack)
        last = next(slices, None)
        while last:
            pair = {}
            for watched in lab.random.sample((True, False), 2):
                if watched and last:
                    feed.add(source, [[last] * SLICES_PER_SECOND])
                    feed.flush()
                    scrape(port)
                    overran.append(time.time() > (last.time or 0) + SLICE)
                if (last := next(slices, None)) and last.seconds == SLICE and last.ops:
                    pair[watched] = last.ops
            if len(pair) == len(rates):
                for watched, ops in pair.items():
                    rates[watched].append(ops)
    if len(rates[True]) < 2:
        raise BenchmarkError("the generator measured nothing")
    ratio = paired_ratio(rates[True], rates[False])
    low, high = ratio.interval or (ratio.value, ratio.value)
    value, *bounds = (100 * SLICE * (1 - kept) for kept in (ratio.value, high, low))
    return Figure(value, (bounds[0], bounds[1])), 100 * sum(overran) / len(overran)


def run(lab: Lab, _names: list[str]) -> Iterator[Table]:
    with socket.socket(type=socket.SOCK_DGRAM) as statsd:
        statsd.bind((HOST, 0))
        port = statsd.getsockname()[1]
        lost, overran = lost_percent(lab, port)
        rows = [
            ["Throughput lost, %", *Target("at most", 1).judge(lost)],
            ["Watchings that ran past their slice, %", *Target("at most", 5).judge(Figure(overran))],
            ["CPU of a watched `respmeter run` itself, % of a core", *untargeted(Figure(rig_percent(lab, port)))],
        ]
    yield Table("Watching", "The live view, StatsD and a scrape each second, together.", ["What", *JUDGED], rows)
