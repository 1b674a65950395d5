"""Tells a password by where it stands: in a directive, a command line, a command or a URI."""

import difflib
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from respmeter.scenario.tables.servers import login_of

HIDDEN = "<hidden>"
SHORTEST_SECRET_NAME = 8
DIRECTIVE = re.compile(r"requirepass|(master|primary)_?auth|.*[-_]pass(word)?", re.IGNORECASE)
_FLAG = re.compile(rf"-a|--auth(enticate)?|{DIRECTIVE.pattern}|--(requirepass|(master|primary)_?auth)", re.IGNORECASE)
_HASHED = re.compile(r"[#!][0-9a-fA-F]{64}")
_SCHEME = r"(?i:(?:redis|valkey)s?://)"
_URI = re.compile(rf"{_SCHEME}\S+")
_LOGIN = re.compile(rf"({_SCHEME})[^\s\"']*@")
_QUERY = re.compile(rf"({_SCHEME}[^\s\"'?#]*)[?#][^\s\"']+")


@cache
def _resembles_directive(name: str) -> bool:
    """A misspelt one is refused only by the server, when the scenario has been stored."""
    known = ("requirepass", "masterauth", "primaryauth", "password")
    name = name.lower()
    return bool(
        re.search(r"passw|secret|^(pass|pwd?|auth)$", name) or difflib.get_close_matches(name, known, n=1, cutoff=0.8)
    )


def _in_uri(uri: str) -> Iterator[str]:
    with suppress(ValueError):
        parts = urlsplit(uri)
        yield from (parts.password or parts.username or "", login_of(uri)[1] or "")
        for name, value in parse_qsl(parts.query):
            yield from in_directive(name, value)


def bare_uri(uri: str) -> str:
    """Without its login and query."""
    return re.sub(r"[?#].*", "", re.sub(r"//.*@", "//", uri))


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
        if _FLAG.fullmatch(name) or (name.startswith("--") and _resembles_directive(name[2:])):
            yield from [value] if equals else words[index + 1 : index + 2]
        elif index > 1 and words[0].lower() == "config" and _resembles_directive(word):
            yield from words[index + 1 : index + 2]
        elif word.lower() in ("auth", "auth2"):
            yield from list(takewhile(_is_login, words[index + 1 : index + 3]))[-1:]
        elif has_rules and ((word.startswith((">", "<")) and word != HIDDEN) or _HASHED.fullmatch(word)):
            yield word[1:]


def in_directive(name: str, value: str | Sequence[str]) -> Iterator[str]:
    words = [value] if isinstance(value, str) else value
    if DIRECTIVE.fullmatch(name):
        yield from words
    elif name.lower() == "rename-command":  # a name that is long enough to be unguessable serves as a password
        yield from (word for word in " ".join(words).split()[1:] if len(word) >= SHORTEST_SECRET_NAME)
    elif _resembles_directive(name):
        yield from (word for word in words if word.lower() not in ("yes", "no", "true", "false"))
    elif difflib.get_close_matches(name.lower(), ["user"], cutoff=0.75):
        yield from in_words(["user", *" ".join(words).split()])


def within(value: Any, key: str = "") -> Iterator[str]:
    """The passwords anywhere in a plan or a scenario's table."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from () if name in ("title", "description", "question", "lua", "init_lua") else within(item, name)
    elif isinstance(value, list | tuple) and any(isinstance(item, dict | list | tuple) for item in value):
        for item in value:
            yield from within(item, key)
    elif value is not None:
        words = list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]
        yield from in_directive(key, words)
        yield from in_words(words)
        for uri in _URI.findall(" ".join(words)):
            yield from _in_uri(uri)
        if key == "memtier":
            yield from re.findall(r"(?:^|\s)-a(\S+)", " ".join(words))


def hide(secrets: Iterable[str], text: str) -> str:
    text = _QUERY.sub(rf"\1?{HIDDEN}", _LOGIN.sub(rf"\1{HIDDEN}@", text))
    if not (choices := "|".join(map(re.escape, sorted(secrets, key=len, reverse=True)))):
        return text
    # Whole words only: a password "redis" must not garble "redis-server".
    return re.sub(rf"(?:(?<![\w./-])|(?<=[\s\"']-a))(?:{choices})(?![\w/-]|\.\w)", HIDDEN, text)
