"""The scenario file's keys. docs/scenarios.md describes them."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from respmeter.metrics import CPU, METRICS, THROUGHPUT
from respmeter.scenario.metrics import MetricName
from respmeter.scenario.tables.actions import Capacity, InitCommand, Probe, Step
from respmeter.scenario.tables.limits import MOST_REPEATS
from respmeter.scenario.tables.section import Section
from respmeter.scenario.tables.servers import Server
from respmeter.scenario.values import (
    PLAIN,
    STUDIED_ENDS,
    TLS_OPTIONS,
    Cores,
    End,
    Lowered,
    Seconds,
    Setup,
    Size,
    Words,
    as_list,
    parse_seconds,
    parse_words,
)

Repeats = Annotated[int, Field(ge=1, le=MOST_REPEATS)]


class SetupMatrix(Section):
    client: Annotated[list[End], BeforeValidator(as_list)] = list(STUDIED_ENDS)
    server: Annotated[list[End], BeforeValidator(as_list)] = list(STUDIED_ENDS)

    def setups(self) -> list[str]:
        pairs = [(client, server) for client in self.client for server in self.server]
        return [f"{client}-{server}" for client, server in pairs if (client == PLAIN) == (server == PLAIN)]


class Tls(Section):
    version: Annotated[Literal["1.2", "1.3"], Lowered] = "1.3"
    cipher: Annotated[Literal["aes-128-gcm", "aes-256-gcm", "chacha20-poly1305"], Lowered] = "aes-128-gcm"
    key: Annotated[Literal["ecdsa", "rsa"], Lowered] = "ecdsa"
    group: Annotated[Literal["x25519", "p-256", "p-384", "p-521", "x448", "x25519mlkem768"], Lowered] = "x25519"
    mutual: bool = False

    def for_setup(self, setup: str) -> Self:
        options = setup.split("+")[1:]
        return self.model_copy(update={TLS_OPTIONS[option]: option == "mutual" or option for option in options})


class CorePlan(Section):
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


class Workload(Section):
    bench: Words | None = None
    memtier: Words | None = None
    quick: Words | None = None
    extra_flags: Words = ()  # the generator's own, at either size
    prefill: Prefill | None = None
    quick_prefill: Prefill | None = None
    beside: Annotated[list[Words], BeforeValidator(as_list)] = []
    quick_beside: Annotated[list[Words], BeforeValidator(as_list)] = []
    init_commands: Annotated[list[InitCommand], BeforeValidator(as_list)] = []
    init_lua: Annotated[list[str], BeforeValidator(as_list)] = []
    key_count: Annotated[int, Field(ge=0)] | None = None
    memory: Size | None = None
    rate_from: str | None = None
    rate_share: Annotated[float, Field(gt=0, le=10)] = 0.5
    lua: Annotated[list[str], BeforeValidator(as_list)] = []
    steps: list[Step] = []
    events: list[Step] = []
    probes: Annotated[list[Probe], BeforeValidator(as_list)] = []
    capacity: Capacity | None = None
    metrics: list[MetricName] | None = None
    whole_runs: bool | None = None

    @model_validator(mode="after")
    def _check_one_command_line(self) -> Self:
        if (self.bench is None) == (self.memtier is None):
            raise ValueError('expected either bench = "redis-benchmark flags" or memtier = "memtier_benchmark flags"')
        if sum(map(bool, (self.steps, self.events, self.capacity))) > 1:
            raise ValueError("expected one of steps, events and capacity; give each its own workload")
        if self.quick_beside and not self.beside:
            raise ValueError("quick_beside stands in for beside; give that too")
        if any(event.at is None for event in self.events):
            raise ValueError('each event needs its time, as in at = "10s"')
        return self


def _for_every_metric(value: Any) -> Any:
    return value if isinstance(value, dict) else dict.fromkeys(METRICS, value)


class GateRules(Section):
    metrics: Annotated[list[MetricName], Field(min_length=1)] = [THROUGHPUT.name, CPU.name]
    tolerance: Annotated[dict[MetricName, str | int | float], BeforeValidator(_for_every_metric)] = {}
    limits: dict[MetricName, str | int | float] = {}
    quick: bool = False  # for a file whose full size is too long for a round
    time_budget: Seconds = 600
    burst: Annotated[Seconds, Field(ge=0.001, le=60)] = 0.01


class Report(Section):
    question: str = ""
    lead: Annotated[list[MetricName], BeforeValidator(as_list)] = []
    across: Annotated[Literal["variants", "workloads"], Lowered] = "variants"
    baseline: str = ""
    cores_for: Annotated[float, Field(gt=0, le=1e12)] | None = None  # operations per second


def _parse_turns(value: Any) -> bool | float:
    if isinstance(value, bool):
        return value
    with suppress(ValueError):
        if 0.001 <= (seconds := parse_seconds(value)) <= 60:
            return seconds
    raise ValueError(f'expected true or false, without quotes, or a turn from "1ms" to "60s", not {value!r}')


Turns = Annotated[bool | float, BeforeValidator(_parse_turns)]


class Scenario(Section):
    title: str | None = None
    description: str = ""
    repeats: Repeats = 5
    quick_repeats: Repeats | None = None
    turns: Turns = False
    quick_turns: Turns | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 1
    servers: dict[str, Server] = Field(default={"redis": Server()}, min_length=1)
    setups: list[str] = [f"{PLAIN}-{PLAIN}"]
    tls: Tls = Tls()
    cores: CorePlan = CorePlan()
    gate: GateRules = GateRules()
    report: Report = Report()
    # Already applied when the rest is validated.
    axes: dict[str, Any] = {}
    quick_axes: dict[str, Any] = {}
    workloads: dict[str, Workload] = Field(min_length=1)

    @field_validator("setups", mode="before")
    @classmethod
    def _expand_setups(cls, value: Any) -> list[str]:
        if isinstance(value, dict):
            setups = SetupMatrix.model_validate(value).setups()
        else:
            setups = TypeAdapter(list[Setup]).validate_python(as_list(value))
        if not setups:
            raise ValueError("no setup is left; plain pairs only with plain")
        # Plain comes first, since the first setup is what the others are compared with.
        return sorted(dict.fromkeys(setups), key=lambda setup: not setup.startswith(PLAIN))
