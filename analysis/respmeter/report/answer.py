"""The answer to a scenario's own question: its candidates, ranked by the metrics that it leads with."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from respmeter.report import canvas, phrases
from respmeter.report.document import Block, Bullets, Cell, Heading, Paragraph, Table
from respmeter.report.grid import Grid, Metric, Variant, latency, server_cpu, throughput
from respmeter.report.phrases import change, number
from respmeter.results.histogram import Histogram
from respmeter.results.model import SERVER
from respmeter.results.reader import Measurement
from respmeter.stats import intervals

MOST_NAMED = 6


def _hit_percent(run: Measurement) -> float:
    lookups = run.summary.hits + run.summary.misses
    return 100 * run.summary.hits / lookups if lookups else np.nan


def _megabytes(run: Measurement) -> float:
    usage = run.window.usage.get(SERVER)
    return usage.memory_bytes / 1e6 if usage and usage.memory_bytes else np.nan


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    value: Metric
    more_is_better: bool
    at_full_load: bool | None = None  # whether it means something only at full load, or only at a fixed rate


MEASURES = {
    "throughput": Measure("Throughput", "ops/s", throughput, True, True),
    "jobs": Measure("Jobs per second", "jobs/s", lambda run: run.summary.jobs / run.summary.seconds, True, True),
    "connections": Measure(
        "Connections per second",
        "connections/s",
        lambda run: run.summary.connects / run.summary.seconds or np.nan,
        True,
    ),
    "hit_ratio": Measure("Hit ratio", "%", _hit_percent, True),
    "cpu": Measure("CPU per operation", "µs", server_cpu, False, True),
    "cpu_per_job": Measure("CPU per job", "µs", lambda run: run.cpu_us_per(run.summary.jobs), False),
    "cpu_per_connection": Measure("CPU per connection", "µs", lambda run: run.cpu_us_per(run.summary.connects), False),
    "p99": Measure("p99 latency", "ms", latency(99), False, False),
    "memory": Measure("Memory", "MB", _megabytes, False),
}


@dataclass(frozen=True)
class Entry:
    label: str
    variant: Variant
    values: NDArray[np.float64]  # by repeat
    estimate: intervals.Estimate


def _entry(grid: Grid, label: str, variant: Variant, workload: str, measure: Measure) -> Entry:
    values = grid.by_repeat(variant, workload, grid.tests[workload], measure.value)
    if measure is not MEASURES["p99"]:
        return Entry(label, variant, values, intervals.positive_mean(values))
    merged = Histogram.merge(run.histogram for run in grid.runs(variant, workload))
    return Entry(label, variant, values, intervals.percentile(merged.percentile_ms(99), values))


@dataclass(frozen=True)
class Contest:
    title: str
    measure: Measure
    entries: list[Entry]


def _contests(grid: Grid) -> Iterator[Contest]:
    settings = grid.plan.report
    for measure in (MEASURES[name] for name in settings.lead):
        workloads = [name for name in grid.steady if measure.at_full_load in (None, not grid.is_paced(name))]
        for group in [workloads] if settings.across == "workloads" else [[name] for name in workloads]:
            entries = [
                _entry(
                    grid,
                    ", ".join(
                        [variant.label] * (len(grid.variants) > 1 or len(group) == 1) + [name] * (len(group) > 1)
                    ),
                    variant,
                    name,
                    measure,
                )
                for variant in grid.variants
                for name in group
            ]
            where = f" ({group[0]})" if len(group) == 1 and len(grid.steady) > 1 else ""
            if known := [entry for entry in entries if entry.estimate.known]:
                yield Contest(measure.title + where, measure, known)


def ranking(contest: Contest) -> str:
    """Names a best only if the entries differ at all, and it is clearly ahead of the next."""
    sign = -1 if contest.measure.more_is_better else 1
    best, *rest = sorted(contest.entries, key=lambda entry: sign * entry.estimate.value)

    def amount(entry: Entry) -> str:
        return f"{number(entry.estimate.value)} {contest.measure.unit}".replace(" %", "%")

    if not rest:
        return f"{contest.title}: {amount(best)} for {best.label}."
    gaps = [intervals.overhead(entry.values, best.values) for entry in rest]
    level = [entry.label for entry, gap in zip(rest, gaps, strict=True) if not gap.excludes(0)]
    if len(level) == len(rest) or intervals.all_alike([entry.values for entry in contest.entries]):
        verdict = "no difference stands out from the noise" if gaps[0].bounded else "one repeat cannot rank them"
        return (
            f"{contest.title}: {verdict}. It runs from {amount(best)} ({best.label}) to {amount(rest[-1])} "
            f"({rest[-1].label})."
        )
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
        f"{contest.title}: {lead}. Against the leader, {nearest.label} has {amount(nearest)}, or {change(gap.value)} "
        f"({phrases.span(gap, change)})." + f" Also behind it: {phrases.listing(others)}." * bool(others)
    )


def opening(grid: Grid) -> list[Block]:
    sentences = [ranking(contest) for contest in _contests(grid)]
    return [Bullets(sentences)] if sentences else []


def _bars(contests: list[Contest], colour: Callable[[Variant], str]) -> Figure:
    columns = min(len(contests), 2)
    rows = math.ceil(len(contests) / columns)
    figure = canvas.new_figure((0.28 * max(len(contest.entries) for contest in contests) + 0.9) * rows)
    for index, contest in enumerate(contests):
        axes = figure.add_subplot(rows, columns, index + 1)
        for row, entry in enumerate(contest.entries):
            axes.barh(row, entry.estimate.value, height=0.7, color=colour(entry.variant), alpha=0.75)
            axes.plot([entry.estimate.low, entry.estimate.high], [row, row], color=canvas.INK, linewidth=1.2)
        axes.set_yticks(range(len(contest.entries)), [canvas.label(entry.label, 40) for entry in contest.entries])
        axes.set(ylim=(len(contest.entries) - 0.5, -0.5), xlabel=contest.measure.unit)
        axes.set_xlim(0, min(axes.get_xlim()[1], 1.6 * max(entry.estimate.value for entry in contest.entries)) or 1)
        axes.set_title(canvas.label(contest.title, 50), loc="left")
        axes.xaxis.set_major_formatter(canvas.short_numbers())
        axes.grid(axis="y", visible=False)
    return figure


def table(grid: Grid) -> list[Block]:
    contests = list(_contests(grid))
    cells = [{entry.label: phrases.cell(entry.estimate) for entry in contest.entries} for contest in contests]
    labels = dict.fromkeys(label for column in cells for label in column)
    rows = [[Cell(label), *(column.get(label, Cell(phrases.MISSING)) for column in cells)] for label in labels]
    headers = [
        contest.title + ("" if "per second" in contest.title else f", {contest.measure.unit}") for contest in contests
    ]
    return [Table(["", *headers], rows)] if contests else []


def details(grid: Grid) -> list[Block]:
    if not (contests := list(_contests(grid))):
        return []
    plot = canvas.draw(partial(_bars, contests, grid.colour), "answer", "The leading metrics")
    return [
        Heading("The answer in figures"),
        Paragraph("Over all repeats, with 95% intervals.", minor=True),
        plot,
        *table(grid),
    ]
