"""Makes the rig's request of what a user asks for. The commands and the Python API both come through here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from respmeter import bisection
from respmeter.errors import UsageError
from respmeter.rerun import Replacements, request_to_repeat
from respmeter.results.model import Commit
from respmeter.results.reader import Gate, Imported, Study, read_result
from respmeter.results.writer import new_folder
from respmeter.rig import one_line
from respmeter.rig.host.remote.flags import HERE, MachineFlags
from respmeter.rig.preflight import workloads
from respmeter.rig.preflight.permissions import Permissions
from respmeter.rig.preflight.resources import NO_PERMISSIONS
from respmeter.rig.study import StudyRequest
from respmeter.scenario import files
from respmeter.scenario.build import EXAMPLE, GIT
from respmeter.scenario.files import ScenarioFile
from respmeter.scenario.gate import SIDES, GateFlags, GatePlan, Side, make_gate_plan
from respmeter.scenario.metrics import parse_tolerance
from respmeter.scenario.plan import Overrides, make_plan
from respmeter.scenario.values import PLAIN

GATE_SCENARIO = "gate"
BISECT_TOLERANCE = "2%"


@dataclass(frozen=True)
class ScenarioSource:
    """A scenario's name or path, or else one line of the generator's flags."""

    scenario: str | None
    words: Sequence[str] | None
    note: Callable[[str], None]  # is told what was changed in the line

    def read(self, overrides: Overrides, default: str | None = None) -> ScenarioFile:
        if self.scenario and self.words:
            raise UsageError(
                f"give either the scenario {self.scenario} or flags after --; respmeter's own flags go before --"
            )
        if self.scenario or self.words is None:
            if not (name := self.scenario or default):
                raise UsageError("give a scenario, such as tls-matrix, or a workload's flags after --, as in -- -t get")
            return files.load(name)
        line = one_line.scenario_of(self.words, has_snapshot=bool(overrides.rdb))
        for note in line.notes:
            self.note(note)
        return line.file


@dataclass(frozen=True)
class Options:
    """What is no part of a plan."""

    permissions: Permissions = NO_PERMISSIONS
    machines: MachineFlags = HERE
    labels: Mapping[str, str] = field(default_factory=dict)
    keep_data: bool = False
    explain: bool = False

    def applied(self, plain: StudyRequest) -> StudyRequest:
        request = replace(
            plain,
            flags=[*plain.flags, *self.machines.as_flags()],
            permissions=self.permissions,
            machines=self.machines,
            labels=self.labels,
            keep_data=self.keep_data,
        )
        return request.explained() if self.explain else request


def for_study(source: ScenarioSource, overrides: Overrides, options: Options, profile: bool) -> StudyRequest:
    file, flags = source.read(overrides), [*overrides.as_flags(), *["--profile"] * profile]
    return options.applied(StudyRequest(file, make_plan(file, overrides).reporting(), flags, profile=profile))


def study_folder(request: StudyRequest, out: Path | None, resume: bool) -> Path:
    if resume and not out:
        raise UsageError("--resume needs --out, the folder of the study to finish")
    return out or new_folder(request.plan.name)


def _gate(
    file: ScenarioFile, overrides: Overrides, flags: GateFlags, options: Options
) -> tuple[StudyRequest, GatePlan]:
    paced = partial(workloads.paced, parts=len(options.machines.load_from) or 1)
    plan, gate = make_gate_plan(file, overrides, flags, paced)
    return options.applied(StudyRequest(file, plan, [*flags.as_flags(), *overrides.as_flags()])), gate


def for_gate(
    source: ScenarioSource, overrides: Overrides, flags: GateFlags, options: Options
) -> tuple[StudyRequest, GatePlan]:
    return _gate(source.read(overrides, GATE_SCENARIO), overrides, flags, options)


@dataclass(frozen=True)
class BisectFlags:
    good: str
    bad: str
    config: Sequence[str] = ()  # each NAME=VALUE
    tolerances: Sequence[str] = ()
    metrics: Sequence[str] = ()
    time_budget: str | None = None


def for_bisection(
    source: ScenarioSource, overrides: Overrides, given: BisectFlags, options: Options
) -> tuple[StudyRequest, GatePlan, list[Commit]]:
    if not overrides.build:
        raise UsageError(f"say how to build a commit, as in {EXAMPLE}")
    if wrong := [text for text in given.config if "=" not in text]:
        raise UsageError(f"--config: expected NAME=VALUE, such as appendonly=yes, not {wrong[0]!r}")
    commits = bisection.commits_between(overrides.build.repo, given.good, given.bad)
    file = source.read(overrides, GATE_SCENARIO)
    if not source.scenario and source.words is None and not overrides.setups:  # a plain `make` has no TLS
        overrides = replace(overrides, setups=[PLAIN])
    ends = commits[0], commits[-1]
    sides = {side: Side(GIT + end.hash, given.config) for side, end in zip(SIDES, ends, strict=True)}
    flags = GateFlags(sides, given.tolerances, given.metrics, (), given.time_budget, parse_tolerance(BISECT_TOLERANCE))
    request, gate = _gate(file, overrides, flags, replace(options, explain=False))
    # Only the culprit's step is explained, so the flag is not recorded for all.
    return replace(request, explain=options.explain), bisection.without_limits(request, gate), commits


def bisection_folder(request: StudyRequest, gate: GatePlan, commits: list[Commit], out: Path | None) -> Path:
    """The same question finds the same folder, and so goes on where it was stopped."""
    name = f"bisect-{commits[0].short}-{commits[-1].short}-{bisection.identity(request, gate, commits)[:6]}"
    return out or Path("runs", name)


@contextmanager
def for_rerun(folder: Path, given: Replacements, options: Options) -> Iterator[tuple[Study | Gate, StudyRequest]]:
    """The request holds until the context ends."""
    if isinstance(stored := read_result(folder), Imported):
        raise UsageError(
            f"{folder} holds imported results, which have no scenario; give the tool's line to `respmeter run --`"
        )
    with request_to_repeat(stored, given) as plain:
        yield stored, options.applied(plain)


def rerun_folder(stored: Study | Gate, out: Path | None, resume: bool) -> Path:
    if resume and (isinstance(stored, Gate) or not out or out.resolve() == stored.folder.resolve()):
        raise UsageError("--resume needs --out, the folder of a study's unfinished repeat")
    return out or new_folder("rerun")
