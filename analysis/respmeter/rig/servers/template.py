"""Any other server, started from a command template."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath

from respmeter.rig.daemons.certificates import CA, SERVER_PEM
from respmeter.rig.daemons.daemon import Recipe
from respmeter.rig.host.programs import Program
from respmeter.scenario.tables.servers import Config, Server, lines_of

_CONFIG_FLAG = ("--{name}", "{value}")


def _filled(words: Iterable[str], fields: Mapping[str, object]) -> list[str]:
    return [re.sub(r"\{(\w+)\}", lambda match: str(fields[match[1]]), word) for word in words]


def _flags(form: Iterable[str], config: Config) -> Iterator[str]:
    for name, value in config.items():
        for words in lines_of(value):
            for part in form:
                yield from words if part == "{value}" else _filled([part], {"name": name, "value": " ".join(words)})


def recipe(
    program: Program,
    server: Server,
    config: Config,
    data: str,
    address: str,
    port: int,
    tls_port: int | None,
    folder: str,
) -> Recipe:
    """`folder` has the certificates. What is stored as its config is the command line."""
    fields = {"program": program.path, "host": address, "port": port, "dir": data, "tls_port": tls_port}
    fields |= {"cert": f"{folder}/{SERVER_PEM}", "key": f"{folder}/{SERVER_PEM}", "ca": f"{folder}/{CA}"}
    argv = _filled([*(server.command or ()), *((server.tls_command or ()) if tls_port else ())], fields)
    argv += _flags(server.config_flag or _CONFIG_FLAG, config)
    return Recipe(PurePath(program.path).name, shlex.join(argv) + "\n", lambda _: argv, port)
