"""Splits a command line into flags and values by the rules of getopt_long."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from respmeter.errors import UsageError
from respmeter.memtier.flags import OWN, REFUSED, SUPPORTED, Flag

_BY_NAME = {flag.name: flag for flag in SUPPORTED + REFUSED}
_BY_LETTER = {flag.letter: flag for flag in _BY_NAME.values() if flag.letter}
_BY_NAME["--host"] = _BY_LETTER["h"] = _BY_NAME["--server"]
# Ours are matched only in full, so that they make none of memtier's abbreviations ambiguous.
_IN_FULL = _BY_NAME | {flag.name: flag for flag in OWN}


@dataclass(frozen=True)
class Given:
    flag: Flag | None  # None for a word that belongs to no flag
    value: str


def scan(arguments: Sequence[str]) -> Iterator[Given]:
    words = iter(arguments)
    for word in words:
        if word == "--":
            yield from (Given(None, rest) for rest in words)
        elif word.startswith("--"):
            yield _take_long(word, words)
        elif word.startswith("-") and word != "-":
            yield from _take_letters(word, words)
        else:
            yield Given(None, word)


def wants_help(arguments: Sequence[str]) -> bool:
    """Whether --help is there as a flag, not as another flag's value. A lone -h asks for it too."""
    try:
        return list(arguments) == ["-h"] or any(given.flag is _BY_NAME["--help"] for given in scan(arguments))
    except UsageError:
        return "--help" in arguments


def _find_long(name: str) -> Flag:
    if name in _IN_FULL:
        return _IN_FULL[name]
    matches = sorted(full for full in _BY_NAME if full.startswith(name))
    if not matches:
        raise UsageError(f"{name}: unknown flag; `respmeter memtier --help` lists them")
    if len(matches) > 1:
        raise UsageError(f"{name}: ambiguous; write one of {', '.join(matches)}")
    return _BY_NAME[matches[0]]


def _take_long(word: str, words: Iterator[str]) -> Given:
    name, equals, value = word.partition("=")
    flag = _find_long(name)
    if equals and not flag.value:
        raise UsageError(f"{flag.name}: takes no value; drop the = and what follows it")
    return Given(flag, _take_value(flag, words) if flag.value and not equals else value)


def _take_letters(word: str, words: Iterator[str]) -> Iterator[Given]:
    for end, letter in enumerate(word[1:], start=2):
        flag = _BY_LETTER.get(letter)
        if flag is None:
            raise UsageError(f"-{letter}: unknown flag; `respmeter memtier --help` lists them")
        if flag.value:
            yield Given(flag, word[end:] or _take_value(flag, words))
            return
        yield Given(flag, "")


def _take_value(flag: Flag, words: Iterator[str]) -> str:
    value = next(words, None)
    if value is None:
        raise UsageError(f"{flag.name}: needs a value; write {flag.name} {flag.value}")
    return value
