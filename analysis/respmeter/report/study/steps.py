"""Timed steps and events: how long each took, and what it did to the clients and to memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from respmeter.metrics import of_runs
from respmeter.report import phrases, plots
from respmeter.report.grid import Grid, Variant
from respmeter.report.phrases import number
from respmeter.report.render import canvas
from respmeter.report.render.document import Block, Bullets, Cell, Heading, Paragraph, Table
from respmeter.results.effects import KEY_DRIFT, Effect, effects
from respmeter.results.model import Span
from respmeter.stats.figure import Estimate
from respmeter.stats.sample import Sample


@dataclass(frozen=True)
class StepRow:
    variant: Variant
    step: Span  # of the first repeat
    sample: Sample
    effects: dict[int, Effect]  # by the run's number

    def mean(self, value: Callable[[Effect], float]) -> Estimate:
        return self.sample.estimate(of_runs(lambda run: value(self.effects[run.run.number])))


def _rows(grid: Grid, workload: str) -> Iterator[StepRow]:
    load = grid.plan.workloads[workload]
    for variant in grid.variants:
        sample = Sample(run for run in grid.sample(variant, workload).runs if run.window.steps)
        found = {run.run.number: effects(run, load.steps or load.events) for run in sample.runs}
        for index, step in enumerate(sample.first.window.steps if sample else ()):
            yield StepRow(variant, step, sample, {number: steps[index] for number, steps in found.items()})


def _sentence(row: StepRow, named: bool) -> str:
    subject = f"{row.step.name} on {row.variant.label}" if named else row.step.name
    seconds = row.mean(lambda effect: effect.seconds)
    if not seconds.known:
        return f"{subject}: missing, since {row.step.missing}."
    facts = [f"{subject} takes {phrases.with_interval(seconds, 's')}"]
    if (rate := row.mean(lambda effect: effect.megabytes_per_second)).known:
        facts[0] += f", or {number(rate.value)} MB of memory a second"
    if row.step.unfinished:
        facts[0] += " to begin; the save itself is timed only with `until`"
    before, after = row.mean(lambda effect: effect.keys_before), row.mean(lambda effect: effect.keys_after)
    if abs(after.value - before.value) > KEY_DRIFT * before.value:
        facts.append(f"There were {before.value:,.0f} keys before, {after.value:,.0f} after")
    if (stall := row.mean(lambda effect: effect.stall_ms)).known:
        facts.append(f"A client's longest wait is {phrases.with_interval(stall, 'ms')}")
    if (per_key := row.mean(lambda effect: effect.bytes_per_key)).known:
        facts.append(f"A key takes {number(per_key.value)} bytes")
    elif (growth := row.mean(lambda effect: effect.growth)).value >= 0.1:
        facts.append(f"Memory peaks {phrases.percent(growth.value)} higher")
    return ". ".join(facts) + "."


def _timed(grid: Grid) -> list[tuple[str, StepRow]]:
    """The steps that have a time, each with a name of its own."""
    rows = [(name, row) for name in grid.tests for row in _rows(grid, name) if row.mean(lambda one: one.seconds).known]
    names = [row.step.name + f" on {row.variant.label}" * (len(grid.variants) > 1) for _, row in rows]
    return [
        (name + f" ({grid.short(workload)})" * (names.count(name) > 1), row)
        for name, (workload, row) in zip(names, rows, strict=True)
    ]


def headline(grid: Grid) -> list[str]:
    sentences = []
    for text, unit, value in (
        ("The longest step is {}, at {}.", "s", _COLUMNS["Seconds"]),
        ("Clients wait longest during {}: {}.", "ms", _COLUMNS["Longest wait, ms"]),
    ):
        if known := [(name, found) for name, row in _timed(grid) if (found := row.mean(value)).known]:
            name, most = max(known, key=lambda pair: pair[1].value)
            sentences.append(text.format(name, phrases.with_interval(most, unit)))
    return [" ".join(sentences)] if sentences else []


def picture(grid: Grid) -> list[Block]:
    if not (timed := _timed(grid)):
        return []
    # A bar is of one sample and one metric, so each step's runs stand in with that step alone.
    entries = [
        plots.Series(
            name,
            row.variant.colour,
            Sample(replace(run, seconds=row.effects[run.run.number].seconds) for run in row.sample.runs),
        )
        for name, row in timed
    ]
    seconds = replace(of_runs(lambda run: run.seconds), unit="s")
    return [canvas.draw(partial(plots.bars, [("Time of each step", seconds, entries)]), "summary", "Time of each step")]


def opening(grid: Grid) -> list[Block]:
    blocks: list[Block] = []
    for workload in grid.tests:
        # What a fault cost is told with the others of its kind.
        is_told = grid.plan.workloads[workload].has_faults
        rows = [row for row in _rows(grid, workload) if row.step.missing or not is_told]
        if sentences := [_sentence(row, len(grid.variants) > 1) for row in rows]:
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
        blocks += (
            [Heading(grid.load_title(workload), 3), Table(["Step", "Variant", *_COLUMNS], rows, 2)] if rows else []
        )
    return [Heading("Steps"), *blocks] if blocks else []
