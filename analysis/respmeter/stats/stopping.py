"""When a study that aims at a precision has enough repeats."""

from collections.abc import Iterator, Sequence
from functools import partial

from respmeter.metrics import of_runs
from respmeter.results.measurement import Measurement
from respmeter.scenario.plan import Plan
from respmeter.stats.figure import Estimate
from respmeter.stats.leading import by_case, contests, leading_comparisons
from respmeter.stats.precision import precision_of
from respmeter.stats.sample import Sample

# To stop at the first narrow interval is to pick those that are narrow by luck: from five repeats on, only 92% of them
# hold the truth. With these two, over 93% do, at any noise.
LEAST_REPEATS = 10
SHARP_IN_A_ROW = 2


def _time_of_step(index: int, run: Measurement) -> float | None:
    return run.window.steps[index].seconds


def _times_of_steps(plan: Plan, measurements: Sequence[Measurement]) -> Iterator[Estimate]:
    timed = (one for one in measurements if plan.workloads[one.run.workload].steps and one.window.steps)
    for runs in by_case(timed).values():
        for index in range(min(len(one.window.steps) for one in runs)):
            yield Sample(runs).estimate(of_runs(partial(_time_of_step, index)))


def _leading_figures(plan: Plan, measurements: Sequence[Measurement]) -> list[Estimate]:
    """With one variant there is nothing to compare, and its own figures lead. Without a steady load, the steps do."""
    if comparisons := leading_comparisons(plan, measurements):
        return [comparison.change for comparison in comparisons]
    if not (found := contests(plan, measurements)):
        return list(_times_of_steps(plan, measurements))
    return [
        entry.sample.estimate(one.metric) for one in found if one.metric == found[0].metric for entry in one.entries
    ]


def precision_reached(plan: Plan, measurements: Sequence[Measurement]) -> float | None:
    """Of the least sharp leading figure. None if all are void or missing, since no repeats sharpen those."""
    return max((precision_of(one) for one in _leading_figures(plan, measurements) if one.known), default=None)


def is_enough(precisions: Sequence[float], repeats: int, wanted: float) -> bool:
    """`precisions` are those after each of the latest repeats."""
    return repeats >= LEAST_REPEATS and max(precisions[-SHARP_IN_A_ROW:]) <= wanted


def needs_more_repeats(plan: Plan, measurements: Sequence[Measurement]) -> bool:
    if not plan.precision or precision_reached(plan, measurements) is None:
        return False
    repeats = sorted({one.run.repeat for one in measurements})
    reached = [
        precision_reached(plan, [one for one in measurements if one.run.repeat <= last])
        for last in repeats[-SHARP_IN_A_ROW:]
    ]
    return not is_enough([found for found in reached if found is not None], len(repeats), plan.precision)
