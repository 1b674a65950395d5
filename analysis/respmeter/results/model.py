"""What a result folder stores. docs/results.md describes the files."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict

from respmeter.scenario.gate import GatePlan
from respmeter.scenario.plan import Plan

FORMAT = 2

SERVER = "server"
SERVER_TERMINATOR = "server_terminator"
CLIENT_TERMINATOR = "client_terminator"
GENERATOR = "generator"
REPLICA = "replica"
SENTINEL = "sentinel"  # does no work for the load, so its usage is not kept
ROLES = (SERVER, SERVER_TERMINATOR, REPLICA, CLIENT_TERMINATOR, GENERATOR)
SERVER_SIDE = (SERVER, SERVER_TERMINATOR)

SATURATED = "generator_saturated"
SESSION_RESUMPTION = "session_resumption"
LINK_SATURATED = "link_saturated"
CORE_TAKEN = "core_taken"
STEAL = "cpu_steal"
THROTTLED = "cpu_throttled"
# Preambles and gaps between frames are not counted, so a full link shows less than its speed.
# One that carries clearly more is faster than it was said to be.
FULL_LINK = (0.85, 1.1)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class ResultWarning(Record):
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
    siblings: list[list[int]] = []  # the hardware threads of each physical core that has several
    numa_nodes: list[list[int]] = []  # the cores of each


class CipherSpeed(Record):
    cipher: str
    bytes_per_second: dict[int, float]  # by block size


class HostRecord(Record):
    """One of several machines."""

    name: str  # of its Dask worker
    roles: list[str]
    machine: Machine
    cores: dict[str, list[int]]  # by role


class Commit(Record):
    hash: str  # in full
    parents: list[str] = []
    date: str  # the committer's, in ISO 8601 with its offset
    subject: str = ""

    @property
    def short(self) -> str:
        return self.hash[:10]

    @property
    def title(self) -> str:
        return f"{self.short} ({''.join(filter(str.isprintable, self.subject))})"


class Revision(Record):
    """A server that was given as git:REF. The plan's `build` says how it was built."""

    ref: str
    commit: Commit


class OverriddenDirective(Record):
    """A line of the user's redis.conf that the server was not given as it stands."""

    directive: str
    reason: str


class Environment(Record):
    machine: Machine  # the server's
    programs: dict[str, str]  # name to version
    digests: dict[str, str] = {}  # SHA-256 of the programs, and of the files that workloads name
    inputs: dict[str, dict[str, str]] = {}  # by workload: SHA-256 of the files that it reads, by role, as "script 1"
    revisions: dict[str, Revision] = {}  # by server
    openssl_speed: CipherSpeed | None = None
    stations: list[HostRecord] = []
    overridden: dict[str, list[OverriddenDirective]] = {}  # by the path of a server's `conf`


class Input(Record):
    """A file that the plan names."""

    role: str  # such as script or capture
    path: str  # as the plan has it
    origin: str  # where it was
    digest: str  # SHA-256
    kept: str | None = None  # its copy, within the result folder


class _Header(Record):
    format: int = FORMAT
    created: str
    labels: dict[str, str] = {}  # the user's own
    flags: list[str]  # that changed the scenario
    plan: Plan
    environment: Environment
    files: list[Input] = []


class Method(Record):
    """How a workload's runs are made: in turns, or else whole."""

    turns: dict[str, float] = {}  # the seconds of one, by setup
    reason: str = ""  # for whole runs, where the scenario asks for turns


class Manifest(_Header):
    kind: Literal["study"] = "study"
    methods: dict[str, Method] = {}  # by workload; older results lack it, and have whole runs

    def in_turns(self, workload: str) -> bool:
        return bool(self.methods.get(workload, Method()).turns)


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
    node: str | None = None  # that an action was done to, by the name of its log
    unfinished: bool = False  # the step returned while the save that it began went on


class Trial(Record):
    """One rate that a search for capacity tried."""

    rps: float
    latency_ms: float  # at the target's percentile
    held: bool
    generator_limited: bool


class Share(Record):
    """One generator's part of a test, where there are several or it is on another machine."""

    generator: str
    machine: str
    ops: int
    seconds: float
    busy: float  # its busiest thread's share of the window
    warnings: list[str]


class Skew(Record):
    """How far apart the generators started, at worst."""

    ms: float
    error_ms: float  # at most, from comparing their clocks


class MachineUse(Record):
    """Of one of several machines, during a test."""

    worker_cpu: float  # Dask's share of one core
    sent_mbps: float | None = None
    received_mbps: float | None = None
    link_mbps: float | None = None

    @property
    def peak_mbps(self) -> float | None:
        return None if self.sent_mbps is None else max(self.sent_mbps, self.received_mbps or 0)

    @property
    def link_share(self) -> float:
        """0 where the link's speed is unknown."""
        return (self.peak_mbps or 0) / self.link_mbps if self.link_mbps else 0

    @property
    def is_full(self) -> bool:
        return FULL_LINK[0] < self.link_share < FULL_LINK[1]


class ProcessLoad(Record):
    """Of a role's busiest thread, as shares of the time for which the run had the load."""

    busy: float  # working or waiting for a core
    waiting: float
    lost: float  # the part of the waiting that other programs caused


class Contention(Record):
    """What else had the run's cores on one machine, during a test."""

    other_cores: float  # that other programs kept busy
    steal: float | None = None  # the hypervisor's share of the core that lost most
    throttled_seconds: float | None = None  # by a cgroup's quota, summed over the cores


class Window(Record):
    """What the rig saw of one test."""

    test: str
    usage: dict[str, Usage]  # by role
    cores: dict[str, list[int]] = {}  # by role, where its threads were allowed at the end; older results lack it
    page_faults: dict[str, int] = {}  # by role, of the terminators whose cost is known to depend on them
    server_counts: dict[str, int] = {}
    warnings: list[ResultWarning] = []
    steps: list[Span] = []
    forks: list[Span] = []
    memory: list[tuple[float, int]] = []  # seconds from the start, and the server's bytes with its children
    info: dict[str, str | None] = {}  # the probed fields, at the end
    shares: list[Share] = []
    skew: Skew | None = None
    clock_error_ms: float | None = None  # at most, in the latency of a message from one machine to another
    machines: dict[str, MachineUse] = {}
    loads: dict[str, ProcessLoad] = {}  # by role
    limit: str | None = None  # the role that set the pace, where one clearly did
    contention: dict[str, Contention] = {}  # by machine; "" where there is only this one
    machine_warnings: list[ResultWarning] = []  # `warnings` are about the run itself
    instructions: int | None = None  # of the server, which then ran under Valgrind


class Turns(Record):
    """Of a run that was up together with others. Its slices count only the time of its own turns."""

    seconds: float  # of one turn
    runs: int  # that took turns, itself included


class SnapshotLoad(Record):
    """How a run's server started from its `rdb`."""

    seconds: float  # from the start of the process until it served
    keys: int
    expired: int | None  # since the snapshot was taken; None if the server does not tell
    evicted: int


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
    shared_cores: bool | None = False  # None where another tool made the run
    tls_version: str | None = None
    tls_cipher: str | None = None
    tls_group: str | None = None  # of the key exchange
    tls_libraries: dict[str, str] = {}  # by role, of the processes that speak TLS
    snapshot: SnapshotLoad | None = None
    prefill_seconds: float = 0
    wall_seconds: float = 0
    turns: Turns | None = None
    windows: list[Window] = []
    trials: list[Trial] = []
    fsync_ms: float | None = None
    file_system: str | None = None
    idle_rtt_ms: float | None = None
    round_trip_ms: dict[str, float] = {}  # to the server, by generators' machine

    @property
    def cause(self) -> str:
        """The failure without its times, ports, counts and paths, so that runs that failed alike have the same one."""
        return re.sub(r"\S*[0-9/]\S*", "", self.failure or "")
