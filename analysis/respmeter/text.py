"""Text between users and the program: the paths and files that they give, and the numbers that they are told."""

import logging
import os
import re
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

from respmeter.errors import UsageError

# Tried in this order where no byte order mark decides. Excel saves the second. The last takes any bytes, which keeps
# the library from guessing by statistics, as that misreads short files.
_ENCODINGS = ["utf-8", "windows-1252", "iso-8859-1"]

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it calls an empty file undecodable


def user_path(name: str | os.PathLike[str]) -> Path:
    """With ~ expanded. As in a shell, the name of an unknown user stays, and so names a file that is not there."""
    if "\0" in str(name):
        raise UsageError(f"a path cannot hold a NUL, as {str(name)!r} does; remove it")
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def as_typed(number: float) -> str:
    """A setting with all its digits and no exponent, and without the noise that a change of unit leaves."""
    return f"{Decimal(f'{number:.15g}'):f}"


def clock_time(seconds: float) -> str:
    return str(timedelta(seconds=round(max(seconds, 0)))) if seconds < 100 * 365 * 86400 else "over a century"


def read_text(path: Path, largest: int, kind: str) -> str:
    """With \\n for every line ending. No `kind` of file has over `largest` bytes. A binary one keeps its NULs."""
    try:
        with path.open("rb") as file:
            data = file.read(largest + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}; give the path of a {kind}") from error
    if len(data) > largest:
        raise UsageError(f"{path} is over {largest >> 20} MiB, which no {kind} is; check the path")
    from bs4.dammit import UnicodeDammit  # slow to import, and user_path is needed everywhere

    decoded = UnicodeDammit(data, user_encodings=_ENCODINGS)
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding
    if text and encoding in _ENCODINGS[1:] and "\0" not in text:
        note = "note: %s is not UTF-8, so it was read as %s; if that garbles a letter, save it as UTF-8"
        logging.getLogger(__name__).warning(note, path, encoding)
    return re.sub(r"\r+\n|\r", "\n", text)


def parse_labels(given: Iterable[str] | None) -> dict[str, str]:
    labels: dict[str, str] = {}
    for text in given or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and text.isprintable()):
            raise UsageError(f"--label: expected NAME=VALUE on one line, such as commit=1a2b3c, not {text!r}")
        if labels.setdefault(name, value) != value:
            raise UsageError(f"--label: {name} has two values; give it once")
    return labels
