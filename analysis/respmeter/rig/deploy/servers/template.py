"""Any other server, started from a command template."""

import re
import shlex
from pathlib import PurePath

from respmeter.rig.deploy.certificates import CA, SERVER_PEM
from respmeter.rig.deploy.daemon import Recipe
from respmeter.rig.host.programs import Program
from respmeter.scenario.servers import Config, Server


def recipe(
    program: Program, server: Server, config: Config, data: str, address: str, port: int, tls_port: int | None
) -> Recipe:
    """Each directive of the config is added as --NAME VALUE. What is stored as its config is the command line."""
    fields = {"program": program.path, "host": address, "port": port, "dir": data, "tls_port": tls_port}
    fields |= {"cert": SERVER_PEM, "key": SERVER_PEM, "ca": CA}
    words = [*(server.command or ()), *((server.tls_command or ()) if tls_port else ())]
    argv = [re.sub(r"\{(\w+)\}", lambda match: str(fields[match[1]]), word) for word in words]
    for name, value in config.items():
        argv += [f"--{name}", *([value] if isinstance(value, str) else value)]
    return Recipe(PurePath(program.path).name, shlex.join(argv) + "\n", lambda _: argv, port)
