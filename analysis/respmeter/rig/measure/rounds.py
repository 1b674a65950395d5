"""One round of runs that are up together, and take short turns."""

import random
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import TypeVar

from respmeter.errors import RunError
from respmeter.results.model import Turns
from respmeter.rig.measure.active_run import ActiveRun, Outcome, open_run
from respmeter.rig.measure.window import Observations, measure_window
from respmeter.rig.preflight.resources import Resources
from respmeter.scenario.plan import PlannedRun

Player = TypeVar("Player")


def lap(turns: Mapping[Player, float], chance: random.Random) -> list[Player]:
    """A random order that gives each about the same time, so that all meet the same drift of the machine.

    Those with shorter turns stay side by side, and play several times, spread between the longest turns.
    """
    longest = max(turns.values())
    groups = [[player] for player, turn in turns.items() if turn == longest]
    for short in sorted(set(turns.values()) - {longest}):
        groups += [[player for player, turn in turns.items() if turn == short]] * round(longest / short)
    return [player for group in chance.sample(groups, len(groups)) for player in chance.sample(group, len(group))]


def _take_turns(turns: Mapping[ActiveRun, float], chance: random.Random) -> list[Observations]:
    playing, loaded = dict(turns), dict.fromkeys(turns, 0.0)
    while playing:
        for run in lap(playing, chance):
            if run in playing:
                with run.at_fault():
                    done = run.generators.go(turns[run])
                loaded[run] += done.seconds
                if done.finished:
                    del playing[run]
    return [Observations(others_seconds=sum(loaded.values()) - loaded[run]) for run in turns]


def play_in_turns(
    resources: Resources, planned: Mapping[PlannedRun, float], flags: Sequence[str], chance: random.Random
) -> list[Outcome]:
    """`planned` has each run's turn in seconds, in the order in which to start them.

    After a failure, only the run at fault is returned.
    """
    with ExitStack() as stack:
        turns = {stack.enter_context(open_run(resources, one)): turn for one, turn in planned.items()}
        runs = list(turns)
        try:
            for run in runs:
                run.turns = Turns(seconds=turns[run], runs=len(runs))
                with run.at_fault():
                    run.prepare()
                    run.start_generators(flags)
            for _ in runs[0].load.tests:
                measure_window(runs, lambda: _take_turns(turns, chance))
        except RunError:
            return [run.conclude() for run in runs if run.failure]
        return [run.conclude() for run in runs]
