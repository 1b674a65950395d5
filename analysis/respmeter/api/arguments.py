"""Python's values as the words of flags, so that what checks a flag checks an argument too."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from respmeter.text import user_path

StrPath = str | os.PathLike[str]
Several = StrPath | Iterable[StrPath]  # for a flag that may be repeated
Pairs = str | Iterable[str] | Mapping[str, object]  # for one that takes NAME=VALUE


def word(value: object) -> str:
    """A Path drops the ./ of ./redis-server, which would then name an installed program."""
    return str(user_path(value).absolute()) if isinstance(value, os.PathLike) else str(value)


def optional_word(value: object) -> str | None:
    return None if value is None else word(value)


def words(given: object) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{name}={','.join(words(value))}" for name, value in given.items()]
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(map(word, given))
    return [] if given is None else [word(given)]


def paths(given: Several) -> list[Path]:
    return list(map(user_path, words(given)))


def optional_path(given: StrPath | None) -> Path | None:
    return None if given is None else user_path(given)
