"""The flags that give values their size and content."""

import re

from respmeter.memtier.native import NativeLine
from respmeter.memtier.settings import Settings

_MOST_BYTES = 2**30


def add_values(settings: Settings, line: NativeLine) -> None:
    settings.refuse_together("--data-size", "--data-size-range", "--data-size-list")
    by_key = settings.choice("--data-size-pattern", ("R", "S")) == "S"
    if "--data-size-range" in settings:
        low, high = settings.span("--data-size-range")
        if low < 1 or high > _MOST_BYTES:
            raise settings.malformed("--data-size-range", f"sizes from 1 to {_MOST_BYTES}")
        line.add("-d", f"{low}-{high}")
        if by_key and low < high:
            line.add("--size-by-key")
    elif "--data-size-list" in settings:
        line.add("-d", _size_list(settings))
        line.note("--data-size-list: sizes are drawn at random by weight, not taken in turn.")
    else:
        line.add("-d", settings.count("--data-size", 32, high=_MOST_BYTES))
    line.add(*(["--random-data"] if "--random-data" in settings else ["--data-fill", "x"]))


def _size_list(settings: Settings) -> str:
    items = [
        re.fullmatch(r"([0-9]{1,10}):([0-9]{1,10})", item) for item in settings.text("--data-size-list").split(",")
    ]
    weighted = [item for item in items if item and int(item[2])]
    if not all(items) or not weighted or not all(1 <= int(item[1]) <= _MOST_BYTES for item in weighted):
        raise settings.malformed("--data-size-list", f"sizes from 1 to {_MOST_BYTES} with weights, as in 32:9,1024:1")
    return ",".join(item[0] for item in weighted)
