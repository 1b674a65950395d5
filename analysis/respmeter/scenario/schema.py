"""The scenario file's keys. docs/scenarios.md describes them."""

import difflib
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, field_validator, model_validator

from respmeter.scenario.metrics import CPU, THROUGHPUT, UNITS, Metric
from respmeter.scenario.values import ENDS, PLAIN, Cores, End, Lowered, Seconds, Setup, Words, parse_words

# The rig writes these itself; a second value would open the server to the network or hide it from the rig.
RIG_DIRECTIVES = frozenset(
    {"bind", "daemonize", "dir", "include", "logfile", "pidfile", "port", "supervised", "unixsocket"}
    | {f"tls-{name}" for name in ("port", "cert-file", "key-file", "ca-cert-file", "auth-clients")}
    | {f"tls-{name}" for name in ("protocols", "ciphers", "ciphersuites")}
)

Repeats = Annotated[int, Field(ge=1, le=1000, strict=True)]


class UnknownKeyError(ValueError):
    def __init__(self, key: str, known: list[str]) -> None:
        close = difflib.get_close_matches(key.lower(), known, n=1)
        hint = f"did you mean {close[0]}? " if close else ""
        super().__init__(f"unknown key; {hint}expected one of {', '.join(known)}")
        self.key = key


class Table(BaseModel):
    """A TOML table whose keys may be in any letter case, with - or _."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        normalized: dict[str, Any] = {}
        for key, value in table.items():
            name = key.strip().lower().replace("-", "_")
            if name not in cls.model_fields:
                raise UnknownKeyError(key, list(cls.model_fields))
            if name in normalized:
                raise ValueError(f"{name} is given twice; keep one")
            normalized[name] = value
        return normalized


def _parse_config_value(value: Any) -> str | tuple[str, ...]:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return parse_words(value)
    if isinstance(value, str | int | float):
        return str(value)
    raise ValueError("expected text, a number, true or false, or a list of words")


Config = dict[str, Annotated[str | tuple[str, ...], BeforeValidator(_parse_config_value)]]


class Server(Table):
    program: Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")] = "redis"
    config: Config = Field(default_factory=dict)

    @field_validator("config")
    @classmethod
    def _check_directives(cls, config: Config) -> Config:
        for name in config:
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9._-]*", name):
                raise ValueError(f"{name!r} is not the name of a directive; expected one such as appendonly")
            if name.lower() in RIG_DIRECTIVES:
                raise ValueError(f"respmeter sets {name} itself; remove it (TLS is set under [tls])")
        return {name.lower(): value for name, value in config.items()}


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class SetupMatrix(Table):
    client: Annotated[list[End], BeforeValidator(_as_list)] = list(ENDS)
    server: Annotated[list[End], BeforeValidator(_as_list)] = list(ENDS)

    def setups(self) -> list[str]:
        pairs = [(client, server) for client in self.client for server in self.server]
        return [f"{client}-{server}" for client, server in pairs if (client == PLAIN) == (server == PLAIN)]


class Tls(Table):
    version: Annotated[Literal["1.2", "1.3"], Lowered] = "1.3"
    cipher: Annotated[Literal["aes-128-gcm", "aes-256-gcm", "chacha20-poly1305"], Lowered] = "aes-128-gcm"
    key: Annotated[Literal["ecdsa", "rsa"], Lowered] = "ecdsa"
    mutual: bool = False


class CorePlan(Table):
    pin: bool = True
    use: Cores | None = None
    server: Cores | None = None
    generator: Cores | None = None
    server_terminator: Cores | None = None
    client_terminator: Cores | None = None
    terminator_workers: Annotated[int, Field(ge=1, le=256)] = 1


def _parse_prefill(value: Any) -> bool | tuple[str, ...]:
    return value if isinstance(value, bool) else parse_words(value)


Prefill = Annotated[bool | tuple[str, ...], BeforeValidator(_parse_prefill)]


class Workload(Table):
    bench: Words | None = None
    memtier: Words | None = None
    quick: Words | None = None
    prefill: Prefill | None = None
    quick_prefill: Prefill | None = None
    rate_from: str | None = None
    rate_share: Annotated[float, Field(gt=0, le=10)] = 0.5
    metrics: list[Metric] | None = None
    whole_runs: bool | None = None

    @model_validator(mode="after")
    def _check_one_command_line(self) -> Self:
        if (self.bench is None) == (self.memtier is None):
            raise ValueError('expected either bench = "redis-benchmark flags" or memtier = "memtier_benchmark flags"')
        return self


def _for_every_metric(value: Any) -> Any:
    return value if isinstance(value, dict) else dict.fromkeys(UNITS, value)


class Gate(Table):
    metrics: Annotated[list[Metric], Field(min_length=1)] = [THROUGHPUT, CPU]
    tolerance: Annotated[dict[Metric, str | int | float], BeforeValidator(_for_every_metric)] = {}
    limits: dict[Metric, str | int | float] = {}
    time_budget: Seconds = 600
    burst: Annotated[Seconds, Field(ge=0.001, le=60)] = 0.01


class Scenario(Table):
    title: str | None = None
    description: str = ""
    repeats: Repeats = 5
    quick_repeats: Repeats | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 1
    servers: dict[str, Server] = Field(default={"redis": Server()}, min_length=1)
    setups: list[str] = [f"{PLAIN}-{PLAIN}"]
    tls: Tls = Tls()
    cores: CorePlan = CorePlan()
    gate: Gate = Gate()
    workloads: dict[str, Workload] = Field(min_length=1)

    @field_validator("setups", mode="before")
    @classmethod
    def _expand_setups(cls, value: Any) -> list[str]:
        if isinstance(value, dict):
            setups = SetupMatrix.model_validate(value).setups()
        else:
            setups = TypeAdapter(list[Setup]).validate_python(_as_list(value))
        if not setups:
            raise ValueError("no setup is left; plain pairs only with plain")
        # Plain comes first, since the first setup is what the others are compared with.
        return sorted(dict.fromkeys(setups), key=lambda setup: not setup.startswith(PLAIN))
