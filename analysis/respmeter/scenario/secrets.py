"""Keeps a scenario's passwords out of everything that is stored."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from respmeter.scenario.plan import Plan, flag_values
from respmeter.scenario.servers import login_of

HIDDEN = "<hidden>"
_SECRET_DIRECTIVE = re.compile(r"requirepass|masterauth|primaryauth|.*-pass")


def _in_config(name: str, value: str | tuple[str, ...]) -> Iterable[str]:
    words = (value,) if isinstance(value, str) else value
    if _SECRET_DIRECTIVE.fullmatch(name):
        return words
    return re.findall(r"(?:^|\s)>(\S+)", " ".join(words)) if name == "user" else ()


class Secrets:
    def __init__(self, *plans: Plan) -> None:
        found: set[str] = set()
        for plan in plans:
            for server in plan.servers.values():
                for name, value in server.config.items():
                    found.update(_in_config(name, value))
                for uri in server.uris:
                    written = urlsplit(uri).password or urlsplit(uri).username
                    found.update([written or "", login_of(uri)[1] or ""])
            for load in plan.workloads.values():
                found.update(password for line in load.lines for password in flag_values(line, "-a"))
        self._secrets = sorted(found - {""}, key=len, reverse=True)
        # Whole words only: a password "redis" must not garble "redis-server".
        self._pattern = re.compile(rf"(?<![\w./-])(?:{'|'.join(map(re.escape, self._secrets))})(?![\w./-])")

    def __bool__(self) -> bool:
        return bool(self._secrets)

    def hide(self, text: str) -> str:
        if not self._secrets:
            return text
        return self._pattern.sub(HIDDEN, re.sub(r"((?:redis|valkey)s?://)[^\s\"']*@", rf"\1{HIDDEN}@", text))

    def hide_within(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.hide_within(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.hide_within(item) for item in value]
        return self.hide(value) if isinstance(value, str) else value

    def hide_in_plan(self, plan: Plan) -> Plan:
        table = plan.model_dump()
        for server in table["servers"].values():
            server["config"] = self.hide_within(server["config"])
            server |= {key: re.sub(r"//.*@", "//", server[key]) for key in ("uri", "tls_uri") if server[key]}
        for load in table["workloads"].values():
            load |= self.hide_within({key: load[key] for key in ("arguments", "beside", "prefill", "init")})
        return Plan.model_validate(table)

    def hide_in_source(self, text: str) -> str:
        """A line that may spell a password with escapes is dropped whole."""
        risky = re.compile(r"requirepass|masterauth|primaryauth|-pass\b|\buser\b|-a\b|--auth", re.IGNORECASE)
        lines = self.hide(text).split("\n")
        return "\n".join(f"# {HIDDEN}" if self and "\\" in line and risky.search(line) else line for line in lines)
