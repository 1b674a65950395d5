"""The generator's JSON Lines records, as far as the analysis reads them."""

from pydantic import Field

from respmeter.results.model import Doubt, Record


class Setup(Record):
    seconds: float = 0


class Start(Record):
    """Also the `plan` record of --check."""

    test: str
    clients: int
    threads: int
    pipeline: int
    keys: int
    value_min: int = 0
    value_max: int
    commands: list[str]
    paced: bool
    rps: float
    warmup: float
    slice: float
    allow_errors: bool
    duration: float | None = None
    requests: float | None = None
    setup: Setup = Setup()
    tls_version: str | None = None
    tls_cipher: str | None = None
    tls_group: str | None = None


class Part(Record):
    ops: int
    errors: int
    hits: int
    misses: int
    ops_per_sec: float
    latency_ms: dict[str, float]
    histogram: str


class Timing(Record):
    count: int
    latency_ms: dict[str, float]
    histogram: str


class Summary(Part):
    test: str
    seconds: float = Field(gt=0)
    jobs: int
    unanswered: int
    unsent: int
    timed_out: int
    connects: int
    began: float = 0
    full_handshakes: int = 0
    resumed_handshakes: int = 0
    latency_is_lower_bound: bool
    commands: dict[str, Part]
    warnings: list[Doubt]
    failure: str | None = None
    from_write: Timing | None = None
