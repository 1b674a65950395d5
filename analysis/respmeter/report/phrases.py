"""Numbers as a report writes them."""

import math
import textwrap
from collections.abc import Callable, Sequence

from respmeter.metrics import Metric
from respmeter.report.render.document import Cell
from respmeter.stats.figure import Change, Estimate
from respmeter.stats.precision import is_too_noisy, repeats_needed
from respmeter.stats.sample import Sample

MISSING = "–"
LONGEST_NAME = 32
MOST_DECIMALS = 6  # of a percentage; less is an error of rounding


def number(value: float) -> str:
    """Three significant digits."""
    if not math.isfinite(value):
        return MISSING
    value = float(f"{value:.3g}")
    decimals = min(max(2 - math.floor(math.log10(abs(value))), 0), 3) if value else 0
    return f"{value:,.{decimals}f}".replace("-", "−")


def signed(value: float) -> str:
    return ("+" if value > 0 else "") + number(value)


def percent(fraction: float) -> str:
    """A small one gets the decimals that it needs to differ from zero."""
    if not math.isfinite(fraction):
        return MISSING
    size = float(f"{100 * abs(fraction):.1g}")
    if size < 10**-MOST_DECIMALS:
        return "0.0%"
    decimals = max(-math.floor(math.log10(size)), 1) if abs(fraction) < 0.0995 else 0
    return f"{100 * fraction:,.{decimals}f}%".replace("-", "−")


def tolerance(fraction: float) -> str:
    """A change that the user chose, with all the digits that they gave."""
    digits = f"{100 * abs(fraction):.8f}".rstrip("0")
    digits = digits.rstrip(".") if abs(fraction) >= 0.1 else digits + "0" * digits.endswith(".")
    return f"{'+' if fraction > 0 else '−' if fraction else ''}{digits}%"


def ratio(fraction: float) -> str:
    """A share that must not round up to all, or down to none."""
    return f"{min(max(100 * fraction, 0.1), 99.9):.1f}%" if 0 < fraction < 1 else percent(fraction)


def change(fraction: float) -> str:
    return ("+" if fraction > 0 else "") + percent(fraction)


def size(byte_count: float) -> str:
    for suffix, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if byte_count >= scale:
            return f"{number(byte_count / scale)} {suffix}"
    return f"{byte_count:.0f} B" if math.isfinite(byte_count) else MISSING


def span(estimate: Estimate, write: Callable[[float], str]) -> str:
    return f"{write(estimate.low)} to {write(estimate.high)}" if estimate.bounded else ""


def too_noisy(estimate: Estimate) -> str:
    """What to say in place of an interval that tells nothing; else empty."""
    if not is_too_noisy(estimate):
        return ""
    if not (needed := repeats_needed(estimate)):
        return "too noisy for repeats to help; try longer runs or a quieter machine"
    return f"too noisy; about {float(f'{needed:.2g}'):,.0f} repeats would do"


def interval(estimate: Estimate, write: Callable[[float], str] = number) -> str:
    """Of a positive figure, or of a change as a fraction."""
    return too_noisy(estimate) or span(estimate, write)


def with_interval(estimate: Estimate, unit: str) -> str:
    return f"{number(estimate.value)} {unit}" + (f" ({interval(estimate)})" if estimate.bounded else "")


def writer(metric: Metric) -> Callable[[float], str]:
    return (lambda value: ratio(value / 100)) if metric.unit == "%" else number


def unit(metric: Metric) -> str:
    """Beside the metric's title, which says what a cost is per."""
    return metric.unit if metric.unit.endswith("/s") else metric.unit.partition("/")[0]


def amount(value: float, metric: Metric) -> str:
    return f"{number(value)} {unit(metric)}".replace(" %", "%")


def reasons(estimate: Estimate) -> str:
    """Why a figure is void."""
    return listing([caveat.text for caveat in estimate.caveats if caveat.voids])


def cell(estimate: Estimate, write: Callable[[float], str] = number, bare: bool = False) -> Cell:
    """A bare one has no interval, but still has its caveats."""
    shown = span(estimate, write) if write in (change, signed) else interval(estimate, write)
    notes = ["" if bare else shown, *(caveat.text for caveat in estimate.caveats)]
    return Cell("≥ " * estimate.is_lower_bound + write(estimate.value), "; ".join(filter(None, notes)))


def figure_cell(sample: Sample, metric: Metric, bare: bool = False) -> Cell:
    return cell(sample.estimate(metric), writer(metric), bare)


def change_cell(found: Change, write: Callable[[float], str] = change) -> Cell:
    """Where the figures in its row rest on other repeats than it does, it gives its own."""
    if not found.known:
        return Cell("void" if found.void and found.runs else MISSING)
    own = f"{number(found.after)} against {number(found.before)} in {count(found.runs, 'shared repeat')}"
    shown = interval(found, write) if write is change else span(found, write)
    notes = "; ".join(filter(None, [shown, own * found.leaves_out]))
    return Cell(write(found.value), notes, faint=found.bounded and not found.excludes(0))


def listing(items: Sequence[str]) -> str:
    """With semicolons where the items have commas of their own."""
    if any(", " in item for item in items) and len(items) > 1:
        return f"{'; '.join(items[:-1])}; and {items[-1]}"
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def short_names(names: Sequence[str]) -> dict[str, str]:
    """For those that are too long for a title: their first words, numbered where those are alike."""
    starts = {}
    for name in names:
        if len(name) > LONGEST_NAME:
            words = textwrap.shorten(name, LONGEST_NAME - 4, placeholder="")
            starts[name] = f"{words if len(words) > LONGEST_NAME / 3 else name[: LONGEST_NAME - 4]}…"
    alike = {start: [name for name in starts if starts[name] == start] for start in starts.values()}
    return {
        name: f"{start} {alike[start].index(name) + 1}" if len(alike[start]) > 1 else start
        for name, start in starts.items()
    }


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"
