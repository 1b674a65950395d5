"""Changes a memtier_benchmark command line, and leaves it in memtier's flags."""

from collections.abc import Collection, Sequence

from respmeter.memtier.keys import read_keys
from respmeter.memtier.load import STAIRCASE, Load, read_load
from respmeter.memtier.parsing import scan
from respmeter.memtier.settings import read_settings


def without(arguments: Sequence[str], names: Collection[str]) -> tuple[str, ...]:
    """The other flags, by their long names."""
    return tuple(
        word
        for given in scan(arguments)
        if given.flag and given.flag.name not in names
        for word in ((given.flag.name, given.value) if given.flag.value else (given.flag.name,))
    )


def load_of(arguments: Sequence[str]) -> Load:
    settings = read_settings(arguments)
    return read_load(settings, read_keys(settings))


def shortened(lines: Sequence[Sequence[str]], seconds: float, requests: int) -> list[tuple[str, ...]]:
    """For lines that run at once: the briefest gets `seconds`, and the smallest about `requests` in all.

    The others keep their proportion to it, since a producer may have to outlast the consumers that block on it.
    A count stays a count: such a load often uses up the data that it reads.
    """
    loads = [load_of(line) for line in lines]
    briefest = min((load.seconds for load in loads if load.seconds), default=seconds)
    smallest = min((load.requests * load.clients for load in loads if load.requests), default=requests)
    return [
        (
            *without(line, ("--test-time", "--requests", *STAIRCASE)),
            *(
                ("--test-time", f"{load.seconds * min(seconds / briefest, 1):.3f}".rstrip("0").rstrip("."))
                if load.seconds
                else ("--requests", str(max(load.requests * min(requests, smallest) // smallest, 1)))
            ),
        )
        for line, load in zip(lines, loads, strict=True)
    ]
