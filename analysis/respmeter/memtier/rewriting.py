"""Changes a memtier_benchmark command line, and leaves it in memtier's flags."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from respmeter.memtier.load import STAIRCASE, MemtierLoad, read_load
from respmeter.memtier.native import NativeLine
from respmeter.memtier.parsing import scan
from respmeter.memtier.settings import read_settings
from respmeter.memtier.workload.commands import read_commands
from respmeter.memtier.workload.data_import import imports_keys
from respmeter.memtier.workload.keys import read_keys
from respmeter.memtier.workload.mix import Command
from respmeter.memtier.workload.set_get import read_set_get
from respmeter.memtier.workload.values import add_values

_NAMES_KEY = re.compile(r"\S+ \S*__key__")
_OVERWRITES = re.compile(r"(SET|SETEX|SETBIT) ", re.IGNORECASE)
_ADDS_ONCE = re.compile(r"(HSET|SADD|ZADD) (?!.*\bINCR\b)", re.IGNORECASE)
_VARIED_VALUES = ("--random-data", "--data-size-range", "--data-size-list")


def without(arguments: Sequence[str], names: Collection[str]) -> tuple[str, ...]:
    """The other flags, by their long names."""
    return tuple(
        word
        for given in scan(arguments)
        if given.flag and given.flag.name not in names
        for word in ((given.flag.name, given.value) if given.flag.value else (given.flag.name,))
    )


def load_of(arguments: Sequence[str]) -> MemtierLoad:
    settings = read_settings(arguments)
    return read_load(settings, read_keys(settings))


def request_bytes(arguments: Sequence[str]) -> int:
    """Roughly, of the largest request."""
    settings, line = read_settings(arguments), NativeLine()
    add_values(settings, line)
    value = max(map(int, re.findall(r"(?:^|[-,])(\d+)", line.arguments[1])))
    texts = [given.text("--command") for given in settings.commands] or ["SET __key__ __data__"]
    return max(len(text) + value * text.count("__data__") for text in texts)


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


@dataclass(frozen=True)
class Pass:
    """A load's first time through its keys."""

    keys: int
    requests: int  # of each client
    is_enough: bool  # since later passes only write again what this one wrote


def _repeats_itself(command: Command, varied_values: bool) -> bool:
    """A value that varies may be a new member each time."""
    same_members = _ADDS_ONCE.match(command.template) and not (varied_values and "__data__" in command.template)
    return bool(same_members or _OVERWRITES.match(command.template))


def first_pass(arguments: Sequence[str]) -> Pass | None:
    """None unless the load names every key of its range, each as the key of a command.

    A timed load that only repeats itself is taken to mean that, though a slow machine might not get so far.
    """
    settings = read_settings(arguments)
    commands = (read_commands if settings.commands else read_set_get)(settings, NativeLine()).commands
    if (
        imports_keys(settings)
        or not commands
        or not all(
            command.pattern == "P" and command.key_count == 1 and _NAMES_KEY.match(command.template)
            for command in commands
        )
    ):
        return None
    keys, load, weights = read_keys(settings), load_of(arguments), [command.weight for command in commands]
    requests = math.ceil(len(keys) / load.clients / min(weights)) * sum(weights)
    varied = any(name in settings for name in _VARIED_VALUES)
    is_enough = all(_repeats_itself(command, varied) for command in commands)
    return Pass(len(keys), requests, is_enough) if requests <= load.requests or (load.seconds and is_enough) else None
