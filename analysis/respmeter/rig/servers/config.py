"""Redis and servers that take its config file: how to start one."""

import re
from pathlib import PurePath

from respmeter.rig.daemons.certificates import CA, SERVER_PEM, Security
from respmeter.rig.daemons.daemon import Recipe
from respmeter.rig.host.probes import LOOPBACK
from respmeter.rig.host.programs import Program
from respmeter.rig.servers import kvrocks
from respmeter.scenario.tables.servers import REPEATABLE, Config, ConfigValue, Server, lines_of

_SEVERAL_WORDS = REPEATABLE | {"replicaof", "slaveof"}
# Of Redis and Valkey, KeyDB, Kvrocks, and Dragonfly in both its spellings.
_THREAD_DIRECTIVES = ("io-threads", "server-threads", "workers", "proactor_threads", "proactor-threads")


def _quote(word: str) -> str:
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\x{byte:02x}" for byte in word.encode())
    return f'"{"".join(plain)}"'


def _lines(name: str, value: ConfigValue) -> str:
    if isinstance(value, str) and name in _SEVERAL_WORDS and value.strip():
        value = tuple("" if word in ('""', "''") else word for word in value.split())
    return "".join(" ".join([name, *map(_quote, words)]) + "\n" for words in lines_of(value))


def text_of(config: Config) -> str:
    return "".join(_lines(name, value) for name, value in config.items())


def milliseconds(seconds: float) -> str:
    return str(round(1000 * seconds))


def tls_config(security: Security, port: int, folder: str) -> Config:
    return {
        "tls-port": str(port),
        "tls-cert-file": f"{folder}/{SERVER_PEM}",
        "tls-key-file": f"{folder}/{SERVER_PEM}",
        "tls-ca-cert-file": f"{folder}/{CA}",
        "tls-auth-clients": "yes" if security.settings.mutual else "no",
        "tls-protocols": security.protocol,
        "tls-ciphers": security.cipher,
        "tls-ciphersuites": security.suite,
    }


def recipe(program: Program, config: Config, data: str, port: int, tls: tuple[Security, int, str] | None) -> Recipe:
    """The plain port is always open, for the rig's own questions. `tls` has the port, and the certificates' folder."""
    config = (tls_config(*tls) if tls else {}) | config
    if kvrocks.is_kvrocks(program):
        return kvrocks.recipe(program, config, data, port)
    own: Config = {"bind": LOOPBACK, "port": str(port), "dir": data, "save": "", "appendonly": "no"}
    own["repl-diskless-sync-delay"] = "0"  # or every replica first waits five seconds
    text = text_of(own | config)
    return Recipe(PurePath(program.path).name, text, lambda file: [program.path, file], port)


def has_aof(config: Config) -> bool:
    return str(config.get("appendonly", "no")).lower() == "yes"


def may_fork(config: Config) -> bool:
    return bool(config.get("save")) or has_aof(config)


def busy_threads(server: Server) -> int:
    """As its key `threads` says, or else a known directive in its config or its command."""
    flags = dict(re.findall(r"--([\w-]+)[= ](\d+)\b", " ".join(server.command or ())))
    told = [str(source.get(name, "")) for source in (server.config, flags) for name in _THREAD_DIRECTIVES]
    threads = server.threads or next((int(text) for text in told if text.isdecimal()), 0) or 1
    return threads + may_fork(server.config)
