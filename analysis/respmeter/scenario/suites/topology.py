"""The names that Redis's benchmark suites give to arrangements of servers."""

import re
from typing import Any

from respmeter.errors import UsageError

_NAME = re.compile(
    r"oss-cluster-0*(?P<primaries>[1-9]\d?)-primaries"
    r"|oss-standalone(?:-(?P<replicas>\d\d?)-replicas)?(?:-0*(?P<threads>[1-9]\d{0,2})-io-threads)?"
    r"(?P<persistence>-rdb|-aof-everysec)?"
)
_PERSISTENCE = {"-rdb": {"save": "10 1000"}, "-aof-everysec": {"appendonly": "yes", "appendfsync": "everysec"}}


def arranged(server: dict[str, Any], name: str, place: str) -> dict[str, Any]:
    """A server's table with what the topology asks for."""
    parts = _NAME.fullmatch(name.strip().lower())
    if not parts:
        raise UsageError(
            f"{place}: respmeter cannot start the topology {name}; give --topology oss-cluster-N-primaries, or "
            "oss-standalone followed by any of -NN-replicas, -NN-io-threads, and -rdb or -aof-everysec"
        )
    threads = {"io-threads": parts["threads"], "io-threads-do-reads": "yes"} if parts["threads"] else {}
    return server | {
        "topology": parts[0],
        "cluster": int(parts["primaries"] or 0),
        "replicas": int(parts["replicas"] or 0),
        "config": server["config"] | threads | _PERSISTENCE.get(parts["persistence"], {}),
    }
