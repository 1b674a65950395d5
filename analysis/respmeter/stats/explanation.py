"""Which functions a difference in CPU per operation is in, from the extra rounds of `--explain`."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from respmeter.metrics import METRICS
from respmeter.results.explanation import SAMPLE_NS, SERVER_BINARY, Pair, SampledPair, SampledTest
from respmeter.stats import attribution
from respmeter.stats.attribution import KERNEL, UNNAMED, Stack
from respmeter.stats.estimators import intervals
from respmeter.stats.figure import Change, Estimate

# Of the dearer side's CPU per operation. The layout of the code alone moves a function by up to 0.3%.
FLOOR = 0.005
FEWEST_ROUNDS = 3
LEAST_ADDED = 0.5  # of the time under a new call, for it to be charged to the caller

Round = tuple[SampledTest, SampledTest]  # the baseline, and the candidate
Costs = dict[str, float]  # ns per operation, by function
Charges = Mapping[tuple[str, str], float]  # by caller and callee: a share of the callee


@dataclass(frozen=True)
class FunctionChange:
    name: str
    change: Change  # ns per operation
    is_new: bool  # it was never sampled in the baseline
    is_gone: bool
    callees: list[str]  # that are charged to it, largest first


@dataclass(frozen=True)
class Explanation:
    """Of one test. Times are in ns per operation."""

    pair: Pair
    test: str
    rounds: int
    cpu: Change
    user: Change
    kernel: Change
    system_calls: Change  # per 1,000 operations, as is the next
    reads_and_writes: Change
    server_time: Change  # ns per call
    functions: list[FunctionChange]  # that changed, largest rise first
    tested: int  # functions
    unexplained: Estimate
    unnamed: tuple[float, float]  # the share of each side's samples that is in the server's code without a symbol
    stacks: tuple[dict[Stack, float], dict[Stack, float]]  # each side's


def _change(before: Sequence[float], after: Sequence[float], among: int = 1) -> Change:
    found = intervals.mean(np.subtract(after, before), among)
    means = {"before": intervals.mean(before).value, "after": intervals.mean(after).value}
    return Change(found.value, found.low, found.high, len(before), before=means["before"], after=means["after"])


def _compare(rounds: Sequence[Round], value: Callable[[SampledTest], float]) -> Change:
    return _change([value(before) for before, _ in rounds], [value(after) for _, after in rounds])


def _per_operation(test: SampledTest, amount: float | None) -> float:
    return math.nan if amount is None else amount / (test.measurement.count("ops") or math.nan)


def _cpu(test: SampledTest, part: str = "cpu_seconds") -> float:
    return 1000 * test.measurement.cpu_us_per("ops", part=part)


def _stacks(pair: Pair, test: SampledTest) -> dict[Stack, float]:
    """Shares of the CPU time that was measured, since a kernel may throttle sampling."""
    stacks = attribution.by_function(test.samples.stacks)
    each = _cpu(test) / (stacks.total() or 1)
    if pair.without_kernel:
        each = _per_operation(test, SAMPLE_NS)
    return {stack: samples * each for stack, samples in stacks.items()}


def _kernel(pair: Pair, test: SampledTest) -> float:
    """Samples tell it far more finely than the kernel's own ticks."""
    if not test.samples.stacks:
        return _cpu(test, "system_seconds")
    user = sum(cost for stack, cost in _stacks(pair, test).items() if not stack[-1].endswith(KERNEL))
    return max(_cpu(test) - user, 0)


def _own_costs(pair: Pair, test: SampledTest) -> Costs:
    return {stack[-1]: cost for stack, cost in _stacks(pair, test).items()}


def _added(charges: Charges, own: Sequence[Costs], other: Sequence[Costs]) -> Charges:
    """Cut down to what the callees really gained. A call that has only moved, as into a wrapper, adds nothing."""
    kept: dict[tuple[str, str], float] = {}
    for caller in {caller for caller, _ in charges}:
        shares = {callee: share for (name, callee), share in charges.items() if name == caller}
        claimed = sum(share * one.get(callee, 0) for one in own for callee, share in shares.items())
        here, there = (sum(one.get(callee, 0) for one in side for callee in shares) for side in (own, other))
        if claimed and (part := (here - there) / claimed) >= LEAST_ADDED:
            kept |= {(caller, callee): share * min(part, 1) for callee, share in shares.items()}
    return dict(sorted(kept.items()))


def _charged(own: Costs, charges: Charges) -> Costs:
    costs = defaultdict(float, own)
    for (caller, callee), share in charges.items():
        costs[caller] += share * own.get(callee, 0)
        costs[callee] -= share * own.get(callee, 0)
    return dict(costs)


def _paces(rounds: Sequence[Round]) -> list[float]:
    """How slow the machine was in each round, against the mean. It stretches every function of both sides alike."""
    costs = [math.sqrt(_cpu(before) * _cpu(after)) for before, after in rounds]
    return [cost * len(costs) / sum(costs) for cost in costs]


def _functions(
    pair: Pair, rounds: Sequence[Round], unwound: Round | None, floor: float, tests: int
) -> tuple[list[FunctionChange], int, list[float]]:
    """Those that changed, how many were tested, and the sum of their changes in each round."""
    folded = [side.samples.stacks for side in unwound] if unwound else [{}, {}]
    flat = [[_own_costs(pair, found[side]) for found in rounds] for side in (0, 1)]
    charges = [_added(attribution.charges(folded[at], folded[1 - at]), flat[at], flat[1 - at]) for at in (0, 1)]
    costs = [[_charged(one, charges[side]) for one in flat[side]] for side in (0, 1)]
    names = sorted({name for side in costs for one in side for name in one})
    paces = _paces(rounds)
    series = {
        name: [[one.get(name, 0) / pace for one, pace in zip(side, paces, strict=True)] for side in costs]
        for name in names
    }
    # A smaller function cannot change by as much as the floor, so it need not share the error rate.
    large = {name: sides for name, sides in series.items() if max(map(sum, sides)) >= floor * len(rounds)}
    changed = []
    for name, (before, after) in large.items():
        change = _change(before, after, tests * len(large))
        if change.excludes(0) and abs(change.value) >= floor:
            side = int(change.value > 0)
            own = _stacks(pair, unwound[side]) if unwound else {}
            callees = {
                callee: share * sum(cost for stack, cost in own.items() if stack[-1] == callee)
                for (caller, callee), share in charges[side].items()
                if caller == name
            }
            ordered = sorted(callees, key=lambda callee: -callees[callee])
            is_new, is_gone = (not any(name in one for one in (*flat[at], *costs[at])) for at in (0, 1))
            changed.append(FunctionChange(name, change, is_new, is_gone, ordered))
    sums = [sum(large[one.name][1][at] - large[one.name][0][at] for one in changed) for at in range(len(rounds))]
    return sorted(changed, key=lambda one: -one.change.value), len(large), sums


def _scaled(test: SampledTest, total: float) -> dict[Stack, float]:
    """To the mean of the other rounds, which is surer than this one's own total."""
    stacks = attribution.by_function(test.samples.stacks)
    return {stack: total * samples / stacks.total() for stack, samples in stacks.items()}


def _unnamed(tests: Sequence[SampledTest]) -> float:
    stacks = sum((attribution.by_function(test.samples.stacks) for test in tests), Counter())
    return stacks[(UNNAMED + SERVER_BINARY,)] / (stacks.total() or math.nan)


def _explain(pair: Pair, test: str, played: Sequence[Round], tests: int) -> Explanation:
    rounds = [found for found in played if not found[0].samples.unwound]
    unwound = next((found for found in played if found[0].samples.unwound), None)
    cpu, kernel = _compare(rounds, _cpu), partial(_kernel, pair)
    sampled = [found for found in rounds if all(side.samples.stacks for side in found)]
    functions, tested, sums = _functions(
        pair, sampled * (len(sampled) >= FEWEST_ROUNDS), unwound, FLOOR * max(cpu.before, cpu.after), tests
    )
    totals = [
        (_cpu(after) - _cpu(before)) / pace for (before, after), pace in zip(sampled, _paces(sampled), strict=True)
    ]
    rest = intervals.mean([total - part for total, part in zip(totals, sums, strict=False)])
    shift = cpu.value - sum(one.change.value for one in functions) - rest.value  # so that the parts add up
    return Explanation(
        pair=pair,
        test=test,
        rounds=len(rounds),
        cpu=cpu,
        user=_compare(rounds, lambda one: _cpu(one) - kernel(one)),
        kernel=_compare(rounds, kernel),
        system_calls=_compare(rounds, lambda one: 1000 * _per_operation(one, one.samples.system_calls)),
        reads_and_writes=_compare(rounds, lambda one: 1000 * _per_operation(one, one.samples.reads_and_writes)),
        server_time=_compare(rounds, lambda one: 1000 * METRICS["server_time"].value(one.measurement)),
        functions=functions,
        tested=tested,
        unexplained=rest.map(lambda value: value + shift),
        unnamed=(_unnamed([found[0] for found in rounds]), _unnamed([found[1] for found in rounds])),
        stacks=(_scaled(unwound[0], cpu.before), _scaled(unwound[1], cpu.after)) if unwound else ({}, {}),
    )


def _rounds(stored: SampledPair) -> Iterator[tuple[str, list[Round]]]:
    """By test, the rounds in which both sides did some work."""
    found: dict[str, dict[int, dict[tuple[str, str], SampledTest]]] = defaultdict(lambda: defaultdict(dict))
    for one in stored.tests:
        run = one.measurement.run
        if _cpu(one) > 0:
            found[one.measurement.test][run.repeat][run.server, run.setup] = one
    keys = stored.pair.baseline, stored.pair.candidate
    for test, rounds in found.items():
        if whole := [(sides[keys[0]], sides[keys[1]]) for sides in rounds.values() if sides.keys() >= set(keys)]:
            yield test, whole


def explain(stored: Sequence[SampledPair]) -> list[Explanation]:
    """The error rate of 5% is shared over all the functions of all the tests."""
    tests = [(one.pair, *test) for one in stored for test in _rounds(one)]
    return [_explain(*test, len(tests)) for test in tests]
