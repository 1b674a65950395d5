"""Keeps the files that a server writes inside its private folder."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from respmeter.errors import UsageError
from respmeter.scenario import passwords

# They name files that are only read, or hold text that merely looks like a path.
_EXEMPT = re.compile(r"loadmodule|aclfile|tls[-_].*(file|dir)|user|masteruser|primaryuser|proc-title-template")


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from re.split(r"[\s,=]+", value)
    else:
        for item in value:
            yield from _words(item)


def outside_path(name: str, value: Any) -> PurePosixPath | None:
    """Judges values and not names, since each server has directives of its own."""
    if _EXEMPT.fullmatch(name) or any(passwords.within(value, name)):
        return None
    return next((path for path in map(PurePosixPath, _words(value)) if path.is_absolute() or ".." in path.parts), None)


def check(place: str, config: Mapping[str, Any]) -> None:
    for name, value in config.items():
        if path := outside_path(name, value):
            raise UsageError(
                f"{place}.{name}: {path} is outside the server's private folder; give a plain file name, "
                "and choose the disk with the server's key folder"
            )
