"""One round of runs that are up together, and take turns in short bursts."""

import random
from collections.abc import Sequence
from contextlib import ExitStack

from respmeter.errors import RunError
from respmeter.rig.measure.active_run import ActiveRun, Outcome, open_run
from respmeter.rig.measure.window import Observations, measure_window
from respmeter.rig.preflight.resources import Resources
from respmeter.scenario.plan import PlannedRun


def _take_turns(runs: Sequence[ActiveRun], burst: float, chance: random.Random) -> list[Observations]:
    """Each lap is in random order, so that all meet the same drift of the machine."""
    playing, loaded = list(runs), dict.fromkeys(runs, 0.0)
    while playing:
        for run in chance.sample(playing, len(playing)):
            with run.at_fault():
                done = run.generators.go(burst)
            loaded[run] += done.seconds
            if done.finished:
                playing.remove(run)
    return [Observations(others_seconds=sum(loaded.values()) - loaded[run]) for run in runs]


def play_in_bursts(
    resources: Resources, planned: Sequence[PlannedRun], flags: Sequence[str], burst: float, chance: random.Random
) -> list[Outcome]:
    """`planned` is in the order in which to start them. After a failure, only the run at fault is returned."""
    with ExitStack() as stack:
        runs = [stack.enter_context(open_run(resources, one)) for one in planned]
        try:
            for run in runs:
                with run.at_fault():
                    run.prepare()
                    run.start_generators(flags)
            for _ in runs[0].load.tests:
                measure_window(runs, lambda: _take_turns(runs, burst, chance))
        except RunError:
            return [run.conclude() for run in runs if run.failure]
        return [run.conclude() for run in runs]
