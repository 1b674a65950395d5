"""The answer to a scenario's own question: its candidates, ranked by the metrics that it leads with."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from respmeter.metrics import Metric
from respmeter.report import phrases, plots, tables
from respmeter.report.grid import Grid
from respmeter.report.phrases import change
from respmeter.report.plots import Series
from respmeter.report.render import canvas
from respmeter.report.render.document import Block, Bullets, Cell, Heading, Paragraph, Table
from respmeter.stats.leading import Contest
from respmeter.stats.sample import are_alike

MOST_NAMED = 6


@dataclass(frozen=True)
class Ranking:
    title: str
    metric: Metric
    entries: list[Series]


def title_of(grid: Grid, contest: Contest) -> str:
    alone = len(contest.workloads) == 1 and len(grid.steady) > 1
    return contest.metric.label + f" ({grid.short(contest.workloads[0])})" * alone


def _rankings(grid: Grid) -> Iterator[Ranking]:
    for contest in grid.contests if grid.plan.report.lead else ():
        entries = [
            Series(grid.name_of(contest, entry), grid.variant(entry.server, entry.setup).colour, entry.sample)
            for entry in contest.entries
        ]
        yield Ranking(title_of(grid, contest), contest.metric, entries)


def _order(entries: list[Series], metric: Metric) -> str:
    """Names a best only if the entries differ at all, and it is clearly ahead of the next."""
    best, *rest = sorted(entries, key=lambda entry: entry.sample.estimate(metric).value, reverse=metric.more_is_better)

    def amount(entry: Series) -> str:
        found = entry.sample.estimate(metric)
        return "at least " * found.is_lower_bound + phrases.amount(found.value, metric)

    if not rest:
        return f"{amount(best)} for {best.label}."
    gaps = [entry.sample.compare(best.sample, metric) for entry in rest]
    level = [entry.label for entry, gap in zip(rest, gaps, strict=True) if not gap.excludes(0)]
    if len(level) == len(rest) or are_alike([entry.sample for entry in entries], metric):
        verdict = "no difference stands out from the noise" if gaps[0].bounded else "one repeat cannot rank them"
        verdict = f"they cannot be ranked, since {phrases.reasons(gaps[0])}" if gaps[0].void else verdict
        return f"{verdict}. It runs from {amount(best)} ({best.label}) to {amount(rest[-1])} ({rest[-1].label})."
    names = phrases.listing(level) if len(level) <= 3 else f"{len(level)} others"
    lead = (
        f"{best.label} leads with {amount(best)}, but within the noise of {names}"
        if level
        else f"{best.label} is best, with {amount(best)}"
    )
    (nearest, gap), *further = [(entry, gap) for entry, gap in zip(rest, gaps, strict=True) if gap.excludes(0)]
    others = [f"{entry.label} ({amount(entry)})" for entry, _ in further]
    if len(others) > MOST_NAMED:
        others[MOST_NAMED - 1 :] = [f"{len(others) - MOST_NAMED + 1} more"]
    return (
        f"{lead}. Against the leader, {nearest.label} has {amount(nearest)}, or {change(gap.value)} "
        f"({phrases.span(gap, change)})." + f" Also behind it: {phrases.listing(others)}." * bool(others)
    )


def _sentence(ranking: Ranking) -> str:
    estimates = {entry.label: entry.sample.estimate(ranking.metric) for entry in ranking.entries}
    valid = [entry for entry in ranking.entries if not estimates[entry.label].void]
    sentences = [_order(valid, ranking.metric) if valid else "nothing can be ranked."]
    for caveat in dict.fromkeys(caveat for found in estimates.values() for caveat in found.caveats):
        labels = [label for label, found in estimates.items() if caveat in found.caveats]
        names = phrases.listing(labels) if len(labels) <= 3 else f"{len(labels)} of them"
        sentences.append(
            f"Not ranked, since {caveat.text}: {names}." if caveat.voids else f"In runs of {names}, {caveat.text}."
        )
    return f"{ranking.title}: {' '.join(sentences)}"


def opening(grid: Grid) -> list[Block]:
    sentences = [_sentence(ranking) for ranking in _rankings(grid)]
    return [Bullets(sentences)] if sentences else []


def _table(grid: Grid) -> list[Block]:
    rankings = list(_rankings(grid))
    cells = [
        {entry.label: phrases.cell(entry.sample.estimate(ranking.metric)) for entry in ranking.entries}
        for ranking in rankings
    ]
    labels = dict.fromkeys(label for column in cells for label in column)
    rows = [[Cell(label), *(column.get(label, Cell(phrases.MISSING)) for column in cells)] for label in labels]
    headers = [
        ranking.title + ("" if "per second" in ranking.title else f", {phrases.unit(ranking.metric)}")
        for ranking in rankings
    ]
    return [Table([tables.VARIANT, *headers], rows, title=f"The figures of {len(rows)} variants")] if rankings else []


def details(grid: Grid) -> list[Block]:
    if not (rankings := list(_rankings(grid))):
        return []
    plot = canvas.draw(
        partial(plots.bars, [(each.title, each.metric, each.entries) for each in rankings]),
        "answer",
        "The leading metrics",
    )
    return [
        Heading("The answer in figures"),
        Paragraph("Over all repeats, with 95% intervals.", minor=True),
        plot,
        *_table(grid),
    ]
