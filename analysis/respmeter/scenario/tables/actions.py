"""What a workload can do besides putting load on the server: timed steps, probes, and a search for capacity."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from respmeter.scenario.tables.section import Section
from respmeter.scenario.values import Lowered, Seconds, Words

FSYNC = "fsync"
MEMORY = "memory"
INFO = "info:"

PRIMARY, REPLICA, SENTINEL = "primary", "replica", "sentinel"
Action = Literal["restart", "replica", "kill", "stop", "freeze", "thaw", "failover", "cut", "rejoin"]
# After these a node may be away, or another be the primary.
FAULTS = ("kill", "stop", "freeze", "failover", "cut")
_ONLY_OF = {"failover": PRIMARY, "cut": REPLICA, "rejoin": REPLICA}


def _parse_node(value: Any) -> str:
    if not (
        match := re.fullmatch(rf"({PRIMARY}|{REPLICA}|{SENTINEL})[ -]?([1-9][0-9]{{0,3}})?", str(value).strip().lower())
    ):
        raise ValueError(
            f'expected {PRIMARY}, {REPLICA} or {SENTINEL}, or one by number as in "replica 2", not {value!r}'
        )
    return " ".join(filter(None, match.groups()))


class Step(Section):
    name: str | None = None
    command: Annotated[Words, Field(min_length=1)] | None = None
    action: Annotated[Action, Lowered] | None = None
    node: Annotated[str, BeforeValidator(_parse_node)] | None = None
    until: Annotated[str, Field(pattern=r"^\w+=\S+$")] | None = None
    at: Seconds | None = None
    timeout: Seconds = 3600

    @property
    def verb(self) -> str:
        """The name of its command in capitals, or its action."""
        return self.command[0].upper() if self.command else self.action or ""

    @property
    def acts_on_node(self) -> bool:
        return self.action not in (None, "replica")

    @property
    def target(self) -> tuple[str, int]:
        """The kind of its node, and which of them, from 1."""
        kind, _, number = (self.node or _ONLY_OF.get(self.verb, PRIMARY)).partition(" ")
        return kind, int(number or 1)

    @property
    def may_replace_primary(self) -> bool:
        """A command can, by stalling the server."""
        return bool(self.command) or (self.action in (*FAULTS, "restart") and self.target[0] == PRIMARY)

    @model_validator(mode="after")
    def _check_one_thing(self) -> Self:
        if (self.command is None) == (self.action is None):
            raise ValueError('expected either a command, such as "SAVE", or an action, such as "restart"')
        if self.node and not self.acts_on_node:
            raise ValueError('node goes with an action that is done to one, such as "kill"; remove it')
        if (kind := _ONLY_OF.get(self.verb)) and self.target[0] != kind:
            raise ValueError(f'{self.verb} is done to a {kind}; write node = "{kind}"')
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
