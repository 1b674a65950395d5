"""Starts a server from a snapshot, and says what came of it."""

from collections.abc import Iterator, Mapping

from respmeter.results.model import ResultWarning, SnapshotLoad
from respmeter.rig.daemons.daemon import Daemon
from respmeter.rig.host import disk
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.probes import Endpoint
from respmeter.rig.servers import info
from respmeter.rig.servers.backend import LOADING_SECONDS
from respmeter.scenario.tables.servers import Config

NOTABLE_SHARE = 0.01  # of the keys


def place(host: Host, snapshot: str, config: Config, data: str) -> None:
    host.call(disk.copy, snapshot, f"{data}/{config.get('dbfilename', 'dump.rdb')}")


def turn_on_aof(daemon: Daemon, endpoint: Endpoint) -> None:
    """A server that starts with AOF on ignores its snapshot. Returns when the first AOF is written."""

    def is_written() -> bool:
        told = info.parse_info(daemon.host.ask(endpoint, "INFO", "persistence"))
        return bool(info.failed_save(told, "BGREWRITEAOF")) or not info.is_saving(told, "BGREWRITEAOF")

    daemon.host.ask(endpoint, "CONFIG", "SET", "appendonly", "yes")
    daemon.wait_until(is_written, LOADING_SECONDS)


def describe(told: Mapping[str, str], seconds: float) -> SnapshotLoad:
    """`told` is the server's INFO just afterwards. Before Redis 7 it does not count the keys that it skipped."""
    skipped = told.get("rdb_last_load_keys_expired")
    return SnapshotLoad(
        seconds=round(seconds, 3),
        keys=info.key_count(told),
        expired=None if skipped is None else int(skipped) + int(told.get("expired_keys", 0)),
        evicted=int(told.get("evicted_keys", 0)),
    )


def warnings(load: SnapshotLoad) -> Iterator[ResultWarning]:
    total = load.keys + (load.expired or 0) + load.evicted
    if load.expired and load.expired >= NOTABLE_SHARE * total:
        yield ResultWarning(
            name="snapshot_expired",
            message=f"{load.expired:,} of the snapshot's {total:,} keys have expired since it was taken, so reads miss "
            "more often than they did then.",
            remedy="Take a fresh snapshot just before you measure.",
        )
    if load.evicted:
        yield ResultWarning(
            name="snapshot_evicted",
            message="The snapshot does not fit in maxmemory, so the server began to evict keys as soon as it had "
            "loaded them.",
            remedy="Raise maxmemory, unless your own server is as full.",
        )
