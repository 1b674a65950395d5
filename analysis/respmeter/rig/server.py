"""Redis and servers that take its config file: how to start one, and how to read its INFO."""

from collections.abc import Mapping
from pathlib import PurePath

from respmeter.rig.certificates import CA, SERVER_PEM, Security
from respmeter.rig.daemon import Recipe
from respmeter.rig.probes import LOOPBACK
from respmeter.rig.programs import Program
from respmeter.scenario.schema import Config

# Directives whose text is several arguments. Any other value is one, whatever it holds.
_SEVERAL_WORDS = {"save", "client-output-buffer-limit", "loadmodule", "rename-command", "user", "replicaof", "slaveof"}


def _quote(word: str) -> str:
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\x{byte:02x}" for byte in word.encode())
    return f'"{"".join(plain)}"'


def _line(name: str, value: str | tuple[str, ...]) -> str:
    if isinstance(value, str):
        value = tuple(value.split()) if name in _SEVERAL_WORDS and value.strip() else (value,)
    return " ".join([name, *map(_quote, value)]) + "\n"


def _tls_config(security: Security, port: int) -> Config:
    return {
        "tls-port": str(port),
        "tls-cert-file": SERVER_PEM,
        "tls-key-file": SERVER_PEM,
        "tls-ca-cert-file": CA,
        "tls-auth-clients": "yes" if security.settings.mutual else "no",
        "tls-protocols": security.protocol,
        "tls-ciphers": security.cipher,
        "tls-ciphersuites": security.suite,
    }


def recipe(program: Program, config: Config, port: int, tls: tuple[Security, int] | None) -> Recipe:
    """The plain port is always open, for the rig's own questions."""
    own: Config = {"bind": LOOPBACK, "port": str(port), "save": "", "appendonly": "no"}
    if program.major >= 7:
        own["enable-debug-command"] = "no"
    directives = own | (_tls_config(*tls) if tls else {}) | config
    text = "".join(_line(name, value) for name, value in directives.items())
    return Recipe(PurePath(program.path).name, text, lambda file: [program.path, file], port)


def may_fork(config: Config) -> bool:
    return bool(config.get("save")) or str(config.get("appendonly", "no")).lower() == "yes"


def busy_threads(config: Config) -> int:
    threads = str(config.get("io-threads") or config.get("server-threads") or 1)
    return (int(threads) if threads.isdecimal() else 1) + may_fork(config)


def parse_info(text: str) -> dict[str, str]:
    return dict(line.split(":", 1) for line in text.splitlines() if ":" in line and not line.startswith("#"))


def counters(info: Mapping[str, str]) -> dict[str, int]:
    """The counts that the generator's are held against. A command's calls are under "calls:NAME"."""
    names = ("keyspace_hits", "keyspace_misses", "total_error_replies", "total_forks")
    counts = {name: int(info[name]) for name in names if info.get(name, "").isdecimal()}
    for key, value in info.items():
        if key.startswith("cmdstat_"):
            fields = dict(field.split("=", 1) for field in value.split(",") if "=" in field)
            name = "calls:" + key.removeprefix("cmdstat_").partition("|")[0].upper()
            counts[name] = counts.get(name, 0) + int(fields.get("calls", 0))
    return counts
