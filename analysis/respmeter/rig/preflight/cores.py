"""Gives each role its cores. The choice holds for a whole study, so that no variant is favoured."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, zip_longest

from respmeter.errors import UsageError
from respmeter.results.model import SERVER_SIDE, ResultWarning
from respmeter.scenario.tables.schema import CorePlan


@dataclass(frozen=True)
class Topology:
    """A core, here as everywhere, is what Linux calls a CPU. Siblings are those of one physical core."""

    siblings: Sequence[Sequence[int]] = ()
    numa_nodes: Sequence[Sequence[int]] = ()

    def physical(self, cores: Iterable[int]) -> set[int]:
        """Each by the number of its first sibling."""
        return {next((group[0] for group in self.siblings if core in group), core) for core in cores}

    def nodes(self, cores: Iterable[int]) -> set[int]:
        return {number for core in cores for number, node in enumerate(self.numa_nodes) if core in node}

    def grouped(self, cores: Sequence[int]) -> list[list[int]]:
        """By physical core, one NUMA node after the other."""
        groups: dict[int, list[int]] = {}
        for core in sorted(cores, key=lambda core: min(self.nodes([core]), default=0)):
            groups.setdefault(min(self.physical([core])), []).append(core)
        return list(groups.values())


FLAT = Topology()


@dataclass(frozen=True)
class Placement:
    cores: dict[str, list[int]]
    topology: Topology = FLAT

    def _of(self, roles: Iterable[str]) -> set[int]:
        return {core for role in roles for core in self.cores[role]}

    def is_shared(self, needs: Mapping[str, int]) -> bool:
        """Whether roles with so many busy threads have fewer physical cores than that."""
        return any(
            sum(needs[role] for role in group) > len(self.topology.physical(self._of(group)))
            for size in range(1, len(needs) + 1)
            for group in combinations(needs, size)
        )

    def warnings(self, roles: Collection[str]) -> Iterator[ResultWarning]:
        server = self._of(role for role in roles if role in SERVER_SIDE)
        client = self._of(role for role in roles if role not in SERVER_SIDE)
        if self.topology.physical(server - client) & self.topology.physical(client - server):
            yield ResultWarning(
                name="smt_shared",
                message="The server's side and the client's shared a physical core, and slowed each other.",
                remedy="Give each side whole physical cores; `lscpu -e` lists them.",
            )
        if len(nodes := self.topology.nodes(server | client)) > 1:
            yield ResultWarning(
                name="numa_split",
                message=f"The run's cores are on {len(nodes)} NUMA nodes, so some of its memory was slower to reach.",
                remedy="Use fewer threads, or choose cores of one node with --cores.",
            )


def _check_usable(key: str, cores: Sequence[int], usable: Sequence[int]) -> None:
    if absent := sorted(set(cores) - set(usable)):
        raise UsageError(f"cores.{key}: there is no core {absent[0]} to use here; expected some of {sorted(usable)}")


def _deal_threads(groups: Sequence[list[int]], needs: Mapping[str, int]) -> dict[str, list[int]]:
    """Second siblings go last. Where there are too few, all share all."""
    pool = [core for layer in zip_longest(*groups) for core in layer if core is not None]
    if sum(needs.values()) > len(pool):
        return {role: sorted(pool) for role in needs}
    cores = iter(pool)
    return {role: sorted(next(cores) for _ in range(count)) for role, count in needs.items()}


def _deal(groups: list[list[int]], needs: Mapping[str, int]) -> dict[str, list[int]]:
    """`groups` are the physical cores."""
    server = {role: count for role, count in needs.items() if role in SERVER_SIDE}
    client = {role: count for role, count in needs.items() if role not in SERVER_SIDE}
    if sum(needs.values()) <= len(groups) or not server or not client:
        return _deal_threads(groups, needs)
    # Too few for one each: the server's side and the client's get a part each, like two small machines.
    groups = groups if len(groups) > 1 else [[core] for core in groups[0]]
    cut = max(1, min(len(groups) - 1, round(len(groups) * sum(server.values()) / sum(needs.values()))))
    dealt = _deal_threads(groups[:cut], server) | _deal_threads(groups[cut:] or groups, client)
    return {role: dealt[role] for role in needs}


def _on_one_node(free: list[int], need: int, taken: set[int], topology: Topology) -> list[int]:
    """If a node has room, and by choice one that has cores of the run already."""
    for node in sorted(topology.numa_nodes, key=taken.isdisjoint):
        if len(topology.physical(cores := [core for core in free if core in node])) >= need:
            return cores
    return free


def place(plan: CorePlan, needs: dict[str, int], usable: Sequence[int], topology: Topology = FLAT) -> Placement:
    _check_usable("use", plan.use or (), usable)
    pool = [core for core in usable if not plan.use or core in plan.use]
    chosen = {role: list(getattr(plan, role)) for role in needs if getattr(plan, role, None)}
    for role, cores in chosen.items():
        _check_usable(role, cores, usable)
    rest = {role: count for role, count in needs.items() if role not in chosen}
    if not plan.pin:
        return Placement({role: sorted(pool) for role in rest} | chosen, topology)
    taken = {core for cores in chosen.values() for core in cores}
    free = [core for core in pool if core not in taken] or pool
    free = [core for core in free if not topology.physical([core]) & topology.physical(taken)] or free
    free = _on_one_node(free, sum(rest.values()), taken, topology)
    return Placement(_deal(topology.grouped(free), rest) | chosen, topology)
