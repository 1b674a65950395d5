"""Makes a redis.conf of what a running server says of itself."""

import json
import re
from collections.abc import Iterator, Mapping

from respmeter.rig.host import probes
from respmeter.rig.host.probes import CommandRefusedError, Endpoint

# Those that bear on speed or memory. Many of the rest name the machine or hold passwords, and many exist in one
# version only, which would keep the file from another.
_WANTED = re.compile(
    r"maxmemory(-policy|-samples|-clients)?|maxclients|databases|lfu-.*|lazyfree-.*|activedefrag|activerehashing"
    r"|active-expire-effort|active-defrag-(ignore-bytes|threshold-.*|cycle-m..|max-scan-fields)"
    r"|save|rdbcompression|rdbchecksum|appendonly|appendfsync|no-appendfsync-on-rewrite|auto-aof-.*"
    r"|aof-use-rdb-preamble|io-threads(-do-reads)?|server-threads|hz|dynamic-hz|timeout|tcp-(backlog|keepalive)"
    r"|(hash|list|set|zset)-max-.*|list-compress-depth|hll-sparse-max-bytes|stream-node-max-.*|notify-keyspace-events"
    r"|client-(output|query)-buffer-limit|proto-max-bulk-len|slowlog-(log-slower-than|max-len)"
    r"|latency-(tracking|monitor-threshold)"
    r"|lua-time-limit|tracking-table-max-keys|repl-backlog-size"
)
_WORDS_PER_LINE = {"save": 2, "client-output-buffer-limit": 4}


def ask(endpoint: Endpoint) -> dict[str, str]:
    """Empty if CONFIG is forbidden or renamed, as on most managed services."""
    try:
        reply = probes.ask(endpoint, ["CONFIG", "GET", "*"], 10)
    except CommandRefusedError:
        return {}
    return dict(zip(reply[::2], reply[1::2], strict=False)) if isinstance(reply, list) else {}


def from_info(told: Mapping[str, str]) -> dict[str, str]:
    found = {name.replace("_", "-"): told[name] for name in ("maxmemory", "maxmemory_policy") if name in told}
    return found | {"appendonly": "yes" if told.get("aof_enabled") == "1" else "no", "save": ""}


def _lines(name: str, value: str) -> Iterator[str]:
    if name in _WORDS_PER_LINE and (words := value.split()):
        step = _WORDS_PER_LINE[name]
        yield from (" ".join([name, *words[at : at + step]]) for at in range(0, len(words), step))
    else:
        yield f"{name} {value if re.fullmatch(r'[A-Za-z0-9.-]+', value) else json.dumps(value)}"


def as_conf(settings: Mapping[str, str]) -> str:
    """Of two names for one setting, the newer is written."""
    names = [name for name in sorted(settings) if _WANTED.fullmatch(name)]
    names = [name for name in names if "ziplist" not in name or name.replace("ziplist", "listpack") not in settings]
    return "".join(f"{line}\n" for name in names for line in _lines(name, str(settings[name])))
