"""Gives each role its cores. The choice holds for a whole study, so that no variant is favoured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from respmeter.errors import UsageError
from respmeter.results.model import SERVER_SIDE
from respmeter.scenario.schema import CorePlan


@dataclass(frozen=True)
class Placement:
    cores: dict[str, list[int]]

    def is_shared(self, needs: Mapping[str, int]) -> bool:
        """Whether roles with so many busy threads can keep each other or themselves waiting."""
        for size in range(1, len(needs) + 1):
            for group in combinations(needs, size):
                available = {core for role in group for core in self.cores[role]}
                if sum(needs[role] for role in group) > len(available):
                    return True
        return False


def _check_usable(key: str, cores: Sequence[int], usable: Sequence[int]) -> None:
    if absent := sorted(set(cores) - set(usable)):
        raise UsageError(f"cores.{key}: there is no core {absent[0]} to use here; expected some of {sorted(usable)}")


def _deal(pool: list[int], needs: Mapping[str, int]) -> dict[str, list[int]]:
    if sum(needs.values()) <= len(pool):
        cores = iter(pool)
        return {role: sorted(next(cores) for _ in range(count)) for role, count in needs.items()}
    # Too few for one each: the server's side and the client's get a part each, like two small machines.
    server_need = sum(count for role, count in needs.items() if role in SERVER_SIDE)
    if server_need in (0, sum(needs.values())):
        return {role: sorted(pool) for role in needs}
    cut = max(1, min(len(pool) - 1, round(len(pool) * server_need / sum(needs.values()))))
    return {role: sorted(pool[:cut] if role in SERVER_SIDE else pool[cut:] or pool) for role in needs}


def place(plan: CorePlan, needs: dict[str, int], usable: Sequence[int]) -> Placement:
    _check_usable("use", plan.use or (), usable)
    pool = [core for core in usable if not plan.use or core in plan.use]
    chosen = {role: list(getattr(plan, role)) for role in needs if getattr(plan, role, None)}
    for role, cores in chosen.items():
        _check_usable(role, cores, usable)
    rest = {role: count for role, count in needs.items() if role not in chosen}
    free = [core for core in pool if not any(core in cores for cores in chosen.values())] or pool
    dealt = _deal(free, rest) if plan.pin else {role: sorted(pool) for role in rest}
    return Placement(dealt | chosen)
