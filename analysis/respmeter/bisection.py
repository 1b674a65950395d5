"""Conducts a bisection. Each comparison is a gate in a folder of its own, which is also all that resuming needs."""

import hashlib
import json
import math
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from respmeter.errors import BuildError, RespmeterError, UsageError
from respmeter.gate import Progress, run_gate
from respmeter.report.bisection import Bisection, GateStep
from respmeter.results import writer
from respmeter.results.model import Commit
from respmeter.results.reader import Gate, read_gate
from respmeter.rig.revisions.repository import Repository
from respmeter.rig.study import StudyRequest
from respmeter.scenario.build import GIT
from respmeter.scenario.gate import BASELINE, CANDIDATE, SIDES, BisectionStep, GatePlan
from respmeter.scenario.secrets import Secrets
from respmeter.stats.bisection import INDIFFERENCE, Answer, Conclusion, Finding, Purpose, Question, search
from respmeter.stats.figure import Verdict
from respmeter.stats.judgement import Comparison, judge_stored
from respmeter.text import as_typed

IDENTITY = ".bisection"
FINISHED = ".finished"  # in a step's folder. Its ending is stored before its explanation


@dataclass(frozen=True)
class Observer:
    round_played: Callable[[Progress], None]
    step_ended: Callable[[GateStep], None]
    step_began: Callable[[Commit, Commit], None] = lambda _older, _newer: None


def commits_between(repo: str, good: str, bad: str) -> list[Commit]:
    """Along first parents, with both ends."""
    repository = Repository(repo)
    oldest, newest = (repository.commit(ref.removeprefix(GIT)) for ref in (good, bad))
    if not (later := repository.first_parents(oldest, newest)):
        raise UsageError(f"{bad} is not later than {good}; give the older, good commit first, and then the bad one")
    if not later[0].parents:
        raise UsageError(f"the history of {bad} does not reach {good}; in a shallow clone, try `git fetch --unshallow`")
    if later[0].parents[0] != oldest.hash:
        raise UsageError(
            f"{good} is not among the first parents of {bad}; for the good commit, try {later[0].parents[0][:10]}, "
            "where their lines part"
        )
    return [oldest, *later]


def _between(request: StudyRequest, older: Commit, newer: Commit) -> StudyRequest:
    programs = {side: GIT + commit.hash for side, commit in zip(SIDES, (older, newer), strict=True)}
    servers = {side: request.plan.servers[side].model_copy(update={"program": programs[side]}) for side in SIDES}
    flags = list(request.flags)
    for side in SIDES:
        flags[flags.index(f"--{side}") + 1] = programs[side]
    return replace(request, plan=request.plan.model_copy(update={"servers": servers}), flags=flags)


def identity(request: StudyRequest, gate: GatePlan, commits: list[Commit]) -> str:
    """Of all that decides what is measured. The time budget is no part of it, so a second try may have more."""
    plan = _between(request, commits[0], commits[-1]).plan
    parts = [Secrets(plan).hide_in_plan(plan).model_dump(mode="json"), gate.model_dump(exclude={"time_budget"})]
    return hashlib.sha256(json.dumps([*parts, request.machines.as_flags()]).encode()).hexdigest()


def _decided(folder: Path, plan: GatePlan, explained: bool) -> Gate | None:
    """The gate that an earlier try left there, if it answered the same question."""
    with suppress(RespmeterError):
        gate = read_gate(folder)
        stored = gate.manifest.gate
        same = (stored.cases, stored.step) == (plan.cases, plan.step)
        whole = (
            (folder / FINISHED).exists() and not gate.damaged and ("--explain" in gate.manifest.flags or not explained)
        )
        if same and whole and judge_stored(gate).verdict in (Verdict.PASS, Verdict.FAIL):
            return gate
    return None


class _BisectionRunner:
    def __init__(
        self, request: StudyRequest, gate: GatePlan, commits: list[Commit], folder: Path, observer: Observer
    ) -> None:
        self._request = replace(request, explain=False)
        self._explain = request.explain
        self._gate = gate
        self._commits = commits
        self._folder = folder
        self._observer = observer
        self.steps: list[GateStep] = []

    def _keep(self, step: GateStep) -> GateStep:
        self.steps.append(step)
        self._observer.step_ended(step)
        return step

    def _compare(self, purpose: Purpose, older: Commit, newer: Commit, plan: GatePlan) -> GateStep:
        folder = self._folder / f"{purpose}-{older.short}-{newer.short}"
        # With one commit between the ends, their comparison is also the confirmation.
        explained = self._explain and (purpose == Purpose.CONFIRM or len(self._commits) == 2)
        explained &= not all(self._request.plan.workloads[case.workload].steps for case in plan.cases)
        if not (kept := _decided(folder, plan, explained)):
            self._observer.step_began(older, newer)
            shutil.rmtree(folder, ignore_errors=True)
            request = _between(self._request, older, newer)
            used = {
                "workloads": {case.workload: request.plan.workloads[case.workload] for case in plan.cases},
                "setups": list(dict.fromkeys(case.setups[BASELINE] for case in plan.cases)),
                # Or each step would have the same order of turns, and repeat whatever bias that has.
                "seed": request.plan.seed + len(self.steps),
            }
            tolerances = {name: value for case in plan.cases for name, value in case.tolerances.items()}
            flags = [
                word
                for name, value in tolerances.items()
                for word in ("--tolerance", f"{name}={as_typed(100 * value)}%")
            ]
            request = replace(request, plan=request.plan.model_copy(update=used), flags=[*request.flags, *flags])
            try:
                run_gate(request.explained() if explained else request, plan, folder, self._observer.round_played)
            except BuildError as error:
                if purpose != Purpose.SEARCH:
                    raise
                return self._keep(GateStep(purpose, older, newer, skipped=f"it does not build: {error}"))
            (folder / FINISHED).touch()
        gate = kept or read_gate(folder)
        failures = [run.failure for run in gate.runs if run.failure and run.server == CANDIDATE]
        skipped = f"it does not run: {failures[0]}" if failures and purpose == Purpose.SEARCH else ""
        return self._keep(GateStep(purpose, older, newer, gate, judge_stored(gate), skipped, bool(kept)))

    def _ask(self, question: Question, sought: Comparison) -> Answer | None:
        sign = -1 if sought.less_is_worse else 1
        tolerances = {sought.metric.name: abs(math.expm1(sign * question.threshold))}
        case = next(case for case in self._gate.cases if case.name == sought.case)
        update = {
            "cases": [case.model_copy(update={"tolerances": tolerances})],
            "step": BisectionStep(test=sought.test, error_rate=question.error_rate, indifference=INDIFFERENCE),
        }
        older, newer = self._commits[question.older], self._commits[question.newer]
        step = self._compare(question.purpose, older, newer, self._gate.model_copy(update=update))
        if step.skipped or not step.judgement:
            return None
        return Answer(step.judgement.verdict, step.judgement.comparisons[0].worsening)

    def conduct(self) -> Finding:
        ends = self._compare(Purpose.ENDS, self._commits[0], self._commits[-1], self._gate)
        assert ends.judgement
        if sought := ends.regression:
            return search(len(self._commits) - 1, sought.worsening.value, lambda question: self._ask(question, sought))
        conclusions = {Verdict.PASS: Conclusion.NO_REGRESSION, Verdict.UNMEASURED: Conclusion.UNMEASURED}
        return Finding(conclusions.get(ends.judgement.verdict, Conclusion.UNCONFIRMED))


def without_limits(request: StudyRequest, gate: GatePlan) -> GatePlan:
    """The gate between the ends. An absolute limit says nothing of how two commits differ."""
    for name, load in request.plan.workloads.items():
        if load.rate_from:
            raise UsageError(f"{name} takes its rate from {load.rate_from}, so each step would have another; use --rps")
    if not (cases := [case.model_copy(update={"limits": {}}) for case in gate.cases if case.tolerances]):
        raise UsageError("no workload is compared on any metric; name one with --metric")
    return gate.model_copy(update={"cases": cases})


def run_bisection(
    request: StudyRequest, gate: GatePlan, commits: list[Commit], folder: Path, observer: Observer
) -> Bisection:
    """With the request's `explain`, the culprit is explained, and no other step."""
    mark, wanted = folder / IDENTITY, identity(request, gate, commits)
    with writer.claim(folder):
        if not mark.exists() or not (found := mark.read_text(errors="replace")):
            mark.unlink(missing_ok=True)
            writer.refuse_if_used(folder)
            mark.write_text(wanted)
        elif found != wanted:
            raise UsageError(
                f"{folder} holds a bisection of other commits, or with other flags; repeat that command to go on with "
                "it, or choose another --out"
            )
        conductor = _BisectionRunner(request, gate, commits, folder, observer)
        return Bisection(commits, conductor.conduct(), conductor.steps)
