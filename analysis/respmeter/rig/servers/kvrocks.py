"""Kvrocks, whose config file looks like Redis's but has its own directives and quoting."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from respmeter.errors import RunError
from respmeter.rig.daemons.daemon import Daemon, Recipe
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.probes import LOOPBACK, Endpoint
from respmeter.rig.host.programs import Program
from respmeter.scenario.tables.servers import Config, lines_of

_NAMES = {"io-threads": "workers", "replicaof": "slaveof"}
# Redis's ways to ask for what Kvrocks does anyway.
_ALREADY_SO = {"save": "", "appendonly": "no", "io-threads-do-reads": "yes", "tls-auth-clients": "yes"}
_LOG_BYTES = 1 << 20


def is_kvrocks(program: Program) -> bool:
    return program.version.startswith("kvrocks")


def _line(name: str, words: Sequence[str]) -> str:
    joined = words[0] if len(words) == 1 else " ".join(word or '""' for word in words)
    text = joined.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'{name} "{text}"\n'


def recipe(program: Program, config: Config, data: str, port: int) -> Recipe:
    directives: Config = {"bind": LOOPBACK, "port": str(port), "dir": data, "log-dir": "stdout"}
    directives |= {_NAMES.get(name, name): value for name, value in config.items() if _ALREADY_SO.get(name) != value}
    text = "".join(_line(name, words) for name, value in directives.items() for words in lines_of(value))
    return Recipe(PurePath(program.path).name, text, lambda file: [program.path, "-c", file], port)


def check_directives(daemon: Daemon, config: Config) -> None:
    """Where Redis would not start, Kvrocks goes on, and a study of appendfsync would compare it with itself."""
    unknown = re.findall(r"'(\S+)' at line \S+ is not a valid configuration key", daemon.log(_LOG_BYTES))
    harmless = {name for name, value in config.items() if _ALREADY_SO.get(name) == value}
    if ignored := sorted(set(unknown) - harmless):
        raise RunError(f"Kvrocks has no directive {', '.join(ignored)}; give it a config in the terms of kvrocks.conf")


def join_cluster(host: Host, nodes: Sequence[tuple[Endpoint, int, range]], address: str) -> None:
    """Its nodes do not gossip, so each is told the whole layout. A node is given with its public port and slots."""
    names = [f"{number:040x}" for number in range(1, len(nodes) + 1)]
    layout = "\n".join(
        f"{name} {address} {port} master - {slots[0]}-{slots[-1]}"
        for name, (_, port, slots) in zip(names, nodes, strict=True)
    )
    for name, (endpoint, _, _) in zip(names, nodes, strict=True):
        host.ask(endpoint, "CLUSTERX", "SETNODEID", name)
        host.ask(endpoint, "CLUSTERX", "SETNODES", layout, "1")
