"""The one table of what each metric means. Scenarios, reports, exports and the gate all know a metric from here."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, partial
from math import nan
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from respmeter.results.measurement import Measurement

from respmeter.text import as_typed


class Combine(Enum):
    """How runs make one figure."""

    GEOMETRIC_MEAN = auto()  # so that the ratio of two figures is the mean of their runs' ratios
    MEAN = auto()
    MEDIAN = auto()
    LARGEST = auto()
    MERGED_HISTOGRAM = auto()


class Pace(Enum):
    FULL_LOAD = "at full load"
    FIXED_RATE = "at a fixed rate"


# Warnings that bear on a figure, and how a figure says so.
CAVEATS = {
    "rate_not_reached": "the rate was not held",
    "clients_waiting": "blocking reads took the clients",
    "replay_data": "the captured data was absent",
    "replay_order": "the captured clients' order was lost",
    "generator_saturated": "the generator was saturated",
    "undelivered": "some messages were never delivered",
    "link_saturated": "a link was full",
    "capacity_limited": "the generator ended the search",
    "session_resumption": "TLS sessions were not resumed as asked",
    "count_mismatch": "the server's counts differ",
    "core_taken": "the machine was busy",
    "cpu_steal": "CPU time was stolen",
    "cpu_throttled": "a CPU quota was spent",
}
# With these, time passed in which a process of the run could not work.
DISTURBANCES = ("core_taken", "cpu_steal", "cpu_throttled")


@dataclass(frozen=True)
class Metric:
    name: str
    title: str  # within a sentence
    unit: str
    value: Callable[["Measurement"], float]  # of one run; NaN if it was not measured
    combine: Combine = Combine.GEOMETRIC_MEAN
    more_is_better: bool = False
    needs: Pace | None = None  # under another load, a change of it means nothing
    ranked_at: Pace | None = None  # where it means something under both
    voided_by: tuple[str, ...] = ()  # with such a warning it is neither compared nor ranked
    doubted_by: tuple[str, ...] = ()
    percentile: tuple[str, float] | None = None  # which histogram, and where in it
    header: str = ""  # of its column in a study's results; without one it has none
    change_header: str = ""
    column: str = ""  # in a row per run
    tracked: bool = False  # by `compare`, and in the exports for dashboards
    # A fault's cost. It is often 0, so a gate holds each run to a limit; and one run that does not tell may have been
    # the worst, so then the figure is unknown.
    of_fault: bool = False

    @property
    def label(self) -> str:
        return self.title[0].upper() + self.title[1:] if self.title[1].isalpha() else self.title

    def suits(self, paced: bool) -> bool:
        return self.needs in (None, Pace.FIXED_RATE if paced else Pace.FULL_LOAD)


def latency(percent: float, histogram: str = "latency", shown: bool = False) -> Metric:
    name, whole = f"p{as_typed(percent)}", histogram == "latency"
    suffix = "" if whole else f" {histogram.replace('_', ' ')}"
    return Metric(
        name if whole else f"{name}_{histogram}",
        f"{name} latency{suffix}",
        "ms",
        lambda run: run.percentile_ms(percent, histogram),
        Combine.MERGED_HISTOGRAM,
        needs=Pace.FIXED_RATE,
        voided_by=("rate_not_reached", "clients_waiting") * whole,
        doubted_by=DISTURBANCES,
        percentile=(histogram, percent),
        header=f"{name} ms{suffix}" * shown,
        change_header=f"Added {name} ms" * whole,
        column=f"{name}_ms".replace(".", "_") * whole,
        tracked=shown and whole,
    )


@cache  # so that a sample knows it again
def cpu_of(roles: tuple[str, ...]) -> Metric:
    return Metric("cpu", "CPU per operation", "µs/op", lambda run: run.cpu_us_per("ops", roles))


def of_runs(value: Callable[["Measurement"], float | None], combine: Combine = Combine.MEAN) -> Metric:
    """For a figure that only one table has, such as the time of a step."""
    return Metric("", "", "", lambda run: nan if (found := value(run)) is None else found, combine)


def _capacity(run: "Measurement") -> float:
    """0 if the server kept the target at no rate. If it was the generator that failed, nothing is known."""
    trials = run.run.trials
    if held := [trial.rps for trial in trials if trial.held]:
        return max(held)
    lowest = min((trial.rps for trial in trials), default=nan)
    limited = [trial for trial in trials if trial.generator_limited]
    is_unknown = 2 * len(limited) >= len(trials) or any(trial.rps == lowest for trial in limited)
    return nan if is_unknown else 0


def _server_time(run: "Measurement") -> float:
    """The time of EXEC or a script includes that of the commands inside, so only the workload's own are added up."""
    names, counts = run.commands.keys() - {"EXEC"}, run.window.server_counts
    time, calls = (sum(counts.get(f"{field}:{name}", 0) for name in names) for field in ("usec", "calls"))
    return time / calls if time and calls else nan


_LIMITED = ("generator_saturated", "replay_order", "link_saturated", *DISTURBANCES)
_rate = partial(Metric, more_is_better=True, doubted_by=_LIMITED)

THROUGHPUT = _rate(
    "throughput", "throughput", "ops/s", lambda run: run.rate("ops"), needs=Pace.FULL_LOAD,
    header="Ops/s", change_header="Change", column="ops_per_sec", tracked=True,
)  # fmt: skip
JOBS = _rate("jobs", "jobs per second", "jobs/s", lambda run: run.rate("jobs"), needs=Pace.FULL_LOAD, header="Jobs/s")
CPU = Metric(
    "cpu", "CPU per operation", "µs/op", lambda run: run.cpu_us_per("ops"), ranked_at=Pace.FULL_LOAD,
    header="CPU µs/op", change_header="Overhead", column="cpu_us_per_op", tracked=True,
)  # fmt: skip
P50, P99 = latency(50, shown=True), latency(99, shown=True)
MEMORY = Metric("memory", "memory", "MB", lambda run: run.megabytes())
HIT_RATIO = Metric(
    "hit_ratio", "hit ratio", "%", lambda run: 100 * run.hit_ratio(),
    Combine.MEAN, more_is_better=True, header="Hits", doubted_by=("replay_data",),
)  # fmt: skip
MEAN_LATENCY = Metric(
    "mean", "mean latency", "ms", lambda run: run.stated.get("mean", nan), needs=Pace.FIXED_RATE,
    voided_by=("rate_not_reached", "clients_waiting"), doubted_by=DISTURBANCES, column="mean_ms",
)  # fmt: skip
CAPACITY = Metric(
    "capacity",
    "capacity",
    "requests/s",
    _capacity,
    more_is_better=True,
    doubted_by=("capacity_limited",),
    column="capacity_rps",
    tracked=True,
)
INSTRUCTIONS = Metric(
    "instructions", "instructions per operation", "count/op",
    lambda run: (run.window.instructions or nan) / (run.count("ops") or nan), voided_by=("count_mismatch",),
    tracked=True,
)  # fmt: skip
WRITES = _rate(
    "writes", "acknowledged writes per second", "writes/s", lambda run: run.rate("acknowledged"),
    needs=Pace.FULL_LOAD, header="Acknowledged/s",
)  # fmt: skip
_of_fault = partial(Metric, combine=Combine.MEAN, of_fault=True)
LOST_WRITES = _of_fault(
    "lost_writes", "lost writes", "writes", lambda run: run.count("lost"),
    header="Lost writes", column="lost_writes", tracked=True,
)  # fmt: skip
DOWNTIME = _of_fault("downtime", "downtime", "s", lambda run: run.outage.seconds, column="down_seconds", tracked=True)
DIP = _of_fault("dip", "dip of the rate", "%", lambda run: 100 * run.outage.dip, column="dip_percent")
RECOVERY = _of_fault(
    "recovery", "time until the rate is back", "s", lambda run: run.outage.recovery, column="recovery_seconds"
)
ERRORS = _of_fault("errors", "error replies", "replies", lambda run: run.count("errors"))


def _delivery_latency(percent: float) -> Metric:
    name = f"delivery_p{percent:g}"
    return Metric(
        name, f"p{percent:g} delivery latency", "ms", lambda run: run.percentile_ms(percent, "delivery"),
        Combine.MERGED_HISTOGRAM, needs=Pace.FIXED_RATE, voided_by=("rate_not_reached", "undelivered"),
        doubted_by=("generator_saturated", *DISTURBANCES), percentile=("delivery", percent),
        header=f"Delivery p{percent:g} ms", column=f"{name}_ms", tracked=True,
    )  # fmt: skip


def _messages(name: str, title: str) -> Metric:
    header = title.removeprefix("messages ").capitalize()
    more = name in ("expected", "delivered")
    return Metric(
        name, title, "messages", lambda run: run.count(name), Combine.MEAN, more,
        header=header, column=name, of_fault=not more,
    )  # fmt: skip


DELIVERY_P99, UNDELIVERED = _delivery_latency(99), _messages("undelivered", "messages never delivered")
DELIVERY_METRICS = (
    _delivery_latency(50),
    DELIVERY_P99,
    _rate(
        "deliveries", "deliveries per second", "deliveries/s",
        lambda run: run.rate("delivered") - run.rate("delivered_in_drain"),
        header="Deliveries/s", column="deliveries_per_sec",
    ),
    Metric(
        "cpu_per_delivery", "CPU per delivery", "µs/delivery", lambda run: run.cpu_us_per("delivered"),
        header="CPU µs/delivery", column="cpu_us_per_delivery", tracked=True,
    ),
    _messages("expected", "messages expected"),
    _messages("delivered", "messages delivered"),
    UNDELIVERED,
    _messages("duplicated", "messages duplicated"),
)  # fmt: skip

METRICS = {
    metric.name: metric
    for metric in (
        THROUGHPUT,
        JOBS,
        _rate("connections", "connections per second", "connections/s", lambda run: run.rate("connects") or nan),
        CPU,
        Metric("cpu_per_job", "CPU per job", "µs/job", lambda run: run.cpu_us_per("jobs")),
        Metric(
            "cpu_per_connection", "CPU per connection", "µs/connection", lambda run: run.cpu_us_per("connects"),
            doubted_by=("session_resumption",),
        ),
        P50,
        P99,
        latency(99, "from_write", shown=True),
        MEAN_LATENCY,
        MEMORY,
        HIT_RATIO,
        Metric(
            "resumed", "resumed handshakes", "%", lambda run: 100 * run.share("resumed_handshakes", "full_handshakes"),
            Combine.MEAN, more_is_better=True, header="Resumed handshakes",
        ),
        Metric(
            "distinct_keys", "distinct keys", "keys", lambda run: run.count("distinct_keys"), Combine.MEAN,
            more_is_better=True, header="Distinct keys",
        ),
        CAPACITY,
        INSTRUCTIONS,
        Metric(
            "server_time", "in-server time per call", "µs/call", _server_time, voided_by=("count_mismatch",),
            header="In-server µs/call", column="server_us_per_call",
        ),
        WRITES, LOST_WRITES, DOWNTIME, DIP, RECOVERY, ERRORS,
        *DELIVERY_METRICS,
    )
}  # fmt: skip
