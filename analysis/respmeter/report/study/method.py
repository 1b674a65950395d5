"""How a study's runs are made, in turns or whole, and how its number of repeats was decided."""

import math
from collections.abc import Callable, Iterator, Mapping

from respmeter.report import phrases
from respmeter.results.model import Method
from respmeter.results.reader import Study
from respmeter.stats.stopping import LEAST_REPEATS, needs_more_repeats, precision_reached
from respmeter.text import as_typed


def _lengths(turns: Mapping[str, float]) -> str:
    lengths = [as_typed(1000 * seconds) for seconds in sorted(set(turns.values()))]
    return f"{lengths[0]} ms" if len(lengths) == 1 else f"{lengths[0]} to {lengths[-1]} ms, by their setup"


def how_made(methods: Mapping[str, Method], short: Callable[[str], str] = str) -> list[str]:
    """A sentence for each method. None where turns were never in question."""
    workloads: dict[str, list[str]] = {}
    for name, method in methods.items():
        if method.turns:
            text = f"the variants of a repeat are up together, and take turns of {_lengths(method.turns)}"
        else:
            text = method.reason and f"each variant runs alone, since {method.reason}"
        workloads.setdefault(text, []).append(short(name))
    return [
        f"In {phrases.listing(names)}, {text}." if len(workloads) > 1 else f"{text[0].upper()}{text[1:]}."
        for text, names in workloads.items()
        if text
    ]


def how_measured(study: Study, short: Callable[[str], str]) -> Iterator[str]:
    plan, methods = study.manifest.plan, study.manifest.methods
    yield from how_made(methods, short)
    if any(method.turns for method in methods.values()):
        yield "Runs in turns have no plots over time, since each one's load pauses between its turns."
    if plan.precision and not list(shortfall(study)):
        yield f"Repeats went on until the leading figures were within ±{as_typed(100 * plan.precision)}%."


def shortfall(study: Study) -> Iterator[str]:
    """Of a study that ended before it had its precision."""
    plan = study.manifest.plan
    if not plan.precision:
        return
    wanted, reached = f"±{as_typed(100 * plan.precision)}%", precision_reached(plan, study.measurements)
    if reached is None:
        yield (
            f"A precision of {wanted} was asked for, but no figure that it applies to was measured: that takes a "
            "steady load or timed steps. Use --repeats for more runs."
        )
    elif needs_more_repeats(plan, study.measurements):
        state = f"the least sharp leading figure is within ±{reached:.1%}"
        if math.isinf(reached):
            state = "a leading figure has no interval yet"
        elif reached <= plan.precision:
            state += f", but it takes at least {LEAST_REPEATS} repeats, the last two that sharp, to rule out luck"
        yield f"The study ended before it reached {wanted}: {state}. The flag --resume adds repeats."
