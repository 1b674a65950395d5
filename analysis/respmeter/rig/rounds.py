"""One round of a gate: a fresh pair of servers, measured in alternating bursts or one after the other."""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from respmeter.errors import RunError
from respmeter.results.model import Window
from respmeter.results.records import Summary
from respmeter.rig.deployment import Deployment, deploy
from respmeter.rig.fleet import Fleet
from respmeter.rig.kit import Kit
from respmeter.rig.measure import Meter, Outcome, Watch, close_window, conclude, prepare
from respmeter.scenario.plan import PlannedRun


@dataclass
class _Player:
    run: PlannedRun
    deployment: Deployment
    measured: list[tuple[Window, Summary]] = field(default_factory=list)
    failure: str | None = None
    loaded_seconds: float = 0  # in the present test

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Whatever goes wrong in here is this side's failure."""
        try:
            yield
        except RunError as error:
            self.failure = self.deployment.explain(error)
            raise


def _alternate(players: Sequence[tuple[_Player, Fleet]], burst: float, chance: random.Random) -> None:
    """Each pair of bursts is in random order, so that both sides meet the same drift of the machine."""
    playing = list(players)
    while playing:
        for player, fleet in chance.sample(playing, len(playing)):
            with player.turn():
                done = fleet.go(burst)
            player.loaded_seconds += done.seconds
            if done.finished:
                playing.remove((player, fleet))


def _play_test(kit: Kit, players: Sequence[tuple[_Player, Fleet]], burst: float, chance: random.Random) -> None:
    """CPU is counted over all the bursts of both sides, so background work cannot hide in the other's."""
    starts, meters = [], []
    for player, fleet in players:
        with player.turn():
            starts.append(fleet.await_ready())
    for player, _ in players:
        with player.turn():
            meters.append(Meter(kit, player.deployment))
        player.loaded_seconds = 0
    _alternate(players, burst, chance)
    for (player, _), meter in zip(players, meters, strict=True):
        with player.turn():
            meter.stop()
    for (player, fleet), start, meter in zip(players, starts, meters, strict=True):
        seen = Watch(others_seconds=sum(other.loaded_seconds for other, _ in players if other is not player))
        with player.turn():
            player.measured.append(close_window(player.deployment, fleet, start, meter, seen))


def play_in_bursts(
    kit: Kit, runs: Sequence[PlannedRun], flags: Sequence[str], burst: float, chance: random.Random
) -> list[Outcome]:
    """`runs` are in the order in which to start them. After a failure, only the side at fault is returned."""
    began = time.monotonic()
    with ExitStack() as stack:
        sides = [_Player(run, stack.enter_context(deploy(kit, run))) for run in runs]
        try:
            players = []
            for player in sides:
                with player.turn():
                    players.append((player, prepare(kit, player.deployment, player.run, flags)))
            for _ in kit.loads[runs[0].workload].tests:
                _play_test(kit, players, burst, chance)
        except RunError:
            sides = [player for player in sides if player.failure]
        return [conclude(kit, side.deployment, side.run, side.measured, side.failure, began) for side in sides]
