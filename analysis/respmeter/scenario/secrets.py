"""Finds a scenario's passwords, in configs, command lines and commands, and keeps them out of all that is stored."""

import json
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any
from urllib.parse import urlsplit

from respmeter.scenario.actions import Step
from respmeter.scenario.plan import Plan
from respmeter.scenario.servers import login_of

HIDDEN = "<hidden>"
DIRECTIVE = re.compile(r"requirepass|(master|primary)_?auth|.*[-_]pass(word)?", re.IGNORECASE)
_FLAG = re.compile(rf"-a|--auth(enticate)?|{DIRECTIVE.pattern}|--(requirepass|(master|primary)_?auth)", re.IGNORECASE)
_LOGIN = re.compile(r"((?:redis|valkey)s?://)[^\s\"']*@")
_TOML_STRING = re.compile(r'"""(?:[^\\]|\\.)*?"""|"(?:[^"\\\n]|\\.)*"', re.DOTALL)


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


def title_of(step: Step) -> str:
    """Its name, or else what it does, with each password hidden."""
    words = step.command or ()
    found = set(in_words(words))
    return step.name or step.action or " ".join(HIDDEN if found & {word, word[1:]} else word for word in words)


def _within(value: Any, key: str = "") -> Iterator[str]:
    """The passwords anywhere in a plan or a scenario's table."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from () if name in ("title", "description", "question", "lua", "init_lua") else _within(item, name)
    elif isinstance(value, list | tuple) and any(isinstance(item, dict | list | tuple) for item in value):
        for item in value:
            yield from _within(item, key)
    elif value is not None:
        words = list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]
        yield from in_directive(key, words)
        yield from in_words(words)
        if key == "memtier":
            yield from re.findall(r"(?:^|\s)-a(\S+)", " ".join(words))


def _hide(secrets: Iterable[str], text: str) -> str:
    text = _LOGIN.sub(rf"\1{HIDDEN}@", text)
    if not (choices := "|".join(map(re.escape, sorted(secrets, key=len, reverse=True)))):
        return text
    # Whole words only: a password "redis" must not garble "redis-server".
    return re.sub(rf"(?:(?<![\w./-])|(?<=[\s\"']-a))(?:{choices})(?![\w/-]|\.\w)", HIDDEN, text)


class Secrets:
    def __init__(self, *plans: Plan) -> None:
        found: set[str] = set()
        for plan in plans:
            found.update(_within([part.model_dump() for part in (*plan.servers.values(), *plan.workloads.values())]))
            for uri in (uri for server in plan.servers.values() for uri in server.uris):
                found.update([urlsplit(uri).password or urlsplit(uri).username or "", login_of(uri)[1] or ""])
        self._secrets = found - {""}

    def hide(self, text: str) -> str:
        return _hide(self._secrets, text)

    def hide_within(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.hide_within(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.hide_within(item) for item in value]
        return self.hide(value) if isinstance(value, str) else value

    def hide_in_plan(self, plan: Plan) -> Plan:
        table = plan.model_dump()
        for server in table["servers"].values():
            server |= self.hide_within({key: server[key] for key in ("config", "command", "tls_command")})
            server |= {key: re.sub(r"//.*@", "//", server[key]) for key in ("uri", "tls_uri") if server[key]}
        for load in table["workloads"].values():
            load |= self.hide_within({key: load[key] for key in ("arguments", "beside", "prefill", "init")})
            for step in (*load["steps"], *load["events"]):
                step["command"] = self.hide_within(step["command"])
        return Plan.model_validate(table)

    def hide_in_source(self, text: str) -> str:
        """The file also holds what the plan left out, such as the other size, and may spell a password with escapes."""
        secrets = set(self._secrets)
        with suppress(tomllib.TOMLDecodeError):
            secrets |= set(_within(tomllib.loads(text))) - {""}

        def respell(string: re.Match[str]) -> str:
            with suppress(tomllib.TOMLDecodeError):
                meant = tomllib.loads(f"text = {string[0]}")["text"]
                if "\\" in string[0] and (hidden := _hide(secrets, meant)) != meant:
                    return json.dumps(hidden, ensure_ascii=False)
            return string[0]

        # What is left was escaped for a command line as well, so the line is dropped whole.
        risky = re.compile(r"requirepass|masterauth|primaryauth|-pass\b|\buser\b|-a\b|\bauth", re.IGNORECASE)
        lines = _hide(secrets, _TOML_STRING.sub(respell, text)).split("\n")
        return "\n".join(f"# {HIDDEN}" if secrets and "\\" in line and risky.search(line) else line for line in lines)
