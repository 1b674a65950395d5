"""What a workload can do besides putting load on the server: timed steps, probes, and a search for capacity."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from respmeter.scenario.section import Section
from respmeter.scenario.values import Lowered, Seconds, Words

FSYNC = "fsync"
MEMORY = "memory"
INFO = "info:"


class Step(Section):
    name: str | None = None
    command: Annotated[Words, Field(min_length=1)] | None = None
    action: Annotated[Literal["restart", "replica"], Lowered] | None = None
    until: Annotated[str, Field(pattern=r"^\w+=\S+$")] | None = None
    at: Seconds | None = None
    timeout: Seconds = 3600

    @property
    def verb(self) -> str:
        """The name of its command in capitals, or its action."""
        return self.command[0].upper() if self.command else self.action or ""

    @model_validator(mode="after")
    def _check_one_thing(self) -> Self:
        if (self.command is None) == (self.action is None):
            raise ValueError('expected either a command, such as "SAVE", or an action: "restart" or "replica"')
        return self


def _check_init_command(words: tuple[str, ...]) -> tuple[str, ...]:
    if not words:
        raise ValueError('expected a command, such as "SADD colours red green"')
    if words[0].upper() in ("SELECT", "MULTI", "EXEC", "WATCH"):
        raise ValueError(f"each command has a connection of its own, so {words[0]} would be lost; use init_lua")
    return words


InitCommand = Annotated[Words, AfterValidator(_check_init_command)]


class Capacity(Section):
    latency: Seconds
    percentile: Annotated[float, Field(gt=0, lt=100)] = 99
    halvings: Annotated[int, Field(ge=1, le=20)] = 6


def _parse_probe(value: Any) -> str:
    probe = str(value).strip().lower()
    if probe not in (FSYNC, MEMORY) and not re.fullmatch(rf"{INFO}\w+", probe):
        raise ValueError(f"expected {FSYNC}, {MEMORY} or {INFO}FIELD, not {value!r}")
    return probe


Probe = Annotated[str, BeforeValidator(_parse_probe)]
