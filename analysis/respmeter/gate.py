"""Conducts a gate: has the rig play rounds, stores them, and stops when the statistics have decided."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from respmeter.errors import RespmeterError
from respmeter.results import writer
from respmeter.results.explanation import Pair
from respmeter.results.measurement import Measurement
from respmeter.results.model import Ending, GateManifest, RunRecord
from respmeter.results.reader import read_measurements
from respmeter.rig import environment, inputs
from respmeter.rig.forecaster import Forecaster
from respmeter.rig.measure.active_run import Outcome
from respmeter.rig.measure.profiling import explanation
from respmeter.rig.measure.profiling.explanation import Explaining
from respmeter.rig.measure.profiling.instructions import InstructionCounter
from respmeter.rig.measure.rounds import play_in_turns
from respmeter.rig.measure.single_run import measure
from respmeter.rig.preflight.resources import Resources
from respmeter.rig.preflight.turns import LEAST_ORDERED_TURN
from respmeter.rig.preflight.workloads import CheckedLoad
from respmeter.rig.study import StudyRequest, now, open_resources
from respmeter.scenario.gate import BASELINE, CANDIDATE, SIDES, Case, GatePlan
from respmeter.scenario.plan import PlannedRun
from respmeter.stats.figure import Verdict
from respmeter.stats.judgement import Judgement, judge

MOST_ROUNDS = 1000


@dataclass(frozen=True)
class Progress:
    rounds: int
    seconds: float
    judgement: Judgement
    explaining: Explaining | None = None  # once the verdict is in


class _GateRunner:
    def __init__(
        self, resources: Resources, manifest: GateManifest, store: writer.Writer, counter: InstructionCounter | None
    ) -> None:
        self._counter = counter
        self._resources = resources
        self._manifest = manifest
        self._store = store
        self._chance = random.Random(resources.plan.seed)
        self._forecaster = Forecaster(resources)
        self._numbers = count(1)
        self._runs: list[RunRecord] = []
        self._measurements: list[Measurement] = []

    def _play(self, case: Case, round_number: int) -> list[Outcome]:
        sides = self._chance.sample(SIDES, len(SIDES))
        runs = [PlannedRun(next(self._numbers), side, case.setups[side], case.workload, round_number) for side in sides]
        if self._counter and case.counts_instructions:
            return [self._counter.count(run) for run in runs]
        flags = self._forecaster.rate_flags(case.workload)
        if flags is None:
            raise RespmeterError(
                f"{case.workload} takes its rate from a workload that gave none; give it --rps instead"
            )
        if case.whole_runs:
            return [measure(self._resources, run, flags) for run in runs]
        return play_in_turns(self._resources, runs, self._manifest.gate.burst, flags, self._chance)

    def _keep(self, outcome: Outcome) -> None:
        """The verdict comes from what was stored, as it does when the report is rebuilt."""
        folder = self._store.add_run(outcome.record, outcome.files)
        if all(window.instructions is None for window in outcome.record.windows):
            self._forecaster.add(outcome.record, outcome.summaries)
        self._runs.append(outcome.record)
        if not outcome.record.failure:
            self._measurements += read_measurements(outcome.record, folder / writer.RECORDS)

    def conduct(self, began: float, notify: Callable[[Progress], None]) -> bool:
        """Returns whether the time ran out."""
        gate = self._manifest.gate
        took: dict[str, float] = {}
        for round_number in range(1, MOST_ROUNDS + 1):
            judgement = judge(self._manifest, self._runs, self._measurements, time_is_up=False)
            if judgement.verdict != Verdict.INCONCLUSIVE:
                return False
            notify(
                Progress(
                    max(comparison.rounds for comparison in judgement.comparisons), time.monotonic() - began, judgement
                )
            )
            for case in (case for case in gate.cases if case.name in judgement.open_cases()):
                started = time.monotonic()
                if started + took.get(case.name, 0) > began + gate.time_budget:
                    return True
                for outcome in self._play(case, round_number):
                    self._keep(outcome)
                if any(run.failure for run in self._runs[-len(SIDES) :]):
                    return False
                took[case.name] = time.monotonic() - started
        return True

    def explain(self, ending: Ending, notify: Callable[[Progress], None]) -> None:
        judgement = judge(self._manifest, self._runs, self._measurements, ending.time_is_up)
        steady = [case for case in self._manifest.gate.cases if self._resources.plan.workloads[case.workload].is_steady]
        pairs = [
            Pair(
                name=case.name,
                workload=case.workload,
                baseline=(BASELINE, case.setups[BASELINE]),
                candidate=(CANDIDATE, case.setups[CANDIDATE]),
            )
            for case in judgement.worst_of(steady)
        ]
        explanation.explain(
            self._resources,
            self._store,
            pairs,
            self._forecaster.rate_flags,
            lambda state: notify(Progress(0, ending.seconds, judgement, state)),
        )


def _test_names(load: CheckedLoad) -> list[str]:
    """As the records name them, once those of the loads beside it are merged in."""
    together = zip(*(line.tests for line in (load, *load.beside)), strict=False)
    return [" + ".join(dict.fromkeys(one.test for one in tests)) for tests in together]


def run_gate(request: StudyRequest, gate: GatePlan, folder: Path, notify: Callable[[Progress], None]) -> None:
    writer.refuse_if_used(folder)
    with open_resources(request) as resources:
        if request.machines.load_from or any(load.beside for load in resources.loads.values()):
            gate = gate.model_copy(update={"burst": max(gate.burst, LEAST_ORDERED_TURN)})
        counter = InstructionCounter(resources) if any(case.counts_instructions for case in gate.cases) else None
        began = time.monotonic()
        manifest = GateManifest(
            created=now(),
            labels=resources.secrets.hide_within(dict(request.labels)),
            flags=resources.secrets.hide_in_flags(request.flags, request.file.table),
            plan=resources.secrets.hide_in_plan(resources.plan),
            environment=environment.describe(resources, time_cipher=False),
            files=inputs.describe(resources, request.keep_data),
            gate=gate,
            tests={name: _test_names(load) for name, load in resources.loads.items()},
        )
        with writer.claim(folder) as store:
            writer.refuse_if_used(folder)
            store.begin(manifest, resources.secrets.hide_in_source(request.file.text))
            store.keep(manifest.files)
            conductor = _GateRunner(resources, manifest, store, counter)
            time_is_up = conductor.conduct(began, notify)
            store.end(ending := Ending(time_is_up=time_is_up, seconds=round(time.monotonic() - began, 1)))
            if request.explain:
                conductor.explain(ending, notify)
