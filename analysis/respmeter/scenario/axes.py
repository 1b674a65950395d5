"""Axes: a server or workload that mentions ${NAME} is repeated for each value of that axis."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

from respmeter.errors import UsageError
from respmeter.scenario import passwords
from respmeter.scenario.tables.limits import MOST_CHARACTERS, MOST_COPIES, MOST_RUNS
from respmeter.scenario.tables.section import key_name

Value = str | int | float | bool
_MENTION = re.compile(r"\$\{([\w-]+)\}")


def _text(value: Value) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _substitute(item: Any, chosen: Mapping[str, Value]) -> Any:
    if isinstance(item, dict):
        return {key: _substitute(value, chosen) for key, value in item.items()}
    if isinstance(item, list):
        return [_substitute(value, chosen) for value in item]
    if not isinstance(item, str):
        return item
    return _MENTION.sub(lambda match: _text(chosen[match[1]]) if match[1] in chosen else match[0], item)


def _check_size(entries: Mapping[str, Any], axes: Mapping[str, Sequence[Value]]) -> None:
    longest = {name: max(len(_text(value)) for value in values) for name, values in axes.items()}
    total = characters = 0
    for name, entry in entries.items():
        text = f"{name} {entry}"
        mentions = [axis for axis in _MENTION.findall(text) if axis in axes]
        copies = prod(len(axes[axis]) for axis in set(mentions))
        if copies > MOST_COPIES:
            raise UsageError(f"axes: they make over {MOST_COPIES} copies of {name}; give them fewer values")
        total += copies
        characters += copies * (len(text) + sum(longest[axis] for axis in mentions))
    if total > MOST_RUNS:
        raise UsageError(
            f"axes: they make {total:,} runs or more and the limit is {MOST_RUNS:,}; give them fewer values"
        )
    if characters > MOST_CHARACTERS:
        raise UsageError(f"axes: they make over {MOST_CHARACTERS >> 20} MiB of text; give them fewer or shorter values")


def _passwords_in(name: str, values: Sequence[Value], table: Mapping[str, Any]) -> set[str]:
    """What of an axis's values is a password, or part of one, once it is filled in."""
    users: list[Any] = []
    for section in (section for section in table.values() if isinstance(section, dict)):
        entries = {key: entry for key, entry in section.items() if f"${{{name}}}" in str(entry)}
        _check_size(entries, {name: values})
        users += entries.values()
    others, found = {"", *passwords.within(users)}, set[str]()
    for text in map(_text, values):
        if new := {*passwords.within(_substitute(users, {name: text})), *passwords.within(text, name)} - others:
            found |= {password if password in text else text for password in new}
    return found


def _labels(name: str, values: Sequence[Value], table: Mapping[str, Any]) -> dict[str, str]:
    """What stands for each value in a name. A password is known by its place in the list."""
    texts = list(map(_text, values))
    if not _passwords_in(name, values, table):
        return {text: text for text in texts}
    bare = [passwords.bare_uri(text) for text in texts if re.fullmatch(r"(redis|valkey)s?://\S+", text)]
    labels = bare if len(set(bare)) == len(texts) else [f"#{number}" for number in range(1, len(texts) + 1)]
    return dict(zip(texts, labels, strict=True))


def _expand(
    entries: Mapping[str, Any], axes: Mapping[str, Sequence[Value]], labels: Mapping[str, Mapping[str, str]]
) -> dict[str, Any]:
    _check_size(entries, axes)
    expanded, suffixes = {}, {}
    for name, entry in entries.items():
        mentioned = set(_MENTION.findall(f"{name} {entry}"))
        used = [axis for axis in axes if axis in mentioned]
        for values in product(*(axes[axis] for axis in used)):
            chosen = dict(zip(used, values, strict=True))
            shown = {axis: labels[axis][_text(value)] for axis, value in chosen.items()}
            unnamed = [axis for axis in used if len(axes[axis]) > 1 and f"${{{axis}}}" not in name]
            suffix = "".join(f" {axis}={shown[axis]}" for axis in unnamed)
            full_name = _substitute(name, shown) + suffix
            if full_name in expanded:
                raise UsageError(f"axes: two entries would both be named {full_name}; give each value once")
            expanded[full_name] = _substitute(entry, chosen)
            suffixes[full_name] = suffix
    # A copy takes its rate from the copy of its source that has the same values.
    for name, entry in expanded.items():
        if isinstance(entry, dict) and (source := f"{entry.get('rate_from')}{suffixes[name]}") in expanded:
            entry["rate_from"] = source
    return expanded


def _read_axes(key: str, table: Any) -> dict[str, list[Value]]:
    if not isinstance(table, dict):
        raise UsageError(f"{key}: expected a table, as in [{key}]")
    axes = {name: values if isinstance(values, list) else [values] for name, values in table.items()}
    for name, values in axes.items():
        if not values or not all(isinstance(value, Value) for value in values):
            raise UsageError(f"{key}.{name}: expected text or a number, or a list of them")
    return axes


def _keys(table: Mapping[str, Any]) -> dict[str, str]:
    return {key_name(key): key for key in table}


def _sources(table: Mapping[str, Any], flags: Sequence[str]) -> list[dict[str, list[Value]]]:
    """The values of axes, of quick_axes, and of the flags."""
    keys = _keys(table)
    axes, changes = (_read_axes(key, table.get(keys.get(key, key), {})) for key in ("axes", "quick_axes"))
    given: dict[str, list[Value]] = {flag.partition("=")[0]: [*flag.partition("=")[2].split(",")] for flag in flags}
    return [axes, changes, given]


def passwords_of(table: Mapping[str, Any], flags: Sequence[str] = ()) -> set[str]:
    """Those that any value of an axis would give, whether or not it is used."""
    found = (_passwords_in(*axis, table) for source in _sources(table, flags) for axis in source.items())
    return set[str]().union(*found) - {""}


def apply_axes(table: Mapping[str, Any], quick: bool, flags: Sequence[str]) -> dict[str, Any]:
    """`flags` are each NAME=VALUE,VALUE and replace the scenario's values."""
    keys = _keys(table)
    axes, changes, given = _sources(table, flags)
    for origin, names in (("quick_axes", changes), ("--axis", given)):
        for name, values in names.items():
            if name not in axes or "" in values:
                raise UsageError(
                    f"{origin}: expected NAME=VALUE for one of the scenario's axes "
                    f"({', '.join(axes) or 'it has none'}), not {name}"
                )
    axes |= (changes if quick else {}) | given

    labels = {name: _labels(name, values, table) for name, values in axes.items()}
    expanded = dict(table)
    for key in (keys[name] for name in ("servers", "workloads") if name in keys):
        expanded[key] = _expand(table[key], axes, labels) if isinstance(table[key], dict) else table[key]
    written = str([table.get(keys.get(key, key)) for key in ("servers", "workloads")])
    for name in axes:
        if f"${{{name}}}" not in written:
            raise UsageError(f"axes.{name}: no server or workload mentions ${{{name}}}; use it, or remove it")
    return expanded
