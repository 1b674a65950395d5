"""Makes the runs of a study that are measured together: a run alone, or the variants of a workload in turns."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby

from respmeter.results.model import Method, RunRecord
from respmeter.rig.forecaster import Forecaster
from respmeter.rig.host.programs import Program
from respmeter.rig.measure.active_run import Outcome
from respmeter.rig.measure.profiling import profiler
from respmeter.rig.measure.rounds import play_in_turns
from respmeter.rig.measure.single_run import measure
from respmeter.rig.preflight.resources import Resources
from respmeter.scenario.plan import PlannedRun


def _not_made(run: PlannedRun, failure: str) -> Outcome:
    return Outcome(RunRecord(**asdict(run), failure=failure), {}, [])


class BlockRunner:
    def __init__(self, resources: Resources, methods: Mapping[str, Method], forecaster: Forecaster) -> None:
        self._resources = resources
        self._turns = {name: max(method.turns.values()) for name, method in methods.items() if method.turns}
        self._forecaster = forecaster
        # A variant that fails to start the first time is not tried again. One that has started once always is.
        self._first_failures: dict[tuple[str, str], str | None] = {}

    def pending(self, runs: Sequence[PlannedRun], stored: Collection[int]) -> list[list[PlannedRun]]:
        """Runs in turns are compared with those that they took turns with, so one that is missing brings them all."""
        blocks = groupby(runs, lambda run: (run.repeat, run.workload) if run.workload in self._turns else run)
        return [block for block in (list(found) for _, found in blocks) if any(r.number not in stored for r in block)]

    def _measure(self, runs: Sequence[PlannedRun], perf: Program | None) -> list[Outcome]:
        resources, first = self._resources, runs[0]
        flags = self._forecaster.rate_flags(first.workload)
        if flags is None:
            source = resources.plan.workloads[first.workload].rate_from
            return [_not_made(first, f"its rate comes from the first repeat of {source}, which gave none")]
        if failure := next(filter(None, map(self._known_failure, runs)), None):
            return [failure]
        if perf:
            outcomes = [profiler.profile(resources, perf, first, flags)]
        elif turn := self._turns.get(first.workload):
            chance = random.Random(f"{resources.plan.seed} {first.number}")
            outcomes = play_in_turns(resources, runs, turn, flags, chance)
        else:
            outcomes = [measure(resources, first, flags)]
        for outcome in outcomes:
            record = outcome.record
            self._first_failures.setdefault((record.server, record.setup), None if outcome.started else record.failure)
        return outcomes

    def _known_failure(self, run: PlannedRun) -> Outcome | None:
        failure = self._first_failures.get((run.server, run.setup))
        return _not_made(run, failure) if failure else None

    def make(
        self, block: Sequence[PlannedRun], stored: Collection[int] = (), perf: Program | None = None
    ) -> Iterator[Outcome]:
        """After a failure the others begin again without that run. No stored run is replaced by a failure.

        The missing runs come last, so a block that was only partly replaced still lacks one, and is made again.
        """
        while any(run.number not in stored for run in block):
            outcomes = sorted(self._measure(block, perf), key=lambda outcome: outcome.record.number not in stored)
            yield from (one for one in outcomes if not (one.record.failure and one.record.number in stored))
            ended = {outcome.record.number for outcome in outcomes}
            block = [run for run in block if run.number not in ended]
