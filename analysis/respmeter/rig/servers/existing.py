"""A server, cluster or proxy that is already running, such as a managed service. The rig sees only what INFO tells."""

import ipaddress
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from respmeter.errors import RunError
from respmeter.results.model import SERVER
from respmeter.rig.host import sampling
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.probes import CommandRefusedError, Endpoint
from respmeter.rig.host.sampling import CpuReading
from respmeter.rig.servers import info
from respmeter.rig.servers.backend import Backend
from respmeter.scenario.tables.servers import Server, is_tls, login_of


def endpoint_of(uri: str, cacert: str | None) -> Endpoint:
    parts, (user, password) = urlsplit(uri), login_of(uri)
    database, tls = int(parts.path.strip("/") or 0), is_tls(uri.lower())
    return Endpoint(parts.port or 6379, password, parts.hostname or "", user, database, tls, cacert)


def _node(asked: Endpoint, host: str | None, port: Any) -> Endpoint:
    """A node that announces no host is on that of the URI. One that announces an address has the URI's name."""
    if not host or host == "?":
        return replace(asked, port=int(port))
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return replace(asked, host=host, port=int(port))
    return replace(asked, host=host, port=int(port), server_name=asked.host)


class ExistingServer(Backend):
    def __init__(self, host: Host, copies: Mapping[str, str], server: Server, tls: bool) -> None:
        """`copies` leads from the name of a file to its copy on `host`."""
        super().__init__(host)
        if not (uri := server.tls_uri if tls else server.uri):  # or the default address would be taken, unguarded
            raise RunError(f"this setup needs a {'rediss' if tls else 'redis'}:// URI; give one, or choose another")
        self.entry = endpoint_of(uri, server.cacert)
        self._cacert = copies.get(server.cacert or "", server.cacert)

    @property
    def direct(self) -> Endpoint:
        return replace(self.entry, cacert=self._cacert)

    @cached_property
    def _cluster_primaries(self) -> list[Endpoint]:
        """Empty for a lone server or a proxy."""
        self.await_loaded(self.direct)
        told = self.info("", self.direct)
        is_cluster = told.get("cluster_enabled") == "1" or "cluster" in (
            told.get("redis_mode"),
            told.get("server_mode"),
        )
        if told and not is_cluster:
            return []
        try:
            ranges = self.host.ask(self.direct, "CLUSTER", "SLOTS")
            nodes = [_node(self.direct, *primary[:2]) for _, _, primary, *_ in sorted(ranges, key=lambda one: one[0])]
        except CommandRefusedError as error:
            if is_cluster:
                raise RunError(f"it is a cluster, but {error}; allow this user CLUSTER SLOTS") from error
            return []
        except (TypeError, ValueError, IndexError):  # not a layout
            nodes = []
        if is_cluster and not nodes:
            raise RunError("it is a node of a cluster that has no slots; create the cluster first")
        for node in (primaries := list(dict.fromkeys(nodes))):
            try:
                self.await_loaded(node)
            except RunError as error:
                raise RunError(f"its cluster announces a primary at {node.host}:{node.port}, but {error}") from error
        return primaries

    @cached_property
    def primaries(self) -> list[Endpoint]:  # type: ignore[override]
        """Every server behind the URI, none of them still loading. Raises RunError if they cannot be reached."""
        return self._cluster_primaries or [self.direct]

    @property
    def is_cluster(self) -> bool:
        return bool(self._cluster_primaries)

    def start(self) -> None:
        """Finds its primaries, which a failover may have changed since the last run."""
        _ = self.primaries

    def read_cpu(self) -> dict[str, CpuReading]:
        told = self.info_of_primaries()
        readings = [reading for fields in told if (reading := info.cpu(fields))]
        if len(readings) < len(told):
            return {}
        # After a restart the counter begins again, and after a failover the work is done by a node that is not asked.
        source = tuple(fields.get(name, "") for fields in told for name in ("run_id", "process_id", "role"))
        error = sum(reading.error_seconds for reading in readings)
        return {SERVER: replace(sampling.total(readings), error_seconds=error, source=source)}

    def read_memory(self) -> dict[str, int | None]:
        sizes = [fields.get("used_memory_rss", "") for fields in self.info_of_primaries("memory")]
        return {SERVER: sum(map(int, sizes)) or None if all(map(str.isdecimal, sizes)) else None}
