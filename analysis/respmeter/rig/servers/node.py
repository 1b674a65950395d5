"""One process of a server that the rig starts: a primary, a replica or a Sentinel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from respmeter.rig.daemons.daemon import Daemon, Recipe
from respmeter.rig.host.probes import Endpoint
from respmeter.rig.servers.info import parse_info
from respmeter.scenario.tables.servers import Config


@dataclass(frozen=True)
class Node:
    daemon: Daemon
    endpoint: Endpoint  # for the rig's own questions
    port: int  # that it announces; TLS if it has one
    recipe: Callable[[Config, str, str], Recipe]  # from the config, the certificates' folder and the data's

    def ask(self, *command: str) -> Any:
        return self.daemon.host.ask(self.endpoint, *command)

    def info(self, *command: str) -> dict[str, str]:
        return parse_info(str(self.ask(*command)))
