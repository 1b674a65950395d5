"""One round of runs that are up together, and take short turns."""

import random
from collections.abc import Sequence
from contextlib import ExitStack

from respmeter.errors import RunError
from respmeter.results.model import Turns
from respmeter.rig.measure.active_run import ActiveRun, Outcome, open_run
from respmeter.rig.measure.window import Observations, measure_window
from respmeter.rig.preflight.resources import Resources
from respmeter.scenario.plan import PlannedRun


def _take_turns(runs: Sequence[ActiveRun], turn: float, chance: random.Random) -> list[Observations]:
    playing, loaded = list(runs), dict.fromkeys(runs, 0.0)
    while playing:
        for run in chance.sample(playing, len(playing)):
            with run.at_fault():
                done = run.generators.go(turn)
            loaded[run] += done.seconds
            if done.finished:
                playing.remove(run)
    return [Observations(others_seconds=sum(loaded.values()) - loaded[run]) for run in runs]


def play_in_turns(
    resources: Resources, planned: Sequence[PlannedRun], turn: float, flags: Sequence[str], chance: random.Random
) -> list[Outcome]:
    """Starts the runs in the order given. After a failure, only the run at fault is returned.

    Each turn begins with cold caches, which costs a short one more. So all have one length, or their ratios would tilt.
    """
    with ExitStack() as stack:
        runs = [stack.enter_context(open_run(resources, one)) for one in planned]
        try:
            for run in runs:
                run.turns = Turns(seconds=turn, runs=len(runs))
                with run.at_fault():
                    run.prepare()
                    run.start_generators(flags)
                    run.generators.await_connected()
            for _ in runs[0].load.tests:
                measure_window(runs, lambda: _take_turns(runs, turn, chance))
        except RunError:
            return [run.conclude() for run in runs if run.failure]
        return [run.conclude() for run in runs]
