"""Keeps a scenario's passwords out of everything that is stored."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from respmeter.scenario import passwords
from respmeter.scenario.passwords import HIDDEN
from respmeter.scenario.plan import Plan
from respmeter.scenario.servers import login_of

_LOGIN = re.compile(r"((?:redis|valkey)s?://)[^\s\"']*@")
_TOML_STRING = re.compile(r'"""(?:[^\\]|\\.)*?"""|"(?:[^"\\\n]|\\.)*"', re.DOTALL)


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
        yield from passwords.in_directive(key, words)
        yield from passwords.in_words(words)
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
