"""Numbers as a report writes them."""

import math
from collections.abc import Callable, Sequence

from respmeter.report.document import Cell
from respmeter.stats.intervals import Estimate

MISSING = "–"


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
    if not math.isfinite(fraction):
        return MISSING
    return f"{100 * fraction:,.{1 if abs(fraction) < 0.0995 else 0}f}%".replace("-", "−")


def ratio(fraction: float) -> str:
    """A share that must not round up to all, or down to none."""
    return f"{min(max(100 * fraction, 0.1), 99.9):.1f}%" if 0 < fraction < 1 else percent(fraction)


def change(fraction: float) -> str:
    return ("+" if fraction > 0 else "") + percent(fraction)


def size(byte_count: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if byte_count >= scale:
            return f"{number(byte_count / scale)} {unit}"
    return f"{byte_count:.0f} B" if math.isfinite(byte_count) else MISSING


def span(estimate: Estimate, write: Callable[[float], str]) -> str:
    return f"{write(estimate.low)} to {write(estimate.high)}" if estimate.bounded else ""


def with_interval(estimate: Estimate, unit: str) -> str:
    return f"{number(estimate.value)} {unit}" + (f" ({span(estimate, number)})" if estimate.bounded else "")


def cell(estimate: Estimate, write: Callable[[float], str] = number) -> Cell:
    return Cell(write(estimate.value), span(estimate, write))


def change_cell(estimate: Estimate, write: Callable[[float], str] = change) -> Cell:
    return Cell(write(estimate.value), span(estimate, write), faint=estimate.bounded and not estimate.excludes(0))


def listing(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"
