"""Sentinels that watch a primary: the server's own program, started with --sentinel."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from respmeter.rig.daemons.certificates import Security
from respmeter.rig.daemons.daemon import Recipe
from respmeter.rig.host.probes import LOOPBACK
from respmeter.rig.host.programs import Program
from respmeter.rig.servers import config
from respmeter.rig.servers.node import Node
from respmeter.scenario.tables.servers import Config

MASTER = "respmeter"
# An election that nobody wins is held again after twice the failover-timeout, which is three minutes by default.
TIMEOUT_PER_DOWN_AFTER = 3
LEAST_TIMEOUT = 3


@dataclass(frozen=True)
class Group:
    """What the Sentinels of one primary have in common."""

    program: Program
    address: str
    shard: Sequence[Node]  # the primary first
    ports: Sequence[tuple[int, int]]  # of each Sentinel: the plain one, and the one that it announces
    security: Security | None
    down_after: float | None

    def _watch(self, index: int, password: str | None) -> list[tuple[str, ...]]:
        """Each is told of the others, which it would otherwise take seconds to find."""
        primary, *replicas = self.shard
        names = [f"{number + 1:040x}" for number in range(len(self.ports))]
        lines: list[tuple[str, ...]] = [
            ("myid", names[index]),
            ("monitor", MASTER, self.address, str(primary.port), str(len(names) // 2 + 1)),
            ("announce-ip", self.address),
            *(("known-replica", MASTER, self.address, str(replica.port)) for replica in replicas),
        ]
        for name, (_, port) in zip(names, self.ports, strict=True):
            lines += [("known-sentinel", MASTER, self.address, str(port), name)] * (name != names[index])
        if self.down_after:
            timeout = max(TIMEOUT_PER_DOWN_AFTER * self.down_after, LEAST_TIMEOUT)
            lines.append(("down-after-milliseconds", MASTER, config.milliseconds(self.down_after)))
            lines.append(("failover-timeout", MASTER, config.milliseconds(timeout)))
        return lines + ([("auth-pass", MASTER, password)] if password else [])

    def recipe(self, index: int, given: Config, folder: str, data: str) -> Recipe:
        """Of the server's config it takes only the password, which is its own too where others can reach it."""
        port, announced = self.ports[index]
        password = str(given.get("requirepass", ""))
        own: Config = {"bind": tuple(dict.fromkeys((LOOPBACK, self.address))), "port": str(port), "dir": data}
        own |= {"requirepass": password} if self.address != LOOPBACK else {}
        if self.security:
            own |= config.tls_config(self.security, announced, folder) | {"tls-replication": "yes"}
        text = config.text_of(own | {"sentinel": tuple(self._watch(index, password))})
        path = self.program.path
        return Recipe(PurePath(path).name, text, lambda file: [path, file, "--sentinel"], port)


def _table(pairs: Sequence[str]) -> dict[str, str]:
    return dict(zip(pairs[::2], pairs[1::2], strict=True))


def is_ready(sentinel: Node) -> bool:
    """Whether it could fail over now."""
    replicas, others = (map(_table, sentinel.ask("SENTINEL", kind, MASTER)) for kind in ("REPLICAS", "SENTINELS"))
    return (
        _table(sentinel.ask("SENTINEL", "MASTER", MASTER))["flags"] == "master"
        and all((one["flags"], one["master-link-status"]) == ("slave", "ok") for one in replicas)
        and all(one["flags"] == "sentinel" for one in others)
    )


def primary_ports(asked: Node) -> set[int]:
    return {int(asked.ask("SENTINEL", "GET-MASTER-ADDR-BY-NAME", MASTER)[1])}
