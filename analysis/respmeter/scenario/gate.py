"""A scenario resolved for a gate: two sides, the cases that they are compared on, and the rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from respmeter.errors import UsageError
from respmeter.metrics import INSTRUCTIONS, METRICS, Pace
from respmeter.scenario.files import ScenarioFile, validate
from respmeter.scenario.metrics import parse_limit, parse_metric, parse_tolerance
from respmeter.scenario.plan import (
    Load,
    Overrides,
    Plan,
    check_program_applies,
    check_setup,
    given_server,
    make_plan,
    resolve,
)
from respmeter.scenario.tables.schema import GateRules, Scenario, Workload
from respmeter.scenario.tables.servers import REPEATABLE, Server, is_tls
from respmeter.scenario.values import NATIVE, PLAIN, parse_seconds, parse_setup, parse_words

BASELINE = "baseline"
CANDIDATE = "candidate"
SIDES = (BASELINE, CANDIDATE)
DEFAULT_TOLERANCE = 0.05
WARMUP = "0.1"

T = TypeVar("T")


class Case(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    workload: str
    setups: dict[str, str]  # by side
    whole_runs: bool
    tolerances: dict[str, float]  # by metric, as fractions
    limits: dict[str, float]  # by metric, in its unit

    @property
    def counts_instructions(self) -> bool:
        """Then it has no other metric, since its runs are under Valgrind."""
        return INSTRUCTIONS.name in self.tolerances | self.limits


class BisectionStep(BaseModel):
    """How a gate differs when it only asks on which side of its tolerance one test lies."""

    model_config = ConfigDict(frozen=True)

    test: str
    error_rate: float
    indifference: float  # the share of the tolerance by which a bound may reach across it


class GatePlan(BaseModel):
    model_config = ConfigDict(frozen=True)

    cases: list[Case]
    time_budget: float
    burst: float
    step: BisectionStep | None = None


@dataclass(frozen=True)
class Side:
    program: str | None = None
    config: Sequence[str] = ()  # each NAME=VALUE
    setup: str | None = None

    @property
    def uri(self) -> str | None:
        """Of a running server, given in place of a program."""
        return self.program if self.program and "://" in self.program else None


@dataclass(frozen=True)
class GateFlags:
    sides: dict[str, Side]
    tolerances: Sequence[str] = ()  # each 5% or METRIC=5%
    metrics: Sequence[str] = ()
    limits: Sequence[str] = ()  # each METRIC=VALUE
    time_budget: str | None = None
    default_tolerance: float = DEFAULT_TOLERANCE

    def as_flags(self) -> list[str]:
        values: dict[str, Sequence[str | None]] = {}
        for name, side in self.sides.items():
            values |= {name: [side.program], f"{name}-config": side.config, f"{name}-setup": [side.setup]}
        values |= {
            "tolerance": self.tolerances,
            "metric": self.metrics,
            "limit": self.limits,
            "time-budget": [self.time_budget],
        }
        return [word for flag, given in values.items() for value in given if value for word in (f"--{flag}", value)]


def _parse(flag: str, parse: Callable[..., T], *values: Any) -> T:
    try:
        return parse(*values)
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from error


def _side_server(plan: Plan, name: str, side: Side, cacert: str | None) -> Server:
    if name not in plan.servers and len(plan.servers) > 1:
        raise UsageError("servers: a gate needs one server, or two named baseline and candidate")
    server = plan.servers.get(name, next(iter(plan.servers.values())))
    table = server.model_dump(exclude_none=True)
    if side.uri and (server.conf or server.rdb):
        raise UsageError(f"--{name}: a running server cannot be given a conf or rdb; remove them, or name a program")
    if side.uri:
        table = {"config": {}, **given_server(Overrides(uris=[side.uri], cacert=cacert))}
    given: dict[str, list[str]] = {}
    for directive in side.config:
        key, equals, value = directive.partition("=")
        if not equals:
            raise UsageError(f"--{name}-config: expected NAME=VALUE, such as appendonly=yes, not {directive!r}")
        given.setdefault(key.strip().lower(), []).append(value)
    for key, values in given.items():
        lines = key in REPEATABLE and len(values) > 1
        table["config"][key] = (
            [_parse(f"--{name}-config", parse_words, text) or [""] for text in values] if lines else values[-1]
        )
    if side.program and not side.uri:
        check_program_applies(f"--{name}", server)
        table["program"] = side.program
    return validate({"servers": {name: table}, "workloads": {"any": {"bench": ""}}}, "flags").servers[name]


def _rules(scenario: Scenario, flags: GateFlags) -> tuple[dict[str, float], dict[str, float]]:
    """The tolerance of each metric that is compared, and each limit."""
    table = scenario.gate
    tolerances = {name: _parse("gate.tolerance", parse_tolerance, text) for name, text in table.tolerance.items()}
    named = []
    for text in sorted(flags.tolerances, key=lambda text: "=" in text):
        metric, _, amount = text.rpartition("=")
        chosen = [_parse("--tolerance", parse_metric, metric)] if metric else list(METRICS)
        tolerances |= dict.fromkeys(chosen, _parse("--tolerance", parse_tolerance, amount))
        named += chosen if metric else []
    added = [_parse("--metric", parse_metric, name) for names in flags.metrics for name in names.split(",")]
    limits = {name: _parse("gate.limits", parse_limit, name, text) for name, text in table.limits.items()}
    for text in flags.limits:
        metric = _parse("--limit", parse_metric, text.partition("=")[0])
        limits[metric] = _parse("--limit", parse_limit, metric, text.partition("=")[2])
    # A count is asked for where times are too noisy to decide, so they are then compared only if they are named too.
    usual = [] if INSTRUCTIONS.name in added else table.metrics
    for name in (*usual, *added, *named):
        if METRICS[name].of_fault:
            raise UsageError(f"{name} is often 0, so it has no tolerance in percent; give --limit {name}=VALUE")
    return {name: tolerances.get(name, flags.default_tolerance) for name in (*usual, *added, *named)}, limits


def _for_workload(rules: dict[str, float], workload: Workload, paced: bool) -> dict[str, float]:
    """At full load latency only restates throughput, so it is judged at a fixed rate alone."""
    allowed = [name for name in workload.metrics or METRICS if paced or METRICS[name].needs != Pace.FIXED_RATE]
    return {metric: value for metric, value in rules.items() if metric in allowed}


def _with_budgets(case: Case, plan: Plan, asked: bool) -> Case:
    """Limits on a fault's cost hold where there is one. There they replace the metrics that were not `asked`."""
    others = {name: limit for name, limit in case.limits.items() if not METRICS[name].of_fault}
    if not plan.workloads[case.workload].has_faults:
        has_faults = any(load.has_faults for load in plan.workloads.values())
        return case.model_copy(update={"limits": others}) if has_faults else case
    return case if asked or others == case.limits else case.model_copy(update={"tolerances": {}})


def _setup_pairs(plan: Plan, flags: GateFlags) -> list[dict[str, str]]:
    implied = {
        name: parse_setup(NATIVE if is_tls(side.uri) else PLAIN) for name, side in flags.sides.items() if side.uri
    }
    given = implied | {
        name: _parse(f"--{name}-setup", parse_setup, side.setup) for name, side in flags.sides.items() if side.setup
    }
    return [dict.fromkeys(SIDES, setup) | given for setup in (plan.setups[:1] if given else plan.setups)]


def _with_count_apart(case: Case, load: Load, paced: bool) -> list[Case]:
    """Only a steady full load can be counted: the clock would decide what any other does under Valgrind."""

    def only(counted: bool) -> dict[str, Any]:
        return {
            kind: {name: value for name, value in rules.items() if (name == INSTRUCTIONS.name) == counted}
            for kind, rules in (("tolerances", case.tolerances), ("limits", case.limits))
        }

    timed = case.model_copy(update=only(counted=False))
    if paced or load.steps or load.events or load.beside or load.capacity:
        return [timed]
    name = f"{case.name}, counted" if timed.tolerances or timed.limits else case.name
    return [timed, case.model_copy(update=only(counted=True) | {"name": name, "whole_runs": True})]


def _cases(scenario: Scenario, plan: Plan, flags: GateFlags, paced_workloads: set[str]) -> list[Case]:
    tolerances, limits = _rules(scenario, flags)
    pairs = _setup_pairs(plan, flags)
    cases = []
    for name, load in sorted(plan.workloads.items(), key=lambda item: item[1].rate_from is not None):
        workload, paced = scenario.workloads[name], name in paced_workloads
        cases += [
            Case(
                name=name if len(pairs) == 1 else f"{name}, {pair[BASELINE].replace('plain-plain', 'plain')}",
                workload=name,
                setups=pair,
                # A burst would cut a stall short, and with it the queue that a fixed rate builds up.
                whole_runs=bool(load.steps or load.events or load.probes or load.beside)
                or (paced if workload.whole_runs is None else workload.whole_runs),
                tolerances=_for_workload(tolerances, workload, paced),
                limits=_for_workload(limits, workload, paced),
            )
            for pair in pairs
        ]
    asked = bool(flags.metrics or flags.tolerances or scenario.gate.metrics != GateRules().metrics)
    cases = [
        part
        for case in (_with_budgets(case, plan, asked) for case in cases)
        for part in _with_count_apart(case, plan.workloads[case.workload], case.workload in paced_workloads)
        if part.tolerances or part.limits
    ]
    if INSTRUCTIONS.name in tolerances | limits and not any(case.counts_instructions for case in cases):
        raise UsageError("instructions are counted only at full load; add a workload without --rps, steps or events")
    for name in tolerances | limits:
        if METRICS[name].needs == Pace.FIXED_RATE and not any(name in case.tolerances | case.limits for case in cases):
            raise UsageError(f"{name} is judged only at a fixed rate; add a workload with --rps")
    if not cases:
        raise UsageError("no workload is judged on the chosen metrics; see the workloads' `metrics`, or add --metric")
    return cases


def _warmed(line: tuple[str, ...]) -> tuple[str, ...]:
    """A later --warmup, the workload's own, wins."""
    return line if line[:1] == ("--warmup",) else ("--warmup", WARMUP, *line)


def make_gate_plan(
    file: ScenarioFile, overrides: Overrides, flags: GateFlags, find_paced: Callable[[ScenarioFile, Plan], set[str]]
) -> tuple[Plan, GatePlan]:
    """`find_paced` names the workloads that run at a set rate, which takes the generator to tell."""
    if file.scenario(overrides.quick, overrides.axes).gate.quick:
        overrides = replace(overrides, quick=True)
    plan = make_plan(file, overrides)
    if set(plan.servers) != set(SIDES):
        if all(side == Side() for side in flags.sides.values()):
            raise UsageError("a gate needs two sides; give --baseline PROGRAM and --candidate PROGRAM")
        if sum(side.program is not None for side in flags.sides.values()) == 1:
            raise UsageError("give both --baseline and --candidate, or neither when only configs or setups differ")
    scenario = resolve(file, overrides)
    cases = _cases(scenario, plan, flags, find_paced(file, plan))
    loads = {case.workload: plan.workloads[case.workload] for case in cases}
    plan = plan.model_copy(
        update={
            "servers": {name: _side_server(plan, name, flags.sides[name], overrides.cacert) for name in SIDES},
            "setups": list(dict.fromkeys(setup for case in cases for setup in case.setups.values())),
            "workloads": {
                name: load.model_copy(
                    update={
                        "arguments": _warmed(load.arguments),
                        "beside": [_warmed(line) for line in load.beside],
                    }
                )
                for name, load in loads.items()
            },
        }
    )
    for case in cases:
        for name, setup in case.setups.items():
            check_setup(f"the {name}", plan.servers[name], setup, plan.tls)
    if any(case.counts_instructions for case in cases) and any(server.uris for server in plan.servers.values()):
        raise UsageError("instructions are counted only in servers that respmeter starts; give programs, not a URI")
    if all(server.uris for server in plan.servers.values()):
        # Two URIs may lead to one server, whose CPU and counts would then hold the other side's bursts too.
        cases = [case.model_copy(update={"whole_runs": True}) for case in cases]
    table = scenario.gate
    budget = _parse("--time-budget", parse_seconds, flags.time_budget) if flags.time_budget else table.time_budget
    return plan, GatePlan(cases=cases, time_budget=budget, burst=table.burst)
