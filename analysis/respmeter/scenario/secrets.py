"""Keeps a scenario's passwords out of all that is stored."""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from respmeter.scenario import axes
from respmeter.scenario.passwords import HIDDEN, bare_uri, hide, in_words, within
from respmeter.scenario.plan import Plan
from respmeter.scenario.tables.actions import Step

_TOML_STRING = re.compile(r'"""(?:[^\\]|\\.)*?"""|"(?:[^"\\\n]|\\.)*"', re.DOTALL)


_STRING_OR_COMMENTS = re.compile(
    rf"'''.*?'''(?!')|'[^'\n]*'|{_TOML_STRING.pattern}|#[^\n]*(?:\n[ \t]*#[^\n]*)*", re.DOTALL
)
_HINTS_AT_PASSWORD = re.compile(
    r"requi\w*pas|pass\b|pas+wo?r?d|passphrase|\bpwd?\b|secret|credential|token|login|auth(?!or)|(?<![\w-])-a|\buser\b.*>|://.*[@?]",
    re.IGNORECASE,
)


def _hide_comments(text: str) -> str:
    """A comment has no syntax that tells which word is the password, so one that may hold any is dropped whole."""

    def judge(found: re.Match[str]) -> str:
        before = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        if found[0].startswith("#") and (HIDDEN in before or _HINTS_AT_PASSWORD.search(found[0])):
            return re.sub(r"#[^\r\n]*", f"# {HIDDEN}", found[0])
        return found[0]

    return _STRING_OR_COMMENTS.sub(judge, text)


def title_of(step: Step) -> str:
    """Its name, or else what it does, with each password hidden."""
    words = step.command or ()
    found, action = set(in_words(words)), " ".join(filter(None, [step.action, step.node]))
    return step.name or action or " ".join(HIDDEN if found & {word, word[1:]} else word for word in words)


class Secrets:
    def __init__(self, *plans: Plan) -> None:
        found: set[str] = set()
        for plan in plans:
            found.update(within([part.model_dump() for part in (*plan.servers.values(), *plan.workloads.values())]))
        self._secrets = found - {""}

    def hide(self, text: str) -> str:
        return hide(self._secrets, text)

    def hide_within(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.hide_within(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.hide_within(item) for item in value]
        return self.hide(value) if isinstance(value, str) else value

    def hide_in_flags(self, flags: Sequence[str], table: Mapping[str, Any]) -> list[str]:
        """`table` is the scenario's, and tells which axes hold passwords even where the plan has no use for them."""
        given = [value for flag, value in pairwise(flags) if flag == "--axis"]
        secrets = self._secrets | axes.passwords_of(table, given)
        return [hide(secrets, flag) for flag in flags]

    def hide_in_plan(self, plan: Plan) -> Plan:
        table = plan.model_dump()
        table |= self.hide_within({key: table[key] for key in ("title", "description", "build")})
        for server in table["servers"].values():
            server |= self.hide_within({key: server[key] for key in ("config", "command", "tls_command")})
            server |= {key: bare_uri(server[key]) for key in ("uri", "tls_uri") if server[key]}
        for load in table["workloads"].values():
            load |= self.hide_within({key: load[key] for key in ("arguments", "beside", "prefill", "init", "lua")})
            for step in (*load["steps"], *load["events"]):
                step["command"] = self.hide_within(step["command"])
        return Plan.model_validate(table)

    def hide_in_source(self, text: str) -> str:
        """The file also holds what the plan left out, such as the other size, and may spell a password with escapes."""
        secrets = set(self._secrets)
        with suppress(tomllib.TOMLDecodeError):
            table = tomllib.loads(text)
            secrets |= (set(within(table)) | axes.passwords_of(table)) - {""}

        def respell(string: re.Match[str]) -> str:
            with suppress(tomllib.TOMLDecodeError):
                meant = tomllib.loads(f"text = {string[0]}")["text"]
                if "\\" in string[0] and (hidden := hide(secrets, meant)) != meant:
                    return json.dumps(hidden, ensure_ascii=False)
            return string[0]

        # What is left was escaped for a command line as well, so the line is dropped whole.
        risky = re.compile(r"requirepass|masterauth|primaryauth|-pass\b|\buser\b|-a\b|\bauth", re.IGNORECASE)
        lines = _hide_comments(hide(secrets, _TOML_STRING.sub(respell, text))).split("\n")
        return "\n".join(f"# {HIDDEN}" if secrets and "\\" in line and risky.search(line) else line for line in lines)
