"""How large a scenario may be. A small file can stand for a huge one, so each limit is checked before expanding."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import yaml

from respmeter.errors import UsageError

MOST_REPEATS = 1000
MOST_RUNS = 100_000
MOST_COPIES = 1000  # of one server or workload
MOST_CHARACTERS = 64 << 20
MOST_VALUES = 1_000_000
DEEPEST = 32

_TOO_DEEP = f"it is nested over {DEEPEST} levels deep, which no scenario is; check the path"


def _check_tree(root: Any, children: Callable[[Any], Iterable[Any]]) -> None:
    level, values = [root], 0
    for _ in range(DEEPEST):
        below: list[Any] = []
        for item in level:
            below += children(item)
            if values + len(below) > MOST_VALUES:
                raise UsageError(f"it stands for over {MOST_VALUES:,} values; use fewer, or fewer aliases")
        level, values = below, values + len(below)
    if level:
        raise UsageError(_TOO_DEEP)


def check_toml(text: str) -> None:
    """The parser's memory grows with the square of a dotted key's length."""
    if re.search(r"^(?:[^.=#\n]+\.){1000}", text, re.MULTILINE):
        raise UsageError(_TOO_DEEP)


def check_table(table: Any) -> None:
    def children(item: Any) -> Iterable[Any]:
        if isinstance(item, int) and item.bit_length() > 4096:  # in hexadecimal, it can be too long to print
            raise UsageError("a number in it has over 1,000 digits; shorten it")
        return item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()

    _check_tree(table, children)


def check_yaml(root: yaml.Node | None) -> None:
    """An alias counts as all that it stands for."""
    characters = 0

    def children(node: yaml.Node | None) -> Iterable[yaml.Node]:
        nonlocal characters
        if isinstance(node, yaml.ScalarNode) and (characters := characters + len(node.value)) > MOST_CHARACTERS:
            raise UsageError(f"it stands for over {MOST_CHARACTERS >> 20} MiB of text; use fewer aliases")
        if isinstance(node, yaml.MappingNode):
            return [part for pair in node.value for part in pair]
        return node.value if isinstance(node, yaml.SequenceNode) else ()

    _check_tree(root, children)
