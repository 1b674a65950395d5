"""Reads what a server says about itself: its INFO, and its log."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from respmeter.results.model import Span
from respmeter.rig.host.sampling import CpuReading

_LOG_LINE = re.compile(r"^\d+:(?:\d+:)?[MS] (\d+ \w+ \d+ [\d:.]+) . (.*)$", re.MULTILINE)
_UNPREFIXED = ("bgsave_in_progress", "last_bgsave_status")  # Kvrocks leaves out their rdb_
# Name: how the log says that it began, and that it ended.
_FORKS = {
    "snapshot": ("Background saving started", "Background saving terminated"),
    "AOF rewrite": ("Background append only file rewriting started", "Background AOF rewrite terminated"),
}
# Counts and sizes, unlike ratios, durations, peaks, settings and states.
_ADDS_UP = re.compile(
    r"total_(?!system).*|keyspace_.*|.*_(keys|clients|connections|size|saves|rewrites|since_last_save)"
    r"|(used_memory|mem_)(?!.*(peak|perc|ratio)).*"
)
# Command: the fields of INFO that say that its work is still to end, and those that say how it ended.
SAVES = {
    "BGSAVE": (("rdb_bgsave_in_progress", "bgsave_in_progress"), ("rdb_last_bgsave_status", "last_bgsave_status")),
    "BGREWRITEAOF": (("aof_rewrite_in_progress", "aof_rewrite_scheduled"), ("aof_last_bgrewrite_status",)),
}


def is_saving(info: Mapping[str, str], command: str) -> bool:
    return command in SAVES and any(info.get(name, "0") != "0" for name in SAVES[command][0])


def failed_save(info: Mapping[str, str], command: str) -> str | None:
    """The line of INFO that says that the last such save failed."""
    names = SAVES[command][1] if command in SAVES else ()
    return next((f"{name}:err" for name in names if info.get(name) == "err"), None)


def parse_info(text: str) -> dict[str, str]:
    fields = dict(line.split(":", 1) for line in text.splitlines() if ":" in line and not line.startswith("#"))
    return {f"rdb_{name}": fields[name] for name in _UNPREFIXED if name in fields} | fields


def combined(told: Sequence[Mapping[str, str]], name: str) -> str | None:
    """A field of several primaries: the sum of a count or size, and otherwise each value that they have."""
    if not told or not all(name in fields for fields in told):
        return None
    values = [fields[name] for fields in told]
    if _ADDS_UP.fullmatch(name) and all(map(str.isdecimal, values)):
        return str(sum(map(int, values)))
    # Two shards with as many keys must not read as one.
    return " / ".join(values if re.fullmatch(r"db\d+", name) else dict.fromkeys(values))


def counters(info: Mapping[str, str]) -> dict[str, int]:
    """The counts that the generator's are held against. A command has "calls:NAME" and "usec:NAME"."""
    names = ("keyspace_hits", "keyspace_misses", "total_error_replies", "total_forks")
    counts = {name: int(info[name]) for name in names if info.get(name, "").isdecimal()}
    for key, value in info.items():
        if key.startswith("cmdstat_"):
            fields = dict(field.split("=", 1) for field in value.split(",") if "=" in field)
            for field in sorted(fields.keys() & {"calls", "usec"}):
                name = f"{field}:{key.removeprefix('cmdstat_').partition('|')[0].upper()}"
                counts[name] = counts.get(name, 0) + int(fields[field])
    return counts


def cpu(info: Mapping[str, str]) -> CpuReading | None:
    """With its children's, and with the error that its way of writing seconds allows."""
    names = [f"used_cpu_{mode}{whose}" for whose in ("", "_children") for mode in ("user", "sys")]
    found = {name: match for name in names if (match := re.fullmatch(r"(\d+)\.?(\d*)", info.get(name, "")))}
    if not found.keys() >= set(names[:2]):
        return None
    fractions = [match[2] for match in found.values()]
    seconds = dict.fromkeys(names, 0.0) | {name: float(match[0]) for name, match in found.items()}
    # Dragonfly does not pad its microseconds, so that 3.05 s is written 3.50000.
    unpadded = {name: int(match[1]) + int(match[2] or 0) / 1e6 for name, match in found.items()}
    if not "".join(fractions).strip("0"):
        error = 1.0
    elif "dragonfly_version" in info:
        seconds, error = seconds | unpadded, 1e-6
    elif (widths := set(map(len, fractions))) in ({2}, {3}):
        error = 10.0 ** -min(widths)
    else:  # a short fraction may lack zeros at either end
        error = 1e-6 + sum(abs(seconds[name] - unpadded[name]) for name in found if len(found[name][2]) < 6)
    user, system = (seconds[name] + seconds[f"{name}_children"] for name in names[:2])
    return CpuReading(user + system, user, system, error_seconds=error)


def key_count(info: Mapping[str, str]) -> int:
    return sum(
        int(match[1])
        for name, text in info.items()
        if re.fullmatch(r"db\d+", name) and (match := re.match(r"keys=(\d+)", text))
    )


def forks(log: str, began: float, seconds: float) -> list[Span]:
    """Within a window that began at this Unix time. The server must log in UTC."""
    found = []
    open_since: dict[str, float] = {}
    for stamp, text in _LOG_LINE.findall(log):
        for name, (starts, ends) in _FORKS.items():
            if text.startswith((starts, ends)):
                at = datetime.strptime(stamp, "%d %b %Y %H:%M:%S.%f").replace(tzinfo=UTC).timestamp() - began
                if text.startswith(starts):
                    open_since[name] = at
                elif name in open_since:
                    found.append((name, open_since.pop(name), at))
    found += [(name, start, seconds) for name, start in open_since.items()]
    within = [(name, max(start, 0), min(end, seconds)) for name, start, end in found if start < seconds and end > 0]
    return [Span(name=name, start=round(start, 3), seconds=round(end - start, 3)) for name, start, end in within]
