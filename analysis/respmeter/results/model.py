"""What a result folder stores. docs/results.md describes the files."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from respmeter.scenario.gate import GatePlan
from respmeter.scenario.plan import Plan

FORMAT = 1

SERVER = "server"
SERVER_TERMINATOR = "server_terminator"
CLIENT_TERMINATOR = "client_terminator"
GENERATOR = "generator"
REPLICA = "replica"
ROLES = (SERVER, SERVER_TERMINATOR, REPLICA, CLIENT_TERMINATOR, GENERATOR)
SERVER_SIDE = (SERVER, SERVER_TERMINATOR)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Doubt(Record):
    """A warning: a named reason to doubt a result."""

    name: str
    message: str
    remedy: str


class Machine(Record):
    cpu: str
    cores: int
    usable_cores: list[int]
    memory_bytes: int
    system: str
    kernel: str
    settings: dict[str, str]


class CipherSpeed(Record):
    cipher: str
    bytes_per_second: dict[int, float]  # by block size


class Environment(Record):
    machine: Machine
    programs: dict[str, str]  # name to version
    openssl_speed: CipherSpeed | None = None


class _Header(Record):
    format: int = FORMAT
    created: str
    flags: list[str]  # that changed the scenario
    plan: Plan
    environment: Environment


class Manifest(_Header):
    kind: Literal["study"] = "study"


class GateManifest(_Header):
    kind: Literal["gate"] = "gate"
    gate: GatePlan
    tests: dict[str, list[str]]  # by workload


class Ending(Record):
    """Of a gate that was not stopped from outside."""

    time_is_up: bool
    seconds: float


class Usage(Record):
    """One process with its children, over a measured window. Memory is read at the window's end."""

    user_seconds: float
    system_seconds: float
    memory_bytes: int | None = None

    @property
    def cpu_seconds(self) -> float:
        return self.user_seconds + self.system_seconds


class Span(Record):
    """Something that happened during a window: a step or event, or a fork that the server logged."""

    name: str
    start: float  # seconds from the window's start
    seconds: float | None  # None if it could not be done, and then `missing` says why
    missing: str | None = None
    memory_bytes: tuple[int, int] | None = None  # the server's used_memory before and after
    keys: tuple[int, int] | None = None


class Trial(Record):
    """One rate that a search for capacity tried."""

    rps: float
    latency_ms: float  # at the target's percentile
    held: bool
    generator_limited: bool


class Window(Record):
    """What the rig saw of one test."""

    test: str
    usage: dict[str, Usage]  # by role
    server_counts: dict[str, int] = {}
    warnings: list[Doubt] = []
    steps: list[Span] = []
    forks: list[Span] = []
    memory: list[tuple[float, int]] = []  # seconds from the start, and the server's bytes with its children
    info: dict[str, str | None] = {}  # the probed fields, at the end


class RunRecord(Record):
    number: int
    server: str
    setup: str
    workload: str
    repeat: int
    failure: str | None = None
    commands: list[list[str]] = []  # the generator's: any prefill, then the workload
    cores: dict[str, list[int]] = {}  # by role
    busy_threads: dict[str, int] = {}  # by role
    shared_cores: bool = False
    tls_version: str | None = None
    tls_cipher: str | None = None
    tls_group: str | None = None  # of the key exchange; known where the generator speaks TLS itself
    prefill_seconds: float = 0
    wall_seconds: float = 0
    windows: list[Window] = []
    trials: list[Trial] = []
    fsync_ms: float | None = None
    file_system: str | None = None
    idle_rtt_ms: float | None = None
