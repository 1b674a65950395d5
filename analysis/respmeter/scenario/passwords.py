"""Where passwords stand in a server's config, in a command line, and in a command for a server."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

HIDDEN = "<hidden>"
DIRECTIVE = re.compile(r"requirepass|(master|primary)_?auth|.*[-_]pass(word)?", re.IGNORECASE)
_FLAG = re.compile(rf"-a|--auth(enticate)?|{DIRECTIVE.pattern}|--(requirepass|(master|primary)_?auth)", re.IGNORECASE)


def _is_login(word: str) -> bool:
    return not word.startswith("-") and word.lower() not in (";", "keys", "setname")


def in_words(words: Sequence[str]) -> Iterator[str]:
    """A word may be a whole command line in its turn, as the value of --command is."""
    has_rules = any(word.lower() in ("user", "--user", "setuser") for word in words)
    for index, word in enumerate(words):
        name, equals, value = word.partition("=")
        if len(word.split()) > 1:
            with suppress(ValueError):
                yield from in_words(inner) if (inner := shlex.split(word)) != [word] else ()
        if _FLAG.fullmatch(name):
            yield from [value] if equals else words[index + 1 : index + 2]
        elif word.lower() in ("auth", "auth2"):
            yield from list(takewhile(_is_login, words[index + 1 : index + 3]))[-1:]
        elif has_rules and word.startswith((">", "<")) and word != HIDDEN:
            yield word[1:]


def in_directive(name: str, value: str | Sequence[str]) -> Iterator[str]:
    words = [value] if isinstance(value, str) else value
    if DIRECTIVE.fullmatch(name):
        yield from words
    elif name.lower() == "user":
        yield from in_words(["user", *" ".join(words).split()])


def without(words: Sequence[str]) -> list[str]:
    """The words, with each password among them hidden."""
    found = set(in_words(words))
    return [HIDDEN if found & {word, word[1:]} else word for word in words]
