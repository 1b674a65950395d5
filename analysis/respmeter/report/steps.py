"""Timed steps and events: how long each took, and what it did to the clients and to memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from respmeter.report import phrases
from respmeter.report.document import Block, Bullets, Cell, Heading, Paragraph, Table
from respmeter.report.grid import Grid, Variant
from respmeter.report.phrases import number
from respmeter.results.histogram import Histogram
from respmeter.results.model import Span
from respmeter.results.reader import Measurement
from respmeter.stats import intervals

# A request that a step held up is answered just after it.
AFTERMATH = 0.25
FEWEST_KEYS = 1000
SHORTEST_RATED = 0.02


@dataclass(frozen=True)
class Effect:
    seconds: float = np.nan
    stall_ms: float = np.nan
    megabytes_per_second: float = np.nan
    bytes_per_key: float = np.nan
    peak_megabytes: float = np.nan
    growth: float = np.nan  # of the memory, at its peak


def _stall_ms(run: Measurement, histograms: list[str], start: float, end: float) -> float:
    """The longest wait for a reply. A server that only answers with errors, as while loading, has not served."""
    ends, lengths, ops = (run.column(name) for name in ("t", "seconds", "ops"))
    during = np.flatnonzero((ends > start) & (ends - lengths < end + AFTERMATH))
    if not len(during) or ends[-1] < end:
        return np.nan
    slowest = Histogram.decode(*(histograms[index] for index in during)).percentile_ms(100)
    # At a low rate, a slice can be empty with nothing wrong.
    telling = not run.start.paced or run.start.rps * run.start.slice >= 5
    silences = [
        lengths[list(group)].sum()
        for empty, group in groupby(during, lambda index: ops[index] == 0)
        if empty and telling
    ]
    return float(np.nanmax([slowest, 1000 * max(silences, default=0)]))


def effect(run: Measurement, histograms: list[str], step: Span) -> Effect:
    if step.seconds is None:
        return Effect()
    end = step.start + step.seconds
    (before, after), (keys_before, keys_after) = step.memory_bytes or (np.nan, np.nan), step.keys or (0, 0)
    earlier = [size for at, size in run.window.memory if at <= step.start]
    peak = max((size for at, size in run.window.memory if step.start < at <= end), default=np.nan)
    return Effect(
        seconds=step.seconds,
        stall_ms=_stall_ms(run, histograms, step.start, end),
        megabytes_per_second=max(before, after) / 1e6 / step.seconds if step.seconds >= SHORTEST_RATED else np.nan,
        bytes_per_key=(after - before) / (keys_after - keys_before)
        if keys_after - keys_before >= max(FEWEST_KEYS, keys_before)
        else np.nan,
        peak_megabytes=peak / 1e6,
        growth=peak / earlier[-1] - 1 if earlier else np.nan,
    )


@dataclass(frozen=True)
class Row:
    variant: Variant
    step: Span  # of the first repeat
    effects: list[Effect]

    def mean(self, value: Callable[[Effect], float]) -> intervals.Estimate:
        return intervals.positive_mean([value(effect) for effect in self.effects])


def _rows(grid: Grid, workload: str) -> Iterator[Row]:
    for variant in grid.variants:
        runs = [(run, run.slice_histograms()) for run in grid.runs(variant, workload) if run.window.steps]
        for index, step in enumerate(runs[0][0].window.steps if runs else ()):
            yield Row(variant, step, [effect(run, histograms, run.window.steps[index]) for run, histograms in runs])


def _sentence(row: Row, named: bool) -> str:
    subject = f"{row.step.name} on {row.variant.label}" if named else row.step.name
    seconds = row.mean(lambda effect: effect.seconds)
    if not seconds.known:
        return f"{subject}: missing, since {row.step.missing}."
    facts = [f"{subject} takes {phrases.with_interval(seconds, 's')}"]
    if (rate := row.mean(lambda effect: effect.megabytes_per_second)).known:
        facts[0] += f", or {number(rate.value)} MB of memory a second"
    if (stall := row.mean(lambda effect: effect.stall_ms)).known:
        facts.append(f"A client's longest wait is {phrases.with_interval(stall, 'ms')}")
    if (per_key := row.mean(lambda effect: effect.bytes_per_key)).known:
        facts.append(f"A key takes {number(per_key.value)} bytes")
    elif (growth := row.mean(lambda effect: effect.growth)).value >= 0.1:
        facts.append(f"Memory peaks {phrases.percent(growth.value)} higher")
    return ". ".join(facts) + "."


def opening(grid: Grid) -> list[Block]:
    blocks: list[Block] = []
    for workload in grid.tests:
        if sentences := [_sentence(row, len(grid.variants) > 1) for row in _rows(grid, workload)]:
            blocks += [Heading(grid.load_title(workload), 3), Bullets(sentences)]
    if blocks and any(run.window.memory for run in grid.study.measurements):
        setting = grid.study.manifest.environment.machine.settings.get("transparent huge pages", "unknown")
        note = (
            "Memory is the PSS of the server and its children. Transparent huge pages, which make a fork's copies "
            f"larger: {setting}."
        )
        blocks.append(Paragraph(note, minor=True))
    return blocks


_COLUMNS: dict[str, Callable[[Effect], float]] = {
    "Seconds": lambda effect: effect.seconds,
    "Longest wait, ms": lambda effect: effect.stall_ms,
    "MB of memory/s": lambda effect: effect.megabytes_per_second,
    "Bytes per key": lambda effect: effect.bytes_per_key,
    "Peak memory, MB": lambda effect: effect.peak_megabytes,
}


def details(grid: Grid) -> list[Block]:
    blocks: list[Block] = []
    for workload in grid.tests:
        rows = [
            [
                Cell(row.step.name),
                Cell(row.variant.label),
                *(phrases.cell(row.mean(value)) for value in _COLUMNS.values()),
            ]
            for row in _rows(grid, workload)
        ]
        blocks += [Heading(grid.load_title(workload), 3), Table(["Step", "On", *_COLUMNS], rows, 2)] if rows else []
    return [Heading("Steps"), *blocks] if blocks else []
