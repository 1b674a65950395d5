"""The generator's JSON Lines records, and for each field how the values of several generators merge into one.

A field's annotation is a function of the generators' values, or a `Merge`. docs/records.md says what the fields mean.
Those with a default are missing from some records.
"""

from collections.abc import Sequence
from enum import Enum, auto
from operator import attrgetter, itemgetter
from typing import Annotated, Literal, TypeVar

from pydantic import ConfigDict, Field

from respmeter.results.generator.histogram import Histogram
from respmeter.results.model import Record, ResultWarning

Value = TypeVar("Value")


class Merge(Enum):
    FIELDS = auto()  # an object, field by field
    BY_NAME = auto()  # a table of objects or counts, entry by entry
    RATE = auto()  # the count that it is named after, over the merged window
    LATENCY = auto()  # from the histograms
    COMPUTED = auto()  # by the function that merges this type of record


def _same(values: Sequence[Value]) -> Value:
    if any(value != values[0] for value in values):
        raise ValueError("they differ")
    return values[0]


def _union(lists: Sequence[Sequence[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))


Count = Annotated[int, sum]
Same = Annotated[Value, _same]
First = Annotated[Value, itemgetter(0)]  # the workload's own load comes before any that run beside it
Computed = Annotated[Value, Merge.COMPUTED]
Total = Annotated[int | None, sum]  # of a count that only some tests have
Encoded = Annotated[str, lambda texts: Histogram.decode(*texts).encode()]


class Mergeable(Record):
    """Other fields are kept. Of those, only the counters and timings that `Start` names can be merged."""

    model_config = ConfigDict(extra="allow")


class Event(Mergeable):
    """A line of the generator's output."""

    type: Same[str]
    test: Computed[str]


class Phase(Mergeable):
    """Set-up or warm-up."""

    seconds: Annotated[float, max] = 0
    ops: Count = 0
    errors: Count = 0
    full_handshakes: Count = 0
    resumed_handshakes: Count = 0


class Start(Event):
    """Also the `plan` record of --check."""

    type: Same[Literal["start", "plan"]] = "start"
    format: Same[int] = 1
    version: First[str | None] = None
    seed: First[int | None] = None
    clients: Count
    threads: Computed[int]
    part: Same[int] = 1
    parts: First[int] = 1
    pipeline: Annotated[int, max]
    keys: Annotated[int, max]
    value_min: Annotated[int, min] = 0
    value_max: Annotated[int, max]
    commands: Annotated[list[str], _union]
    paced: Annotated[bool, all]
    rps: Computed[float]
    warmup: First[float]
    slice: Same[float]
    allow_errors: Annotated[bool, any]
    duration: Annotated[float | None, max] = None
    requests: Annotated[float | None, sum] = None
    resp: First[int | None] = None
    cluster: First[bool | None] = None
    subscribers: Total = None
    consumers: Total = None
    channels: Total = None
    counters: Annotated[tuple[str, ...], _union] = ()
    timings: Same[tuple[str, ...]] = ()
    address: First[str | None] = None
    setup: Computed[Phase] = Phase()
    tls_version: First[str | None] = None
    tls_cipher: First[str | None] = None
    tls_group: First[str | None] = None

    @property
    def times_deliveries(self) -> bool:
        return "expected" in self.counters


class Ready(Event):
    type: Same[Literal["ready"]] = "ready"


class Replies(Mergeable):
    ops: Count
    errors: Count
    hits: Count
    misses: Count


class Counts(Replies):
    jobs: Count
    bytes_sent: Count = 0
    bytes_received: Count = 0
    redirects: Count = 0
    asks: Count = 0
    retries: Count = 0
    retried: Count = 0
    unanswered: Count
    unsent: Count
    timed_out: Count
    waiting: Count = 0
    connects: Count
    disconnects: Count = 0
    expected: Total = None
    delivered: Total = None
    short_waits: Count = 0


class CommandSlice(Mergeable):
    ops: Count
    bytes_sent: Count
    bytes_received: Count
    histogram: Encoded


class Slice(Counts, Event):
    type: Same[Literal["slice"]] = "slice"
    t: Computed[float]
    time: Annotated[float | None, max] = None
    seconds: Computed[float]
    ops_last_second: Computed[float]
    commands: Annotated[dict[str, CommandSlice] | None, Merge.BY_NAME] = None  # under --by-command
    backlog: Computed[int | None] = None
    latency_ms: Annotated[dict[str, float] | None, Merge.LATENCY] = None  # not without samples
    histogram: Encoded


class Done(Counts, Event):
    """The end of a burst."""

    type: Same[Literal["done"]] = "done"
    began: Annotated[float, min]
    seconds: Annotated[float, max]
    finished: Annotated[bool, all]


class Latency(Mergeable):
    latency_ms: Annotated[dict[str, float], Merge.LATENCY]
    histogram: Encoded


class Timing(Latency):
    count: Count


class Part(Latency, Replies):
    ops_per_sec: Annotated[float, Merge.RATE]


class NodePart(Part):
    from_write: Annotated[Timing | None, Merge.FIELDS] = None


class Cost(Mergeable):
    cpu_seconds: Annotated[float, sum] = 0
    spin_seconds: Annotated[float, sum] = 0
    busy: Annotated[float, max] = 0


class Gap(Record):
    t: float
    seconds: float


class LossPeriod(Record):
    """When so many of the lost writes were acknowledged."""

    t: float
    seconds: float
    writes: int


class Failover(Record):
    """When the generator turned to the primary that Sentinel named."""

    t: float
    address: str


SHORTEST_PAUSE = 0.1  # between periods of loss, as in the generator


def _join_periods(lists: Sequence[Sequence[LossPeriod]]) -> list[LossPeriod]:
    joined: list[LossPeriod] = []
    for period in sorted((one for periods in lists for one in periods), key=attrgetter("t")):
        if joined and period.t < joined[-1].t + joined[-1].seconds + SHORTEST_PAUSE:
            last = joined[-1]
            seconds = round(max(last.seconds, period.t + period.seconds - last.t), 9)
            joined[-1] = LossPeriod(t=last.t, seconds=seconds, writes=last.writes + period.writes)
        else:
            joined.append(period)
    return joined


class Drop(Record):
    """A subscriber that lost its connection."""

    subscriber: int
    t: float
    received: int
    missed: int | None = None


class Summary(Part, Counts, Event):
    type: Same[Literal["summary"]] = "summary"
    began: Annotated[float, min] = 0
    seconds: Computed[float] = Field(gt=0)
    jobs_per_sec: Annotated[float, Merge.RATE] = 0
    full_handshakes: Count = 0
    resumed_handshakes: Count = 0
    latency_is_lower_bound: Annotated[bool, any]
    from_write: Annotated[Timing | None, Merge.FIELDS] = None
    # Several generators may have sent the same keys, so their counts say nothing of the whole.
    distinct_keys: Annotated[int | None, lambda counts: counts[0] if len(counts) == 1 else None] = None
    commands: Annotated[dict[str, Part], Merge.BY_NAME]
    nodes: Annotated[dict[str, NodePart], Merge.BY_NAME] = Field({})
    warmup: Annotated[Phase, Merge.FIELDS] = Phase()
    generator: Annotated[Cost, Merge.FIELDS] = Cost()
    errors_by_kind: Annotated[dict[str, int], Merge.BY_NAME] = Field({})
    gaps: Annotated[list[Gap], lambda lists: max(lists, key=lambda gaps: sum(gap.seconds for gap in gaps))] = Field([])
    failovers: Annotated[list[Failover], lambda lists: max(lists, key=len)] = Field([])
    acknowledged: Annotated[int | None, sum] = None
    indeterminate: Annotated[int | None, sum] = None
    refused: Annotated[int | None, sum] = None
    lost: Computed[int | None] = None  # None beside `acknowledged` is unknown
    lost_periods: Annotated[list[LossPeriod], _join_periods] = Field([])
    ended_in_gap: Annotated[bool, any] = False
    interrupted: Annotated[bool, any] = False
    failure: First[str | None] = None
    warnings: Computed[list[ResultWarning]]
    delivery: Annotated[Timing | None, Merge.FIELDS] = None
    delivery_ms: Computed[dict[str, float] | None] = None
    undelivered: Computed[int | None] = None
    drops: Annotated[list[Drop], lambda lists: [drop for drops in lists for drop in drops]] = Field([])
