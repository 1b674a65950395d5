"""The commands that measure, as functions. They show no progress and write no report."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from respmeter import bisection, gate, request
from respmeter.api.analyses import Bisection
from respmeter.api.arguments import Pairs, Several, StrPath, optional_path, optional_word, paths, words
from respmeter.api.results import GateResult, Result, load, warned_of
from respmeter.live.exporters import Exporters
from respmeter.live.feed import Feed
from respmeter.rerun import Replacements
from respmeter.results.reader import Gate, read_gate
from respmeter.results.writer import new_folder
from respmeter.rig.host.remote.flags import HERE, MachineFlags
from respmeter.rig.preflight.permissions import Permissions
from respmeter.rig.study import StudyRequest, run_study
from respmeter.scenario.build import parse_build
from respmeter.scenario.gate import BASELINE, CANDIDATE, GateFlags, Side
from respmeter.scenario.plan import Overrides
from respmeter.stats.stopping import needs_more_repeats
from respmeter.text import parse_labels, user_path


def _ignore(*_progress: object) -> None:
    pass


def _source(scenario: StrPath | None, bench: str | Sequence[str] | None) -> request.ScenarioSource:
    return request.ScenarioSource(
        None if scenario is None else str(user_path(scenario)),
        None if bench is None else words(bench),
        lambda note: logging.getLogger("respmeter").warning("note: %s", note),
    )


def _overrides(
    quick: bool,
    seed: int | None,
    setups: Several,
    workloads: Several,
    axes: Pairs,
    cores: str | None,
    topology: str | None,
    conf: StrPath | None,
    rdb: StrPath | None,
    build: str | None,
    program: str | None,
    repo: StrPath | None,
) -> Overrides:
    return Overrides(
        quick=quick,
        seed=seed,
        setups=words(setups),
        workloads=words(workloads),
        axes=words(axes),
        cores=cores,
        topology=topology,
        conf=optional_word(optional_path(conf)),
        rdb=optional_word(optional_path(rdb)),
        build=parse_build(build, program, optional_word(repo)),
    )


def _options(
    allow_writes: bool, allow_admin: bool, machines: MachineFlags, labels: Pairs, keep_data: bool, explain: bool
) -> request.Options:
    permissions = Permissions(allow_writes, allow_admin)
    return request.Options(permissions, machines, parse_labels(words(labels)), keep_data, explain)


@contextmanager
def _exporting(asked: StudyRequest, prometheus: str | int | None, statsd: str | int | None) -> Iterator[StudyRequest]:
    with Exporters.parse(optional_word(prometheus), optional_word(statsd)).open() as outputs:
        yield replace(asked, feed=Feed(outputs)) if outputs else asked


def run(
    scenario: StrPath | None = None,
    out: StrPath | None = None,
    *,
    bench: str | Sequence[str] | None = None,
    servers: Several = (),
    repeats: int | None = None,
    precision: str | None = None,
    time_budget: str | float | None = None,
    turns: bool | None = None,
    terminator_workers: int | None = None,
    baseline: str | None = None,
    cores_for: float | None = None,
    resume: bool = False,
    profile: bool = False,
    quick: bool = False,
    seed: int | None = None,
    setups: Several = (),
    workloads: Several = (),
    axes: Pairs = (),
    cores: str | None = None,
    topology: str | None = None,
    conf: StrPath | None = None,
    rdb: StrPath | None = None,
    build: str | None = None,
    program: str | None = None,
    repo: StrPath | None = None,
    uris: Several = (),
    cacert: StrPath | None = None,
    allow_writes: bool = False,
    allow_admin: bool = False,
    machines: MachineFlags = HERE,
    labels: Pairs = (),
    keep_data: bool = False,
    explain: bool = False,
    prometheus: str | int | None = None,
    statsd: str | int | None = None,
) -> Result:
    """Does what `respmeter run` does with the flags of these names. `bench` is the line that follows its `--`."""
    overrides = replace(
        _overrides(quick, seed, setups, workloads, axes, cores, topology, conf, rdb, build, program, repo),
        programs=words(servers),
        repeats=repeats,
        precision=precision,
        time_budget=time_budget,
        turns=turns,
        terminator_workers=terminator_workers,
        baseline=baseline,
        cores_for=cores_for,
        uris=words(uris),
        cacert=optional_word(cacert),
    )
    options = _options(allow_writes, allow_admin, machines, labels, keep_data, explain)
    asked = request.for_study(_source(scenario, bench), overrides, options, profile)
    folder = request.study_folder(asked, optional_path(out), resume)
    with _exporting(asked, prometheus, statsd) as watched:
        run_study(watched, folder, resume, _ignore, needs_more_repeats)
    return load(folder)


def run_gate(
    scenario: StrPath | None = None,
    out: StrPath | None = None,
    *,
    bench: str | Sequence[str] | None = None,
    baseline: StrPath | None = None,
    candidate: StrPath | None = None,
    baseline_config: Pairs = (),
    candidate_config: Pairs = (),
    baseline_setup: str | None = None,
    candidate_setup: str | None = None,
    tolerance: Pairs = (),
    metrics: Several = (),
    limits: Pairs = (),
    time_budget: str | float | None = None,
    quick: bool = False,
    seed: int | None = None,
    setups: Several = (),
    workloads: Several = (),
    axes: Pairs = (),
    cores: str | None = None,
    topology: str | None = None,
    conf: StrPath | None = None,
    rdb: StrPath | None = None,
    build: str | None = None,
    program: str | None = None,
    repo: StrPath | None = None,
    uris: Several = (),
    cacert: StrPath | None = None,
    allow_writes: bool = False,
    allow_admin: bool = False,
    machines: MachineFlags = HERE,
    labels: Pairs = (),
    keep_data: bool = False,
    explain: bool = False,
    prometheus: str | int | None = None,
    statsd: str | int | None = None,
) -> GateResult:
    """Does what `respmeter gate` does. A regression raises nothing: it is the result's verdict."""
    sides = {
        BASELINE: Side(optional_word(baseline), words(baseline_config), baseline_setup),
        CANDIDATE: Side(optional_word(candidate), words(candidate_config), candidate_setup),
    }
    overrides = _overrides(quick, seed, setups, workloads, axes, cores, topology, conf, rdb, build, program, repo)
    asked, plan = request.for_gate(
        _source(scenario, bench),
        replace(overrides, uris=words(uris), cacert=optional_word(cacert)),
        GateFlags(sides, words(tolerance), words(metrics), words(limits), optional_word(time_budget)),
        _options(allow_writes, allow_admin, machines, labels, keep_data, explain),
    )
    folder = optional_path(out) or new_folder("gate")
    with _exporting(asked, prometheus, statsd) as watched:
        gate.run_gate(watched, plan, folder, _ignore)
    return warned_of(GateResult(read_gate(folder.absolute())), folder)


def bisect(
    good: str,
    bad: str,
    scenario: StrPath | None = None,
    out: StrPath | None = None,
    *,
    build: str,
    program: str,
    repo: StrPath | None = None,
    bench: str | Sequence[str] | None = None,
    config: Pairs = (),
    tolerance: Pairs = (),
    metrics: Several = (),
    time_budget: str | float | None = None,
    quick: bool = False,
    seed: int | None = None,
    setups: Several = (),
    workloads: Several = (),
    axes: Pairs = (),
    cores: str | None = None,
    topology: str | None = None,
    conf: StrPath | None = None,
    rdb: StrPath | None = None,
    machines: MachineFlags = HERE,
    explain: bool = True,
    prometheus: str | int | None = None,
    statsd: str | int | None = None,
) -> Bisection:
    """Does what `respmeter bisect` does. After an interruption, the same call goes on."""
    asked, plan, commits = request.for_bisection(
        _source(scenario, bench),
        _overrides(quick, seed, setups, workloads, axes, cores, topology, conf, rdb, build, program, repo),
        request.BisectFlags(good, bad, words(config), words(tolerance), words(metrics), optional_word(time_budget)),
        request.Options(machines=machines, explain=explain),
    )
    folder = request.bisection_folder(asked, plan, commits, optional_path(out))
    with _exporting(asked, prometheus, statsd) as watched:
        found = bisection.run_bisection(watched, plan, commits, folder, bisection.Observer(_ignore, _ignore, _ignore))
    return Bisection(found, folder)


def run_again(
    result: Result | StrPath,
    out: StrPath | None = None,
    *,
    inputs: Several = (),
    servers: Pairs | Several = (),
    cores: str | None = None,
    resume: bool = False,
    uris: Several = (),
    cacert: StrPath | None = None,
    allow_writes: bool = False,
    allow_admin: bool = False,
    machines: MachineFlags = HERE,
    labels: Pairs = (),
    keep_data: bool = False,
    prometheus: str | int | None = None,
    statsd: str | int | None = None,
) -> Result:
    """Does what `respmeter rerun` does. compare() then says whether a study's findings held."""
    original = result.folder if isinstance(result, Result) else user_path(result)
    given = Replacements(paths(inputs), words(servers), words(uris), optional_word(cacert), cores)
    options = _options(allow_writes, allow_admin, machines, labels, keep_data, explain=False)
    with (
        request.for_rerun(original, given, options) as (stored, asked),
        _exporting(asked, prometheus, statsd) as watched,
    ):
        folder = request.rerun_folder(stored, optional_path(out), resume)
        if isinstance(stored, Gate):
            gate.run_gate(watched, stored.manifest.gate, folder, _ignore)
        else:
            run_study(watched, folder, resume, _ignore, needs_more_repeats)
    return load(folder)
