"""Says which functions a difference is in."""

from collections.abc import Iterator, Sequence

from respmeter.report import phrases
from respmeter.report.phrases import number, signed
from respmeter.report.render.document import Block, Bullets, Cell, Code, Heading, Paragraph, Table
from respmeter.results.explanation import SampledPair
from respmeter.stats.explanation import FLOOR, Explanation, FunctionChange, explain
from respmeter.stats.figure import Change

MOST_SHOWN = 6  # rises, and falls, in a summary
CALLEES_SHOWN = 3
UNNAMED_WORTH_SAYING = 0.005


def _note(function: FunctionChange) -> str:
    more = len(function.callees) - CALLEES_SHOWN
    callees = [*function.callees[:CALLEES_SHOWN], *[f"{more} more"] * (more > 0)]
    notes = ["new" * function.is_new, "gone" * function.is_gone, f"with {phrases.listing(callees)}" * bool(callees)]
    return "; ".join(filter(None, notes))


def _figures(change: Change) -> list[Cell]:
    return [Cell(number(change.before)), Cell(number(change.after)), phrases.change_cell(change, signed)]


def _functions(functions: Sequence[FunctionChange]) -> Table:
    rows = [[Cell(one.name), Cell(_note(one)), *_figures(one.change)] for one in functions]
    return Table(["Function", "Note", "Baseline ns/op", "Candidate ns/op", "Change"], rows, 2)


def _counters(found: Explanation) -> Table:
    counters = {
        "CPU (ns/op)": found.cpu,
        "User time (ns/op)": found.user,
        "Kernel time (ns/op)": found.kernel,
        "System calls per 1,000 ops": found.system_calls,
        "Read and write calls per 1,000 ops": found.reads_and_writes,
        "In-server time (ns/call)": found.server_time,
    }
    rows = [[Cell(name), *_figures(change)] for name, change in counters.items() if change.known]
    return Table(["Counter", "Baseline", "Candidate", "Change"], rows)


def _finding(found: Explanation) -> str:
    cpu, rest = found.cpu, found.unexplained
    bounds = f" ({phrases.span(cpu, signed)})" * cpu.bounded
    total = f"CPU per operation changed by {signed(cpu.value)} ns{bounds}, from {number(cpu.before)} ns."
    if not found.tested:
        return total
    if not found.functions:
        return f"{total} No function changed measurably, so all of that is unexplained."
    return (
        f"{total} A change in {phrases.count(len(found.functions), 'function')} accounts for "
        f"{signed(sum(one.change.value for one in found.functions))} ns, and {signed(rest.value)} ns "
        f"({phrases.span(rest, signed)}) is unexplained."
    )


def _limits(found: Explanation) -> Iterator[str]:
    pair = found.pair
    if pair.without_perf:
        yield f"No functions are named, since {pair.without_perf}"
    elif pair.without_kernel:
        yield f"The kernel's functions are left out, since {pair.without_kernel}"
    sides = zip(("baseline", "candidate"), found.unnamed, strict=True)
    if stripped := [
        f"{phrases.percent(share)} of the {side}'s" for side, share in sides if share >= UNNAMED_WORTH_SAYING
    ]:
        uneven = " With only one side stripped, a function may look new or gone that is neither." * (len(stripped) == 1)
        yield (
            f"The server seems to be stripped: {phrases.listing(stripped)} samples are in code without a name. "
            f"Build it with symbols, or install its debug package.{uneven}"
        )


def _blocks(stored: Sequence[SampledPair], whole: bool) -> Iterator[Block]:
    explanations, limits = explain(stored), dict[str, None]()
    for at, found in enumerate(explanations, 1):
        several = sum(other.pair == found.pair for other in explanations) > 1
        title = found.pair.name + f", {found.test}" * several
        functions = found.functions
        rises, falls = ([one for one in functions if (one.change.value > 0) == rose] for rose in (True, False))
        shown = functions if whole else [*rises[:MOST_SHOWN], *falls[-MOST_SHOWN:]]
        yield from (Heading(f"Where the CPU went: {title}", 3), Paragraph(_finding(found)))
        if shown:
            yield _functions(shown)
        if hidden := len(functions) - len(shown):
            yield Paragraph(f"The report has {hidden} more.", minor=True)
        yield _counters(found)
        if whole and all(found.stacks):
            from respmeter.report.explanation import flame  # only now, so that a verdict does not wait for matplotlib

            yield flame.plot(found, f"flame-difference-{at}", f"Differential flame graph of {title}")
        limits |= dict.fromkeys(_limits(found))
    if limits:
        yield Bullets(list(limits), alarming=True)
    for pair in (one.pair for one in stored if one.pair.failure):
        yield from (Paragraph(f"The extra rounds of {pair.name} ended early:"), Code(pair.failure or ""))


def summary(stored: Sequence[SampledPair]) -> list[Block]:
    """For a terminal or a CI job. `stored` is the `explanations` of a gate or a study."""
    return list(_blocks(stored, whole=False))


def details(stored: Sequence[SampledPair]) -> list[Block]:
    method = (
        "From extra rounds, which are in no other figure. Sampling slows both sides, so the times are higher than "
        "elsewhere. A function is listed if its interval, corrected for the number of functions, excludes zero, and it "
        f"changed by at least {phrases.percent(FLOOR)} of the whole. A new one was never sampled in the "
        "baseline. The shapes of the flame graphs are from a single round; only the listed functions are coloured."
    )
    return [Heading("Explanation"), Paragraph(method, minor=True), *_blocks(stored, whole=True)] if stored else []


def functions(stored: Sequence[SampledPair]) -> list[dict[str, object]] | None:
    """For JSON, largest rise first. None if no function was sampled, which is not to say that none changed."""
    explanations = [found for found in explain(stored) if found.tested]
    changed = [(found, one) for found in explanations for one in found.functions]
    rows = [
        {
            "name": one.name,
            "change_ns_per_op": one.change.value,
            "low": one.change.low,
            "high": one.change.high,
            "new": one.is_new,
            "callees": one.callees,
            "case": found.pair.name,
            "test": found.test,
        }
        for found, one in sorted(changed, key=lambda entry: -entry[1].change.value)
    ]
    return rows if explanations else None
