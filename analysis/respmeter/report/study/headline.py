"""The first screen of a study: its answer in two or three sentences, and one picture."""

import math
from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from respmeter.metrics import CPU
from respmeter.report import phrases, plots, tables
from respmeter.report.grid import Grid
from respmeter.report.render import canvas
from respmeter.report.render.document import Block, Cell, Paragraph, Table
from respmeter.report.study import answer, cores, steps
from respmeter.report.study.findings import featured
from respmeter.scenario.values import NATIVE
from respmeter.stats.figure import Change
from respmeter.stats.leading import Contender, Contest
from respmeter.stats.precision import is_too_noisy, precision_of
from respmeter.stats.sample import are_alike

MOST_NAMED = 3
MOST_ROWS = 12
LEAST_BAR_INCHES = 2  # long names and notes widen the picture
LARGEST_PERCENTAGE = 10  # as a fraction; beyond it a multiple is easier to read


def _differs(contest: Contest) -> bool:
    """Among many that are alike, one often differs from the baseline by chance."""
    clear = any(contest.change(entry).excludes(0) for entry in contest.others)
    return clear and not are_alike([entry.sample for entry in contest.entries], contest.metric)


def _leading(grid: Grid) -> list[Contest]:
    """The first two metrics, each under the first workload that shows a difference."""
    by_metric: dict[str, list[Contest]] = {}
    for contest in grid.contests:
        by_metric.setdefault(contest.metric.name, []).append(contest)
    return [next(filter(_differs, found), found[0]) for found in list(by_metric.values())[:2]]


def _figure_of(contest: Contest, entry: Contender, with_interval: bool = False) -> str:
    found = entry.sample.estimate(contest.metric)
    shown = f" ({phrases.interval(found, phrases.writer(contest.metric))})" * (with_interval and found.bounded)
    return "at least " * found.is_lower_bound + phrases.amount(found.value, contest.metric) + shown


def _clause(found: Change, name: str = "") -> str:
    if found.bounded and not found.excludes(0):
        size, interval = "not clearly different", phrases.interval(found, phrases.change)
    elif found.value >= LARGEST_PERCENTAGE:
        times = found.map(lambda fraction: fraction + 1)
        size, interval = f"{phrases.number(times.value)} times as high", phrases.span(times, phrases.number)
    else:
        size = f"{phrases.percent(abs(found.value))} {'higher' if found.value > 0 else 'lower'}"
        interval = " to ".join(map(phrases.percent, sorted((abs(found.low), abs(found.high)))))
    return f"{size}{f' with {name}' * bool(name)} ({interval if found.bounded else 'one repeat'})"


def _against_baseline(grid: Grid, contest: Contest) -> str:
    """What follows the baseline's figure in its sentence."""
    changes = {entry: found for entry in contest.others if (found := contest.change(entry)).known}
    if not changes:
        return ""
    if len(changes) > 1 and all(found.bounded for found in changes.values()) and not _differs(contest):
        widest = max(changes.values(), key=precision_of)
        noisy = phrases.too_noisy(widest)
        verdict = f"cannot be told from it ({noisy})" if noisy else "are within the noise of it"
        return f", and the other {len(changes)} {verdict}"
    ranked = sorted(changes, key=lambda entry: changes[entry].value, reverse=contest.metric.more_is_better)
    named = [entry for entry in ranked if grid.variant(entry.server, entry.setup) in featured(grid)]
    if len(ranked) <= MOST_NAMED or 0 < len(named) <= MOST_NAMED:
        shown = ranked if len(ranked) <= MOST_NAMED else named
        return f"; it is {phrases.listing([_clause(changes[each], grid.name_of(contest, each)) for each in shown])}"
    best, worst = (f"{grid.name_of(contest, each)}, {_clause(changes[each])}" for each in (ranked[0], ranked[-1]))
    return f"; the other {len(ranked)} range from {best}, to {worst}"


def _doubts(grid: Grid, contest: Contest) -> Iterator[str]:
    found = {grid.name_of(contest, entry): entry.sample.caveats(contest.metric) for entry in contest.entries}
    for caveat in dict.fromkeys(caveat for caveats in found.values() for caveat in caveats):
        names = [name for name, caveats in found.items() if caveat in caveats]
        who = phrases.listing(names) if len(names) <= MOST_NAMED else f"{len(names)} variants"
        effect = "is void" if caveat.voids else "is in doubt"
        yield f"{contest.metric.label} {effect} for {who}: in some runs {caveat.text}."


def _sentence(grid: Grid, contest: Contest) -> str:
    title, baseline = answer.title_of(grid, contest), grid.name_of(contest, contest.baseline)
    if contest.baseline not in contest.entries:
        return f"{title} cannot be compared, since the baseline, {baseline}, has no result."
    figure = _figure_of(contest, contest.baseline, with_interval=not contest.others)
    return f"{title} is {figure} with {baseline}{_against_baseline(grid, contest)}."


def _rows(contest: Contest) -> list[Contender]:
    """The best first."""
    return sorted(
        contest.entries,
        key=lambda entry: entry.sample.estimate(contest.metric).value,
        reverse=contest.metric.more_is_better,
    )


def _note(contest: Contest, entry: Contender) -> str:
    if entry is contest.baseline:
        return "baseline" * bool(contest.others)
    cell = phrases.change_cell(found := contest.change(entry))
    if is_too_noisy(found):
        return "too noisy"
    return cell.text + f" ({phrases.span(found, phrases.change)})" * found.bounded


def _picture(grid: Grid, contest: Contest) -> Figure:
    entries, metric = _rows(contest), contest.metric
    figure = canvas.new_figure(0.25 * len(entries) + 0.9, compact=True)
    axes = figure.add_subplot()
    estimates = [entry.sample.estimate(metric) for entry in entries]
    notes = [", ".join(filter(None, [_figure_of(contest, entry), _note(contest, entry)])) for entry in entries]
    for row, (entry, found, note) in enumerate(zip(entries, estimates, notes, strict=True)):
        colour = grid.variant(entry.server, entry.setup).colour
        axes.barh(row, found.value, height=0.68, color=colour, alpha=0.75, hatch="//" * found.void)
        axes.plot([found.low, found.high], [row, row], color=canvas.INK, linewidth=1.2)
        axes.text(1.03, row, note, transform=axes.get_yaxis_transform(), va="center", fontsize=8.5)
    names = [canvas.label(grid.name_of(contest, entry)) for entry in entries]
    axes.set_yticks(range(len(names)), names)
    longest = max(found.value for found in plots.scale_of_bars(estimates))
    reach = max(found.high if math.isfinite(found.high) else found.value for found in estimates)
    axes.set(xlim=(0, min(1.03 * reach, 1.6 * longest) or 1), ylim=(len(names) - 0.5, -0.5))
    axes.set_xlabel(phrases.unit(metric))
    axes.locator_params(axis="x", nbins=4)
    axes.xaxis.set_major_formatter(canvas.short_numbers())
    axes.grid(axis="y", visible=False)
    better = "more" if metric.more_is_better else "less"
    title = f"{canvas.label(answer.title_of(grid, contest), 56)}: {better} is better"
    figure.text(0.01, 1 - 0.2 / figure.get_figheight(), title, fontsize=10, fontweight="bold")
    left, right = (0.2 + max(map(canvas.inches, texts)) for texts in (names, notes))
    figure.set_figwidth(max(figure.get_figwidth(), left + LEAST_BAR_INCHES + right))
    canvas.fix_layout(figure, left=left, right=right)
    return figure


def _key(grid: Grid, contest: Contest) -> Paragraph:
    parts = ["Black lines and ranges in brackets are 95% intervals."] * (grid.plan.repeats > 1)
    parts += ["CPU is that of the server and its terminator."] * contest.metric.name.startswith(CPU.name)
    if any(not variant.setup.is_plain for variant in grid.variants):
        parts.append(f"A setup is named CLIENT-SERVER, by what speaks TLS at each end; {NATIVE} is the program itself.")
    return Paragraph(" ".join(parts), minor=True)


def sentences(grid: Grid) -> list[Block]:
    leading = _leading(grid)
    said = [_sentence(grid, contest) for contest in leading] or steps.headline(grid)
    if needed := cores.headline(grid):
        leading, said = leading[:1], [*said[:1], needed]
    doubts = " ".join(doubt for contest in leading for doubt in _doubts(grid, contest))
    return [*(Paragraph(text, leading=True) for text in said), *[Paragraph(doubts, minor=True)] * bool(doubts)]


def first_screen(grid: Grid) -> list[Block]:
    if not (leading := _leading(grid)):
        return [*sentences(grid), *steps.picture(grid)]
    caption = f"{answer.title_of(grid, leading[0])} of each variant, with its interval"
    picture = canvas.draw(partial(_picture, grid, leading[0]), "summary", caption, compact=True)
    return [*sentences(grid), picture, _key(grid, leading[0])]


def table(grid: Grid) -> list[Block]:
    """The picture, for a terminal, with the changes of the second metric too."""
    if not (leading := _leading(grid)) or len(leading[0].entries) < 2:
        return []
    first, *others = leading
    entries = _rows(first)
    notes = [{grid.name_of(each, entry): _note(each, entry) for entry in each.entries} for each in leading]
    rows = [
        [Cell(name), Cell(_figure_of(first, entry)), *(Cell(column.get(name, phrases.MISSING)) for column in notes)]
        for entry in entries[:MOST_ROWS]
        for name in [grid.name_of(first, entry)]
    ]
    headers = [tables.VARIANT, first.metric.label, "Change", *(f"Change of {each.metric.title}" for each in others)]
    more = [Paragraph(f"The report has {len(entries) - MOST_ROWS} more.", minor=True)] * (len(entries) > MOST_ROWS)
    return [Table(headers, rows), *more]
