"""The answer to a scenario's own question: its candidates, ranked by the metrics that it leads with."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from respmeter.metrics import METRICS, Metric, Pace
from respmeter.report import phrases, plots
from respmeter.report.grid import Grid
from respmeter.report.phrases import change
from respmeter.report.plots import Series
from respmeter.report.render import canvas
from respmeter.report.render.document import Block, Bullets, Cell, Heading, Paragraph, Table
from respmeter.stats.sample import are_alike

MOST_NAMED = 6


@dataclass(frozen=True)
class Contest:
    title: str
    metric: Metric
    entries: list[Series]


def _contests(grid: Grid) -> Iterator[Contest]:
    settings = grid.plan.report
    for metric in (METRICS[name] for name in settings.lead):
        pace = metric.needs or metric.ranked_at
        workloads = [name for name in grid.steady if not pace or grid.offered[name].paced == (pace == Pace.FIXED_RATE)]
        for group in [workloads] if settings.across == "workloads" else [[name] for name in workloads]:
            named = len(grid.variants) > 1 or len(group) == 1
            entries = [
                Series(", ".join([variant.label] * named + [name] * (len(group) > 1)), variant.colour, sample)
                for variant in grid.variants
                for name in group
                if (sample := grid.sample(variant, name)).estimate(metric).known
            ]
            where = f" ({group[0]})" if len(group) == 1 and len(grid.steady) > 1 else ""
            if entries:
                yield Contest(metric.label + where, metric, entries)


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


def ranking(contest: Contest) -> str:
    estimates = {entry.label: entry.sample.estimate(contest.metric) for entry in contest.entries}
    valid = [entry for entry in contest.entries if not estimates[entry.label].void]
    sentences = [_order(valid, contest.metric) if valid else "nothing can be ranked."]
    for caveat in dict.fromkeys(caveat for found in estimates.values() for caveat in found.caveats):
        labels = [label for label, found in estimates.items() if caveat in found.caveats]
        names = phrases.listing(labels) if len(labels) <= 3 else f"{len(labels)} of them"
        sentences.append(
            f"Not ranked, since {caveat.text}: {names}." if caveat.voids else f"In runs of {names}, {caveat.text}."
        )
    return f"{contest.title}: {' '.join(sentences)}"


def opening(grid: Grid) -> list[Block]:
    sentences = [ranking(contest) for contest in _contests(grid)]
    return [Bullets(sentences)] if sentences else []


def table(grid: Grid) -> list[Block]:
    contests = list(_contests(grid))
    cells = [
        {entry.label: phrases.cell(entry.sample.estimate(contest.metric)) for entry in contest.entries}
        for contest in contests
    ]
    labels = dict.fromkeys(label for column in cells for label in column)
    rows = [[Cell(label), *(column.get(label, Cell(phrases.MISSING)) for column in cells)] for label in labels]
    headers = [
        contest.title + ("" if "per second" in contest.title else f", {phrases.unit(contest.metric)}")
        for contest in contests
    ]
    return [Table(["", *headers], rows)] if contests else []


def details(grid: Grid) -> list[Block]:
    if not (contests := list(_contests(grid))):
        return []
    plot = canvas.draw(
        partial(plots.bars, [(each.title, each.metric, each.entries) for each in contests]),
        "answer",
        "The leading metrics",
    )
    return [
        Heading("The answer in figures"),
        Paragraph("Over all repeats, with 95% intervals.", minor=True),
        plot,
        *table(grid),
    ]
