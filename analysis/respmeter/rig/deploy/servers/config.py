"""Redis and servers that take its config file: how to start one."""

from pathlib import PurePath

from respmeter.rig.deploy.certificates import CA, SERVER_PEM, Security
from respmeter.rig.deploy.daemon import Recipe
from respmeter.rig.host.probes import LOOPBACK
from respmeter.rig.host.programs import Program
from respmeter.scenario.servers import Config

# Directives whose text is several arguments. Any other value is one, whatever it holds.
_SEVERAL_WORDS = {"save", "client-output-buffer-limit", "loadmodule", "rename-command", "user", "replicaof", "slaveof"}


def _quote(word: str) -> str:
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\x{byte:02x}" for byte in word.encode())
    return f'"{"".join(plain)}"'


def _line(name: str, value: str | tuple[str, ...]) -> str:
    if isinstance(value, str):
        value = tuple(value.split()) if name in _SEVERAL_WORDS and value.strip() else (value,)
    return " ".join([name, *map(_quote, value)]) + "\n"


def _tls_config(security: Security, port: int, folder: str) -> Config:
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
    own: Config = {"bind": LOOPBACK, "port": str(port), "dir": data, "save": "", "appendonly": "no"}
    own["repl-diskless-sync-delay"] = "0"  # or every replica first waits five seconds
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
