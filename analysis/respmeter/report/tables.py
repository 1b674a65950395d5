"""A study's figures as tables."""

import numpy as np

from respmeter.report import phrases
from respmeter.report.document import Cell, Table
from respmeter.report.grid import Grid, Variant, latency, server_cpu, throughput
from respmeter.report.phrases import MISSING, cell, change_cell, number
from respmeter.results.histogram import Histogram
from respmeter.results.model import ROLES
from respmeter.results.reader import Measurement
from respmeter.scenario.actions import INFO
from respmeter.stats import intervals


def _first_header(grid: Grid) -> str:
    return "Server" if len(grid.plan.setups) == 1 else "Setup" if len(grid.plan.servers) == 1 else "Server, setup"


def _name_cell(grid: Grid, variant: Variant, runs: int) -> Cell:
    return Cell(variant.label, f"{runs} of {grid.plan.repeats} runs" if runs < grid.plan.repeats else "")


def _table(headers: list[str], rows: list[list[Cell]], text_columns: int = 1) -> Table:
    """Without the columns in which nothing was measured."""
    kept = [i for i in range(len(headers)) if i < text_columns or any(row[i].text != MISSING for row in rows)]
    return Table([headers[i] for i in kept], [[row[i] for i in kept] for row in rows], text_columns)


def _hit_ratio(runs: list[Measurement]) -> Cell:
    hits, misses = sum(run.summary.hits for run in runs), sum(run.summary.misses for run in runs)
    return Cell(phrases.ratio(hits / (hits + misses)) if hits + misses else MISSING)


def _resumed(runs: list[Measurement]) -> Cell:
    resumed = sum(run.summary.resumed_handshakes for run in runs)
    handshakes = resumed + sum(run.summary.full_handshakes for run in runs)
    return Cell(phrases.ratio(resumed / handshakes) if handshakes else MISSING)


def _info_field(runs: list[Measurement], name: str) -> Cell:
    texts = [text for run in runs if (text := run.window.info.get(name)) is not None]
    try:
        return cell(intervals.positive_mean([float(text) for text in texts])) if texts else Cell("missing")
    except ValueError:
        return Cell(", ".join(sorted(set(texts))))


def _job_rate(measurement: Measurement) -> float:
    summary = measurement.summary
    return summary.jobs / summary.seconds if summary.jobs != summary.ops else np.nan


def _from_write(runs: list[Measurement]) -> Cell:
    texts = [run.summary.from_write.histogram for run in runs if run.summary.from_write]
    return Cell(number(Histogram.decode(*texts).percentile_ms(99)))


def _latency_cell(grid: Grid, variant: Variant, workload: str, test: str, percent: float) -> Cell:
    shown = cell(grid.percentile(variant, workload, test, percent))
    lower_bound = any(run.summary.latency_is_lower_bound for run in grid.runs(variant, workload, test))
    return Cell(f"≥ {shown.text}", shown.detail) if lower_bound else shown


def results(grid: Grid, workload: str, test: str) -> Table:
    paced = grid.is_paced(workload)
    headers = [_first_header(grid), "Ops/s", "Change", "Jobs/s", "CPU µs/op", "Overhead"]
    headers += ["p50 ms", "Added p50 ms", "p99 ms", "Added p99 ms", "p99 ms from write", "Hits"]
    fields = [probe.removeprefix(INFO) for probe in grid.plan.workloads[workload].probes if probe.startswith(INFO)]
    headers += ["Resumed handshakes", *fields]
    rows = []
    for variant in grid.variants:
        runs, where = grid.runs(variant, workload, test), (variant, workload, [test])
        rate = grid.mean(*where, throughput)
        row = [
            _name_cell(grid, variant, len(runs)),
            Cell(number(rate.value)) if paced else cell(rate),
            Cell(MISSING) if paced else change_cell(grid.against_baseline(*where, throughput)),
            cell(grid.mean(*where, _job_rate)),
            cell(grid.mean(*where, server_cpu)),
            change_cell(grid.against_baseline(*where, server_cpu)),
        ]
        sides = [variant, grid.baseline(variant) or variant]
        held = paced and not any(grid.has_warning(side, workload, "rate_not_reached") for side in sides)
        for percent in (50, 99):
            added = grid.against_baseline(*where, latency(percent), intervals.difference)
            row += [
                _latency_cell(grid, variant, workload, test, percent),
                change_cell(added, phrases.signed) if held else Cell(MISSING),
            ]
        rows.append(
            [*row, _from_write(runs), _hit_ratio(runs), _resumed(runs), *(_info_field(runs, name) for name in fields)]
        )
    return _table(headers, rows)


def overview(grid: Grid, workload: str) -> Table:
    """The short form for a terminal, with the workload's tests taken together."""
    tests, paced = grid.tests[workload], grid.is_paced(workload)
    rows = []
    for variant in grid.variants:
        runs, where = grid.runs(variant, workload), (variant, workload, tests)
        merged = Histogram.merge(run.histogram for run in runs)
        rows.append(
            [
                _name_cell(grid, variant, len(runs) // len(tests)),
                Cell(number(grid.mean(*where, throughput).value)),
                Cell(MISSING) if paced else change_cell(grid.against_baseline(*where, throughput)),
                Cell(number(grid.mean(*where, server_cpu).value)),
                change_cell(grid.against_baseline(*where, server_cpu)),
                *(
                    Cell(number(merged.percentile_ms(percent)) if paced or len(grid.variants) == 1 else MISSING)
                    for percent in (50, 99)
                ),
            ]
        )
    return _table([_first_header(grid), "Ops/s", "Change", "CPU µs/op", "Overhead", "p50 ms", "p99 ms"], rows)


def commands(grid: Grid, workload: str, test: str) -> Table | None:
    """Only for a test of several commands."""
    rows = []
    for variant in grid.variants:
        summaries = [run.summary for run in grid.runs(variant, workload, test)]
        for name in summaries[0].commands if summaries and len(summaries[0].commands) > 1 else ():
            parts = [summary.commands[name] for summary in summaries if name in summary.commands]
            percentiles = Histogram.decode(*(part.histogram for part in parts)).percentiles_ms([50, 99, 99.9])
            rate = cell(intervals.positive_mean([part.ops_per_sec for part in parts]))
            rows.append([Cell(variant.label), Cell(name), rate, *(Cell(number(value)) for value in percentiles)])
    return _table([_first_header(grid), "Command", "Ops/s", "p50 ms", "p99 ms", "p99.9 ms"], rows, 2) if rows else None


def processes(grid: Grid, workload: str) -> Table:
    """User plus system CPU per operation, and the largest memory, of each process."""
    rows = []
    for variant in grid.variants:
        row = [Cell(variant.label)]
        for role in ROLES:
            runs = [run for run in grid.runs(variant, workload) if role in run.window.usage and run.summary.ops]
            if not runs:
                row.append(Cell(MISSING))
                continue
            user = np.mean([1e6 * run.window.usage[role].user_seconds / run.summary.ops for run in runs])
            system = np.mean([1e6 * run.window.usage[role].system_seconds / run.summary.ops for run in runs])
            memory = max(run.window.usage[role].memory_bytes or 0 for run in runs)
            row.append(Cell(f"{number(float(user))} + {number(float(system))}", phrases.size(memory) if memory else ""))
        rows.append(row)
    return _table([_first_header(grid), *(role.replace("_", " ").capitalize() for role in ROLES)], rows)
