"""Figures as tables."""

from collections.abc import Sequence
from dataclasses import replace

from respmeter.metrics import (
    CPU,
    DELIVERY_METRICS,
    JOBS,
    METRICS,
    P50,
    P99,
    THROUGHPUT,
    Combine,
    Metric,
    latency,
    of_runs,
)
from respmeter.report import phrases
from respmeter.report.grid import Grid, Variant
from respmeter.report.phrases import MISSING, change_cell, figure_cell, number
from respmeter.report.render.document import Cell, Table
from respmeter.results.model import ROLES
from respmeter.scenario.tables.actions import INFO
from respmeter.stats.sample import Sample

VARIANT = "Variant"


def _name_cell(grid: Grid, variant: Variant, runs: int) -> Cell:
    return Cell(variant.label, f"{runs} of {grid.plan.repeats} runs" if runs < grid.plan.repeats else "")


def measured(headers: list[str], rows: list[list[Cell]], text_columns: int = 1) -> Table:
    """Without the columns in which nothing was measured."""
    kept = [i for i in range(len(headers)) if i < text_columns or any(row[i].text != MISSING for row in rows)]
    return Table([headers[i] for i in kept], [[row[i] for i in kept] for row in rows], text_columns)


def _info_field(sample: Sample, name: str) -> Cell:
    texts = {text for run in sample.runs if (text := run.window.info.get(name)) is not None}
    try:
        found = sample.estimate(of_runs(lambda run: float(run.window.info.get(name) or "nan")))
    except ValueError:
        return Cell(", ".join(sorted(texts)))
    return phrases.cell(found) if texts else Cell("missing")


def _added_cell(grid: Grid, variant: Variant, workload: str, test: str | None, metric: Metric) -> Cell:
    """A difference has no scale by which to judge its noise, so its ratio is asked."""
    cell = change_cell(grid.added(variant, workload, test, metric), phrases.signed)
    noisy = cell.faint and phrases.too_noisy(grid.change(variant, workload, test, metric))
    return replace(cell, detail=noisy) if noisy else cell


def _columns(grid: Grid, workload: str, test: str | None, metric: Metric) -> dict[str, list[Cell]]:
    """The metric's figures, and their changes where the load lets those mean something."""
    suits = metric.suits(grid.offered[workload].paced)
    # A rate that was asked for needs no interval, and latency at full load only restates throughput.
    bare = not (suits or metric.percentile) or not metric.change_header
    samples = [grid.sample(variant, workload, test) for variant in grid.variants]
    columns = {metric.header: [figure_cell(sample, metric, bare and metric is not JOBS) for sample in samples]}
    if suits and metric.change_header:
        columns[metric.change_header] = [
            _added_cell(grid, variant, workload, test, metric)
            if metric.percentile
            else change_cell(grid.change(variant, workload, test, metric))
            for variant in grid.variants
        ]
    return columns


def by_variant(grid: Grid, workload: str, test: str | None, columns: dict[str, list[Cell]]) -> Table:
    names = [_name_cell(grid, variant, len(grid.sample(variant, workload, test))) for variant in grid.variants]
    return measured([VARIANT, *columns], [list(row) for row in zip(names, *columns.values(), strict=True)])


def results(grid: Grid, workload: str, test: str) -> Table:
    samples = [grid.sample(variant, workload, test) for variant in grid.variants]
    has_jobs = any(run.count("jobs") != run.count("ops") for sample in samples for run in sample.runs)
    columns: dict[str, list[Cell]] = {}
    for metric in METRICS.values():
        if metric.header and metric not in DELIVERY_METRICS and (has_jobs or metric is not JOBS):
            columns |= _columns(grid, workload, test, metric)
    for name in (probe.removeprefix(INFO) for probe in grid.plan.workloads[workload].probes if probe.startswith(INFO)):
        columns[name] = [_info_field(sample, name) for sample in samples]
    return replace(by_variant(grid, workload, test, columns), title=f"The figures of {len(samples)} variants")


def overview(grid: Grid) -> Table:
    """For a terminal: each test of a study that has one variant, and so nothing to compare."""
    metrics = THROUGHPUT, CPU, P50, P99
    rows = [
        [Cell(grid.short(workload)), Cell(grid.short(test)), *(figure_cell(sample, each, True) for each in metrics)]
        for workload in grid.steady
        for test in grid.tests[workload]
        for sample in [grid.sample(grid.reference, workload, test)]
    ]
    return measured(["Workload", "Test", *(metric.header for metric in metrics)], rows, 2)


def commands(header: str, samples: Sequence[tuple[str, Sample]]) -> list[Table]:
    """Of the labelled samples whose test has several commands, if any has."""
    percentiles = P50, P99, latency(99.9, shown=True)
    rows = [
        [Cell(label), Cell(name), figure_cell(part, THROUGHPUT), *(figure_cell(part, p, True) for p in percentiles)]
        for label, sample in samples
        for name, part in sample.commands().items()
    ]
    table = measured([header, "Command", THROUGHPUT.header, *(p.header for p in percentiles)], rows, 2)
    waits = any("wait" in run.encoded for _, sample in samples for run in sample.runs)
    title = "The figures of each command" + "; a blocking read's times include its wait for data" * waits
    return [replace(table, title=title)] if rows else []


def variant_commands(grid: Grid, workload: str, test: str) -> list[Table]:
    return commands(VARIANT, [(each.label, grid.sample(each, workload, test)) for each in grid.variants])


def _process(sample: Sample, role: str) -> Cell:
    if not (parts := sample.cpu_parts().get(role)):
        return Cell(MISSING)
    memory = sample.estimate(of_runs(lambda run: run.megabytes([role]), Combine.LARGEST))
    return Cell(" + ".join(map(number, parts)), phrases.size(1e6 * memory.value) if memory.known else "")


def processes(grid: Grid, workload: str) -> Table:
    """User plus system CPU per operation, and the largest memory, of each process."""
    rows = [
        [Cell(variant.label), *(_process(grid.sample(variant, workload), role) for role in ROLES)]
        for variant in grid.variants
    ]
    headers = [f"{role.replace('_', ' ').capitalize()}, µs" for role in ROLES]
    return replace(measured([VARIANT, *headers], rows), title="The CPU and memory of each process")
