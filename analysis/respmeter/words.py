"""Splits a line into words as Redis does, in its config file and in redis-cli."""

import re

_BLANKS = re.compile(rb"\s*")
# A quote may open within a word, and must close it.
_WORD = re.compile(
    rb"""(?P<bare>[^ \t\r\n"']*+)(?:"(?P<double>(?:[^"\\]++|\\.)*+)"|'(?P<single>(?:\\'|[^'])*+)')?(?=\s|\Z)""",
    re.DOTALL,
)
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_CONTROLS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"a": b"\a"}


def _unescape(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 16)]) if match[1] else _CONTROLS.get(match[2], match[2])


def split_words(line: bytes) -> list[bytes] | None:
    """None if a quote is not closed, or no space follows it."""
    words = []
    at = 0
    while (blanks := _BLANKS.match(line, at)) and blanks.end() < len(line):
        if not (match := _WORD.match(line, blanks.end())):
            return None
        double = _ESCAPE.sub(_unescape, match["double"] or b"")
        words.append(match["bare"] + double + (match["single"] or b"").replace(b"\\'", b"'"))
        at = match.end()
    return words
