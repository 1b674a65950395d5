"""The cores that each variant needs at the user's own rate."""

from respmeter.metrics import CPU, THROUGHPUT
from respmeter.report import phrases, tables
from respmeter.report.grid import Grid, Variant
from respmeter.report.render.document import Block, Cell, Heading, Paragraph
from respmeter.report.study.findings import featured
from respmeter.stats.figure import Estimate

NEAR = 2  # CPU per operation falls as the rate rises, so a fixed rate speaks only for rates within this factor
MOST_NAMED = 4


def _workloads(grid: Grid, rate: float) -> list[str]:
    """Those near the rate come first, since they measured it."""
    known = [name for name in grid.steady if any(grid.sample(each, name).values(CPU) for each in grid.variants)]
    paced = {name: grid.sample(grid.reference, name).estimate(THROUGHPUT).value for name in known}
    near = [name for name in known if grid.offered[name].paced and rate / NEAR <= paced[name] <= rate * NEAR]
    return near + [name for name in known if not grid.offered[name].paced]


def _cores(grid: Grid, variant: Variant, workload: str, rate: float) -> Estimate:
    return grid.sample(variant, workload).estimate(CPU).map(lambda microseconds: microseconds * rate / 1e6)


def _times_peak(grid: Grid, variant: Variant, workload: str, rate: float) -> float:
    peak = grid.sample(variant, workload).estimate(THROUGHPUT).value
    return 0 if grid.offered[workload].paced or not peak else rate / peak


def headline(grid: Grid) -> str:
    if not (rate := grid.plan.report.cores_for):
        return ""
    if not (workloads := _workloads(grid, rate)):
        return (
            f"The cores for {rate:,.0f} operations per second are unknown: that needs the server's CPU time, at full "
            "load or near that rate."
        )
    name = workloads[0]
    found = {each: _cores(grid, each, name, rate) for each in (grid.reference, *featured(grid))}
    known = [each for each in found if found[each].known and not found[each].void]
    shown = sorted(known, key=lambda each: (each != grid.reference, found[each].value))[:MOST_NAMED]
    needs = [f"{phrases.with_interval(found[each], 'cores')} with {each.label}" for each in shown]
    where = f" ({grid.short(name)})" * (len(grid.steady) > 1)
    beyond = sum(_times_peak(grid, each, name, rate) > 1 for each in shown)
    who = "any of them" if beyond == len(shown) > 1 else "it" if len(shown) == 1 else f"{beyond} of them"
    limit = f" That rate is more than one server reached here with {who}." * bool(beyond)
    floor = "" if grid.offered[name].paced else "at least "
    return f"{rate:,.0f} operations per second{where} need {floor}{phrases.listing(needs)}.{limit}" if needs else ""


def _cell(grid: Grid, variant: Variant, workload: str, rate: float) -> Cell:
    cell, times = phrases.cell(_cores(grid, variant, workload, rate)), _times_peak(grid, variant, workload, rate)
    beyond = f"{times:.1f} times its peak rate" * (times > 1)
    return Cell(cell.text, "; ".join(filter(None, [cell.detail, beyond])))


def details(grid: Grid) -> list[Block]:
    if not (rate := grid.plan.report.cores_for) or not (workloads := _workloads(grid, rate)):
        return []
    columns = {
        f"Cores, {grid.short(name)}": [_cell(grid, each, name, rate) for each in grid.variants] for name in workloads
    }
    note = (
        f"CPU per operation times {rate:,.0f} operations per second, for the server and its terminator, on cores like "
        "these and with no headroom. A figure from full load is the least that you need, since a server that is "
        "partly idle spends more on each operation. A rate beyond a variant's peak needs more threads or more servers."
    )
    return [Heading("Cores needed"), Paragraph(note, minor=True), tables.by_variant(grid, workloads[0], None, columns)]
