"""Holds what respmeter sends for a suite against what memtier_benchmark sends, as MONITOR shows them."""

import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import redis
from scipy.stats import ks_2samp

from respmeter import memtier
from respmeter.errors import RunError, UsageError
from respmeter.installed import generator_path
from respmeter.results.model import SERVER
from respmeter.rig.daemons.daemon import Daemon
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.local import local_host
from respmeter.rig.host.probes import LOOPBACK, Endpoint
from respmeter.rig.servers import config
from respmeter.scenario.files import ScenarioFile
from respmeter.scenario.values import parse_words

REQUESTS_PER_CLIENT = 44  # whole rounds of the usual ratios
LEAST_REQUESTS = 4400
SIGNIFICANCE = 1e-5
_QUOTED = re.compile(rb'"((?:[^"\\]++|\\.)*+)"')
_END = b"end-of-capture"

# By command, number of arguments and position: what was sent there.
Columns = dict[tuple[str, int, int], Counter[bytes]]


def _capture(host: Host, port: int, argv: Sequence[str]) -> Columns:
    host.ask(Endpoint(port), "FLUSHALL")
    monitor: Any = redis.Connection(host=LOOPBACK, port=port, socket_timeout=30, protocol=2)
    columns: Columns = defaultdict(Counter)
    try:
        monitor.send_command("MONITOR")
        monitor.read_response()
        if (done := host.run([*argv, "-h", LOOPBACK, "-p", str(port)])).returncode:
            raise RunError(f"{argv[0]} failed: {done.stderr[-300:]}")
        host.ask(Endpoint(port), "ECHO", _END.decode())
        while _END not in (line := monitor.read_response()):
            origin, _, text = line.partition(b"] ")
            quoted = [] if origin.endswith(b" lua") else _QUOTED.findall(text)
            words = [word.decode("unicode_escape").encode("latin-1") for word in quoted]
            for position, word in enumerate(words):
                columns[words[0].decode().upper(), len(words) - 1, position][word] += 1
    finally:
        monitor.disconnect()
    return columns


def _alike(ours: Counter[bytes], theirs: Counter[bytes]) -> bool:
    """Of a drawn argument: names of one form whose numbers are distributed alike, or else sizes that are."""
    forms = [{re.sub(rb"\d+", b"0", word) for word in side} for side in (ours, theirs)]
    if len(forms[0]) == 1 and re.search(rb"\d", next(iter(ours))):
        numbers = [[float(b"".join(re.findall(rb"\d", word))) for word in side.elements()] for side in (ours, theirs)]
        return forms[0] == forms[1] and bool(ks_2samp(*numbers, method="asymp").pvalue > SIGNIFICANCE)
    sizes = [[len(word) for word in side.elements()] for side in (ours, theirs)]
    return bool(ks_2samp(*sizes, method="asymp").pvalue > SIGNIFICANCE)


def _compare(ours: Columns, reseeded: Columns, theirs: Columns) -> Counter[str]:
    """An argument that another seed leaves as it was is not drawn, so it must be exactly memtier's."""
    mixes = [{key[:2]: words.total() for key, words in side.items() if not key[2]} for side in (ours, theirs)]
    if mixes[0] != mixes[1] or not mixes[0]:
        raise RunError(f"respmeter sent {mixes[0]}, and memtier_benchmark {mixes[1]}")
    counts = Counter({"requests": sum(mixes[0].values())})
    for key, words in ours.items():
        if words != theirs[key] and (words == reseeded[key] or not _alike(words, theirs[key])):
            extra, lacking = (repr([*only][:3])[:200] for only in (words - theirs[key], theirs[key] - words))
            raise RunError(f"argument {key[2]} of {key[0]}: only respmeter sent {extra}, and only memtier {lacking}")
        counts["arguments identical" if words == theirs[key] else "drawn alike"] += key[2] > 0
    return counts


def _check_line(host: Host, port: int, reference: str, line: Sequence[str]) -> Counter[str]:
    each = max(REQUESTS_PER_CLIENT, LEAST_REQUESTS // memtier.load_of(line).clients)
    # Without the last flag memtier's clients all draw the same keys, which is a documented difference.
    flags = [*memtier.without(line, ("--test-time", "--requests", "--rate-limiting", "--randomize")), "-n", str(each)]
    flags.append("--distinct-client-seed")
    own = [generator_path(), *memtier.translate([*flags, "--allow-errors"]).arguments]
    return _compare(*(_capture(host, port, argv) for argv in (own, [*own, "--seed", "1"], [reference, *flags])))


def check(file: ScenarioFile) -> str:
    """Sends the beginning of the preload and of each client's load, each to an empty server."""
    reference = shutil.which("memtier_benchmark")
    if not reference:
        raise UsageError("memtier_benchmark is not on the PATH; install it to compare with it")
    [workload] = file.table["workloads"].values()
    lines = filter(None, [workload["prefill"], workload["memtier"], *workload.get("beside", ())])
    with local_host() as host:
        folder, port = host.make_folder(), host.free_port()
        recipe = config.recipe(host.locate_server("redis@latest"), {}, folder, port, None)
        server = Daemon(host, folder, SERVER, recipe, [])
        try:
            server.await_port()
            counts = sum((_check_line(host, port, reference, parse_words(line)) for line in lines), Counter[str]())
        finally:
            server.kill()
    return ", ".join(f"{count:,} {what}" for what, count in counts.items())
