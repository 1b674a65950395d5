"""A scenario resolved to one size, and the order of its runs."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from respmeter import memtier
from respmeter.errors import UsageError
from respmeter.scenario.build import Build, is_path
from respmeter.scenario.files import ScenarioFile, validate
from respmeter.scenario.metrics import parse_precision
from respmeter.scenario.setups import Setup
from respmeter.scenario.suites.topology import arranged
from respmeter.scenario.tables.actions import FAULTS, PRIMARY, REPLICA, Capacity, Step
from respmeter.scenario.tables.limits import MOST_RUNS
from respmeter.scenario.tables.schema import CorePlan, Repeats, Report, Scenario, Tls, Turns, Workload
from respmeter.scenario.tables.servers import Server, is_tls
from respmeter.scenario.values import NATIVE, PLAIN, TERMINATORS, parse_seconds
from respmeter.scenario.variants import Variants

QUICK_REPEATS = 3
MEMTIER_DRAIN = "30"
PREFILL_FORMS = (
    "expected true or false, without quotes, or the flags of a load that writes the data, with its number of requests. "
    "It loads no file and runs no program: a snapshot goes in a server's rdb, commands to send once in init_commands"
)

# The rig adds the first group itself. The others never end, or take the output that the rig reads.
RIG_FLAGS = frozenset(
    {"-h", "-p", "-s", "-u", "-4", "-6", "--tls", "--ssl", "--cacert", "--cacertdir", "--cert", "--key", "--sni"}
    | {
        "--insecure",
        "--verify-name",
        "--tls-version",
        "--tls-ciphers",
        "--tls-ciphersuites",
        "--tls-groups",
        "--cluster",
        "--sentinel",
        "--master",
    }
    | {"--sentinel", "--master", "--sentinel-password", "--sentinel-user"}
    | {"--failures", "--by-line"}
    | {"-l", "-I", "-x", "--json", "--json-fd", "--driven", "--check", "--split", "--help", "--version", "-v"}
)


class Load(BaseModel):
    """A workload at the chosen size, in the generator's own flags."""

    model_config = ConfigDict(frozen=True)

    arguments: tuple[str, ...]
    beside: list[tuple[str, ...]] = []  # more generators, whose load joins the same measurement
    prefill: bool | tuple[str, ...] | None = None  # None leaves it to the rig
    init: list[tuple[str, ...]] = []  # commands that follow the prefill
    key_count: int | None = None  # that the prepared server must hold
    memory: int | None = None  # bytes that the server needs, where the scenario says so
    rate_from: str | None = None
    rate_share: float = 0.5
    lua: list[str] = []
    steps: list[Step] = []
    events: list[Step] = []
    probes: list[str] = []
    capacity: Capacity | None = None
    whole_runs: bool | None = None  # in a study that asks for turns; None leaves it to the rig

    @property
    def has_faults(self) -> bool:
        return any(step.action in FAULTS for step in (*self.steps, *self.events))

    @property
    def is_steady(self) -> bool:
        """Where steps or faults disturb the load on purpose, its own figures mean little."""
        return not (self.steps or self.has_faults)


@dataclass(frozen=True)
class PlannedRun:
    number: int
    server: str
    setup: str
    workload: str
    repeat: int


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    title: str
    description: str
    quick: bool
    repeats: Repeats
    seed: int
    servers: dict[str, Server]
    setups: list[str]
    tls: Tls
    cores: CorePlan
    workloads: dict[str, Load]
    report: Report = Report()
    turns: Turns = False  # True leaves their length to the rig
    precision: float | None = None  # with it, `repeats` grows as the study goes on
    time_budget: float | None = None  # seconds
    build: Build | None = None

    @property
    def variants(self) -> Variants:
        return Variants(list(self.servers), self.setups, list(self.workloads), self.report)

    def reporting(self, baseline: str | None = None, cores_for: float | None = None) -> "Plan":
        """With these settings of its report changed. Raises UsageError for a baseline that it does not have."""
        report = self.report.model_copy(update=_given(baseline=baseline, cores_for=cores_for))
        plan = self.model_copy(update={"report": report})
        plan.variants.reference()
        return plan

    def has_only_snapshots(self, workload: str) -> bool:
        """Whether every server has one, and that is all the data which this workload finds."""
        load = self.workloads[workload]
        return all(server.rdb for server in self.servers.values()) and not (load.init or load.prefill)

    def runs(self) -> list[PlannedRun]:
        return [PlannedRun(number, *run) for number, run in enumerate(self._shuffled(), 1)]

    def _shuffled(self) -> Iterator[tuple[str, str, str, int]]:
        """Each repeat is one block. A workload's variants stay together in it, since they are what gets compared."""
        chance = random.Random(self.seed)
        variants = [(server, setup) for server in self.servers for setup in self.setups]
        for repeat in range(1, self.repeats + 1):
            workloads = chance.sample(list(self.workloads), len(self.workloads))
            if repeat == 1:
                workloads.sort(key=lambda name: self.workloads[name].rate_from is not None)
            for workload in workloads:
                for server, setup in chance.sample(variants, len(variants)):
                    yield server, setup, workload, repeat


@dataclass(frozen=True)
class Overrides:
    """What flags change in a scenario."""

    quick: bool = False
    repeats: int | None = None
    seed: int | None = None
    setups: Sequence[str] = ()
    workloads: Sequence[str] = ()
    programs: Sequence[str] = ()
    topology: str | None = None
    cores: str | None = None
    terminator_workers: int | None = None
    axes: Sequence[str] = ()
    uris: Sequence[str] = ()
    cacert: str | None = None
    conf: str | None = None
    rdb: str | None = None
    baseline: str | None = None
    cores_for: float | None = None
    turns: bool | None = None
    precision: str | None = None
    time_budget: str | float | None = None
    build: Build | None = None

    def as_flags(self) -> list[str]:
        single = _given(
            repeats=self.repeats,
            seed=self.seed,
            topology=self.topology,
            cores=self.cores,
            terminator_workers=self.terminator_workers,
            cacert=self.cacert,
            conf=self.conf,
            rdb=self.rdb,
            baseline=self.baseline,
            cores_for=self.cores_for,
            precision=self.precision,
            time_budget=self.time_budget,
        )
        pairs = [
            *single.items(),
            *(self.build.flags.items() if self.build else ()),
            *(("server", program) for program in self.programs),
            *(("axis", values) for values in self.axes),
            *(("uri", uri) for uri in self.uris),
            *(("setup", name) for name in self.setups),
            *(("workload", name) for name in self.workloads),
        ]
        switches = ["--quick"] * self.quick + ["--turns" if self.turns else "--whole-runs"] * (self.turns is not None)
        return switches + [word for key, value in pairs for word in (f"--{key.replace('_', '-')}", str(value))]


def _native_flags(words: tuple[str, ...], in_memtier_flags: bool, place: str) -> tuple[str, ...]:
    if words and words[0].endswith(("-benchmark", "_benchmark", "respmeter-bench")):
        words = words[1:]
    if in_memtier_flags:
        try:
            translation = memtier.translate(words, in_study=True)
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from error
        if translation.runs > 1 or translation.out_file or translation.json_out_file or translation.hdr_file_prefix:
            raise UsageError(
                f"{place}: drop --run-count, --out-file, --json-out-file and --hdr-file-prefix; "
                "a scenario has repeats and a result folder"
            )
        if "--failures" in translation.arguments:
            raise UsageError(f"{place}: drop --failed-keys-file; a study counts its errors by kind")
        words = translation.arguments
    for word in words[: words.index("--")] if "--" in words else words:
        if word.partition("=")[0] in RIG_FLAGS:
            raise UsageError(f"{place}: remove {word.partition('=')[0]}; respmeter sets the address, TLS and output")
    return tuple(word for word in words if word != "--csv")


def _resolve(workload: Workload, quick: bool, turns: bool, place: str) -> Load:
    in_memtier_flags = workload.memtier is not None
    key = "quick" if quick and workload.quick is not None else "memtier" if in_memtier_flags else "bench"
    prefill = workload.quick_prefill if quick and workload.quick_prefill is not None else workload.prefill
    if isinstance(prefill, tuple):
        if in_memtier_flags and prefill and not memtier.without(prefill, ()):
            raise UsageError(f"{place}.prefill: {PREFILL_FORMS}")
        prefill = _native_flags(prefill, in_memtier_flags, f"{place}.prefill")
    arguments = _native_flags(getattr(workload, key), in_memtier_flags, f"{place}.{key}")
    if in_memtier_flags and memtier.load_of(getattr(workload, key)).seconds and not workload.beside:
        # memtier_benchmark awaits the replies to slow commands. Among several clients, some may be blocked for good.
        arguments = ("--drain", MEMTIER_DRAIN, *arguments)
    arguments = (*_native_flags(workload.extra_flags, False, f"{place}.extra_flags"), *arguments)
    others = "quick_beside" if quick and workload.quick_beside else "beside"
    kept = ("key_count", "memory", "rate_from", "rate_share", "lua", "steps", "events", "probes", "capacity")
    return Load(
        arguments=arguments,
        beside=[_native_flags(words, in_memtier_flags, f"{place}.{others}") for words in getattr(workload, others)],
        prefill=prefill,
        whole_runs=workload.whole_runs if turns else None,
        init=[*workload.init_commands, *(("EVAL", script, "0") for script in workload.init_lua)],
        **{key: getattr(workload, key) for key in kept},
    )


def _choose_workloads(file: ScenarioFile, scenario: Scenario, overrides: Overrides) -> dict[str, Load]:
    workloads = scenario.workloads
    for name in overrides.workloads:
        if name not in workloads:
            raise UsageError(f"--workload: there is no {name!r}; expected one of {', '.join(workloads)}")
    chosen = set(overrides.workloads or workloads)
    sources = dict.fromkeys(name for name, workload in workloads.items() if not workload.rate_from)
    for name, workload in workloads.items():
        if workload.rate_from and workload.rate_from not in sources:
            raise UsageError(f"{file.path}: workloads.{name}.rate_from: expected one of {', '.join(sources)}")
        if workload.rate_from and name in chosen:
            chosen.add(workload.rate_from)
    runs = scenario.repeats * len(scenario.servers) * len(scenario.setups) * len(chosen)
    if runs > MOST_RUNS:
        raise UsageError(f"{file.path}: that is {runs:,} runs and the limit is {MOST_RUNS:,}; lower repeats")
    return {
        name: _resolve(workload, overrides.quick, bool(scenario.turns), f"{file.path}: workloads.{name}")
        for name, workload in workloads.items()
        if name in chosen
    }


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _parse_flag(flag: str, parse: Callable[[Any], float], value: str | float | None) -> float | None:
    try:
        return None if value is None else parse(value)
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from error


def given_server(overrides: Overrides) -> dict[str, Any]:
    uris = {"tls_uri" if is_tls(uri) else "uri": uri for uri in overrides.uris}
    if len(uris) < len(overrides.uris) or overrides.programs or overrides.topology:
        raise UsageError("--uri: give one plain URI, one TLS URI or one of each, and no --server or --topology")
    return uris | _given(cacert=overrides.cacert and str(Path(overrides.cacert).absolute()))


def _with_programs(servers: dict[str, dict[str, Any]], programs: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each server with each program. Servers that differed only in their program become one."""
    if len(programs) == 1:
        return {name: server | {"program": programs[0]} for name, server in servers.items()}
    kinds: dict[str, dict[str, Any]] = {}
    for name, server in servers.items():
        if (kind := server | {"program": None}) not in kinds.values():
            kinds[name] = kind
    return {
        program if len(kinds) == 1 else f"{name} on {program}": kind | {"program": program}
        for name, kind in kinds.items()
        for program in programs
    }


def resolve(file: ScenarioFile, overrides: Overrides) -> Scenario:
    """The scenario with its axes expanded and the flags applied."""
    written = file.scenario(overrides.quick, overrides.axes)
    table = written.model_dump(exclude_none=True)
    if overrides.quick:
        table["repeats"] = written.quick_repeats or min(written.repeats, QUICK_REPEATS)
        table["turns"] = table.get("quick_turns", written.turns)
    if overrides.turns is not None:
        table["turns"] = overrides.turns and (table["turns"] or True)
    for name, server in table["servers"].items():
        for key in ("cacert", "conf", "rdb", *(["program"] if is_path(server["program"]) else [])):
            if key in server and not server[key].startswith("~"):
                server[key] = str(file.path.parent.absolute() / server[key])
        if (topology := overrides.topology or server.get("topology")) and not overrides.uris:
            server |= arranged(server, topology, "--topology" if overrides.topology else f"{file.path}: servers.{name}")
    if overrides.programs:
        for server in written.servers.values():
            check_program_applies("--server", server)
        table["servers"] = _with_programs(table["servers"], overrides.programs)
    if overrides.uris:
        table["servers"] = {"server": given_server(overrides)}
    for server in table["servers"].values():
        server |= _given(conf=overrides.conf, rdb=overrides.rdb)
    first = next(iter(table["servers"].values()))
    if overrides.uris or "setups" not in written.model_fields_set:
        table["setups"] = [end for key, end in (("uri", PLAIN), ("tls_uri", NATIVE)) if key in first] or [PLAIN]
    table |= _given(repeats=overrides.repeats, seed=overrides.seed, setups=list(overrides.setups) or None)
    table["cores"] |= _given(use=overrides.cores, terminator_workers=overrides.terminator_workers)
    table["report"] |= _given(baseline=overrides.baseline, cores_for=overrides.cores_for)
    return validate(table, "flags")


def check_program_applies(flag: str, server: Server) -> None:
    """Or the result would name a program that never ran."""
    if server.uris:
        raise UsageError(
            f"{flag}: a server given by URI is already running, so no program is started; remove one of them"
        )
    if server.command and not any("{program}" in word for word in server.command):
        raise UsageError(f"{flag}: the server's command would not start that program; begin it with {{program}}")


def check_setup(place: str, server: Server, setup: str, tls: Tls) -> None:
    client_end, server_end = Setup.parse(setup).ends
    direct = client_end == server_end and client_end in (PLAIN, NATIVE)
    problems = {
        f"{client_end} as a client presents no certificate, so it cannot do mutual TLS": client_end in TERMINATORS
        and not TERMINATORS[client_end].has_client_certificate
        and tls.for_setup(setup).mutual,
        "the group x25519mlkem768 needs TLS 1.3": client_end != PLAIN
        and (tls.group, tls.for_setup(setup).version) == ("x25519mlkem768", "1.2"),
        "a cluster is reached plain or by native TLS, not through a terminator": server.cluster and not direct,
        "Sentinels name the server itself, so it cannot be behind a terminator": server.sentinels and not direct,
        "a server started by command needs tls_command for native TLS": server.command
        and server_end == NATIVE
        and not server.tls_command,
        "a server given by URI is reached as it is: plain needs uri, and native needs tls_uri": server.uris
        and not (direct and "+" not in setup and (server.uri if client_end == PLAIN else server.tls_uri)),
    }
    for problem, found in problems.items():
        if found:
            raise UsageError(f"{place}: {problem}; remove the setup {setup}, or choose others with --setup")


def _check_nodes(place: str, server: Server, load: Load) -> None:
    """A server given by URI is left to the rig's guard of running servers."""
    for step in (step for step in (*load.steps, *load.events) if step.acts_on_node and not server.uris):
        kind, number = step.target
        key, count = {PRIMARY: ("cluster", max(server.cluster, 1)), REPLICA: ("replicas", server.all_replicas)}.get(
            kind, ("sentinels", server.sentinels)
        )
        if number > count:
            raise UsageError(f"{place}: there is no {kind} {number} to {step.action}; raise the server's {key}")
        if step.action == "failover" and not server.can_fail_over:
            raise UsageError(f"{place}: a failover needs a server with replicas, and with sentinels or cluster")


def make_plan(file: ScenarioFile, overrides: Overrides) -> Plan:
    scenario = resolve(file, overrides)
    workloads = _choose_workloads(file, scenario, overrides)
    for name, server in scenario.servers.items():
        for setup in scenario.setups:
            check_setup(f"{file.path}: servers.{name}", server, setup, scenario.tls)
        for workload, load in workloads.items():
            _check_nodes(f"{file.path}: workloads.{workload} on {name}", server, load)
    return Plan(
        name=file.path.stem,
        title=scenario.title or file.path.stem,
        quick=overrides.quick,
        precision=_parse_flag("--precision", parse_precision, overrides.precision),
        time_budget=_parse_flag("--time-budget", parse_seconds, overrides.time_budget),
        workloads=workloads,
        build=overrides.build,
        **{
            key: getattr(scenario, key)
            for key in ("description", "repeats", "seed", "servers", "setups", "tls", "cores", "report", "turns")
        },
    )
