"""What the rig may do to a server that it did not start."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from respmeter.errors import RunError, UsageError
from respmeter.rig.deploy.servers import info
from respmeter.rig.deploy.servers.existing import ExistingServer
from respmeter.rig.host.probes import CommandRefusedError
from respmeter.scenario.actions import Step


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Any other command is taken for a write.
_READS = _names(
    "PING ECHO TIME GET MGET EXISTS TYPE TTL PTTL STRLEN GETRANGE SCAN HGET HMGET HGETALL HKEYS HVALS HLEN LRANGE "
    "LINDEX LLEN SMEMBERS SISMEMBER SCARD ZRANGE ZSCORE ZRANK ZCARD XRANGE XLEN MULTI EXEC"
)
_ADMINISTERS = _names(
    "FLUSHALL FLUSHDB SWAPDB CONFIG DEBUG SHUTDOWN SAVE BGSAVE BGREWRITEAOF REPLICAOF SLAVEOF FAILOVER CLUSTER "
    "CLIENT ACL MODULE SCRIPT FUNCTION"
)


@dataclass(frozen=True)
class Permissions:
    writes: bool = False  # to a server that is not empty
    administration: bool = False


def _is_empty(server: ExistingServer) -> bool:
    """A server that will not say is not known to be."""
    try:
        sizes = [server.host.ask(endpoint, "DBSIZE") for endpoint in server.primaries]
        return not any(sizes) and not any(map(info.key_count, server.info_of_primaries("keyspace")))
    except CommandRefusedError:
        return False


def check(
    place: str, server: ExistingServer, commands: Iterable[str], steps: Sequence[Step], permissions: Permissions
) -> None:
    if action := next((step.action for step in steps if step.action), None):
        raise UsageError(f"{place}: the step {action} needs a server that respmeter starts; remove it, or the URI")
    names = {*commands, *(step.command[0].upper() for step in steps if step.command)}
    if (dangerous := sorted(names & _ADMINISTERS)) and not permissions.administration:
        raise UsageError(
            f"{place}: respmeter sends {dangerous[0]} only to a server that it started, unless --allow-admin"
        )
    try:
        empty = _is_empty(server)
    except RunError as error:
        raise UsageError(f"{place}: {error}; check the URI, its password and --cacert") from error
    if names - _READS and not empty and not permissions.writes:
        raise UsageError(
            f"{place}: the server is not known to be empty, and {min(names - _READS)} may overwrite its keys; "
            "--allow-writes accepts that"
        )
