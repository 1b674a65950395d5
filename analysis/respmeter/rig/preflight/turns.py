"""Decides for each workload of a study whether its variants take turns, and how long a turn is."""

from collections.abc import Iterable, Iterator

from respmeter.results.model import Method
from respmeter.rig.host import machine
from respmeter.rig.preflight import footprint
from respmeter.rig.preflight.resources import Resources, terminators_of
from respmeter.rig.servers import config, kvrocks
from respmeter.scenario.values import TERMINATORS

DIRECT_TURN = 0.01  # seconds; each kind of terminator has its own
# Ordering a turn from another machine, or from several generators at once, takes tens of milliseconds.
LEAST_ORDERED_TURN = 0.1
# A server's timers tick while the others have their turns, and that CPU counts as its own.
MOST_VARIANTS = 16
BYTES_PER_VARIANT = 50e6  # its processes, without data
_EXPIRING = {"EX", "PX", "EXAT", "PXAT", "SETEX", "PSETEX", "EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT"}


def _memory_of_block(resources: Resources, name: str) -> float:
    plan = resources.plan
    load, tests = plan.workloads[name], resources.loads[name].all_tests
    snapshots = {server: staged.original for server, staged in resources.snapshots.items()}
    sizes = [
        footprint.estimate(server, load, tests, snapshots.get(key)).memory_bytes for key, server in plan.servers.items()
    ]
    return len(plan.setups) * sum(size + BYTES_PER_VARIANT for size in sizes)


def _obstacles(resources: Resources, name: str) -> Iterator[str]:
    plan, load = resources.plan, resources.plan.workloads[name]
    if load.whole_runs:
        yield "the scenario says whole_runs = true"
    if load.steps or load.events or load.probes:
        yield "steps, events and probes need a load without pauses"
    if load.capacity:
        yield "a search for capacity needs a load without pauses"
    if load.beside:
        yield "its clients may be waiting for each other when a turn ends"
    if any(server.uris for server in plan.servers.values()):
        yield "a running server's CPU and counts would hold the other variants' turns too"
    if _memory_of_block(resources, name) > resources.host.call(machine.free_memory):
        yield "the variants' data would not fit in memory together"


def _drawbacks(resources: Resources, name: str) -> Iterator[str]:
    """A workload accepts these with whole_runs = false."""
    servers, tests = resources.plan.servers.values(), resources.loads[name].tests
    if any(test.paced for test in tests):
        yield "at a fixed rate, the end of a turn would cut a stall short"
    if any(test.subscribers or test.consumers for test in tests):
        yield "the end of a turn would clear the backlog of its messages"
    if any(config.may_fork(one.config) for one in servers) or any(map(kvrocks.is_kvrocks, resources.servers.values())):
        yield "a server with persistence would write to disk in the others' turns"
    if any(server.replicas for server in servers):
        yield "a replica would catch up in the others' turns"
    if any(config.busy_threads(server) > 1 for server in servers):
        yield "a server's threads may go on spinning in the others' turns"
    if any(word.upper() in _EXPIRING for test in tests for words in test.sends for word in words):
        yield "its keys would expire in the others' turns"
    if len(resources.plan.variants.keys) > MOST_VARIANTS:
        yield f"with over {MOST_VARIANTS} variants, each server would be idle for too long"


def usual_turn(setups: Iterable[str]) -> float:
    """The longest that any of them needs."""
    turns = (TERMINATORS[name].turn for setup in setups for name in terminators_of(setup).values())
    return max(turns, default=DIRECT_TURN)


def _turn(resources: Resources) -> float:
    plan = resources.plan
    is_remote = any(named.name for named in resources.hosts.load_hosts)
    return max(usual_turn(plan.setups) if plan.turns is True else plan.turns, LEAST_ORDERED_TURN * is_remote)


def _choose(resources: Resources, name: str) -> Method:
    plan = resources.plan
    if not plan.turns or len(plan.variants.keys) == 1:
        return Method()
    reasons = list(_obstacles(resources, name))
    reasons += _drawbacks(resources, name) if plan.workloads[name].whole_runs is None else ()
    if reasons:
        return Method(reason=reasons[0])
    return Method(turns=dict.fromkeys(plan.setups, _turn(resources)))


def choose_methods(resources: Resources) -> dict[str, Method]:
    """By workload."""
    return {name: _choose(resources, name) for name in resources.plan.workloads}
