"""Puts a study's report together."""

import re
import shlex
from collections.abc import Iterator
from functools import partial

from respmeter.report import phrases, plots, provenance, tables
from respmeter.report.grid import Grid
from respmeter.report.render import canvas
from respmeter.report.render.document import Block, Code, Document, Heading, Paragraph
from respmeter.report.study import answer, capacity, profiles, steps, timeline
from respmeter.report.study.findings import findings
from respmeter.results.reader import Study
from respmeter.results.writer import SCENARIO

_PLOTS = (
    ("Throughput over time", "throughput", plots.throughput_over_time,
     "Lines are the mean of the repeats, and bands one standard deviation. Both end when the first repeat ends."),
    ("CPU per operation", "cpu", None,
     "Each percentage is the overhead of the server and its terminator (the blue parts), as in the results. "
     "At a fixed rate, CPU per operation is higher, since every request wakes a process, and the generator may spin."),
    ("Latency by percentile", "latency-percentiles", plots.latency_by_percentile,
     "From the merged histograms of all repeats. A line ends early where there are too few samples."),
    ("Latency over time", "latency-time", plots.latency_over_time,
     "The p99 of each time slice, from the merged histograms of all repeats."),
)  # fmt: skip
_BASELINES_NOTE = " The baseline of a setup is the first setup on its server, and that one's is the first server."
_FORK_NOTE = " Bars along the top mark the first repeat's snapshots and AOF rewrites."


def _results(grid: Grid) -> Iterator[Block]:
    yield Heading("Results")
    setups = (
        "A setup is CLIENT-SERVER, each end plain, native TLS or a terminator. " if len(grid.plan.setups) > 1 else ""
    )
    baselines = _BASELINES_NOTE * (len(grid.plan.setups) > 1 and len(grid.plan.servers) > 1)
    yield Paragraph(
        f"{setups}With each figure is its 95% interval. Changes compare runs of the same repeat with the baseline; "
        f"one whose interval includes zero is within the noise, and is marked ~.{baselines} At full load latency only "
        "restates throughput, so added latency is given only at a fixed rate, where it counts from when each request "
        "was due.",
        minor=True,
    )
    for workload in grid.steady:
        for test in grid.tests[workload]:
            yield Heading(f"{workload}: {test}", 3)
            yield tables.results(grid, workload, test)
            yield from tables.variant_commands(grid, workload, test)


def _plots(grid: Grid) -> Iterator[Block]:
    forks = any(run.window.forks for run in grid.study.measurements)
    for heading, kind, draw, explanation in _PLOTS:
        yield from (Heading(heading), Paragraph(explanation + _FORK_NOTE * (forks and "time" in heading), minor=True))
        for workload in grid.steady:
            yield Heading(grid.load_title(workload), 3)
            make = (
                partial(draw, plots.panels_of(grid, workload))
                if draw
                else partial(plots.cpu_by_process, grid, workload)
            )
            yield canvas.draw(make, f"{kind}-{grid.slugs[workload]}", f"{heading}: {workload}")
            if not draw:
                yield Paragraph(
                    "User + system CPU in µs per operation, and the most memory at the end of a test:", minor=True
                )
                yield tables.processes(grid, workload)


def _repeating(study: Study) -> list[Block]:
    manifest = study.manifest
    return [
        Heading("How to repeat this"),
        Paragraph(
            "The folder of this report holds the scenario, and all the data. In it, the first command measures again "
            f"and the second rebuilds this report. Seed {manifest.plan.seed} gave the order of the runs and the keys."
        ),
        Code(f"{shlex.join(['respmeter', 'run', SCENARIO, *manifest.flags, '--out', '../again'])}\nrespmeter report ."),
        *provenance.commands(study.runs, list(manifest.plan.workloads)),
    ]


def _name_run(grid: Grid) -> provenance.Namer:
    return lambda run: f"{run.workload}, {grid.variant(run.server, run.setup).label}"


def _byline(study: Study) -> Paragraph:
    manifest, machine = study.manifest, study.manifest.environment.machine
    servers = [
        re.sub(r" (sha|malloc|bits|build)=\S+", "", version)
        for name, version in manifest.environment.programs.items()
        if name.startswith("server ")
    ]
    return Paragraph(
        f"{phrases.listing(list(dict.fromkeys(servers)))} on {machine.cpu}, {phrases.count(machine.cores, 'core')}. "
        f"{manifest.created}.",
        minor=True,
    )


def report(study: Study) -> Document:
    grid = Grid(study)
    blocks = [_byline(study), *findings(grid)]
    if description := grid.plan.description:
        blocks += [Heading("The experiment"), Paragraph(description)]
    for section in (answer, capacity, steps, timeline):
        blocks += section.details(grid)
    if grid.steady:
        blocks += [*_results(grid), *_plots(grid)]
    blocks += profiles.details(grid)
    blocks += provenance.troubles(study.runs, study.measurements, study.damaged, _name_run(grid))
    blocks += [*provenance.environment(study.manifest.environment, study.runs, study.measurements), *_repeating(study)]
    return Document(grid.plan.title, blocks)


def summary(study: Study) -> Document:
    """The short form for a terminal, which ends with the findings."""
    grid = Grid(study)
    blocks = answer.table(grid)
    for workload in () if blocks else grid.steady:
        blocks += [Heading(grid.load_title(workload), 3), tables.overview(grid, workload)]
    if any(measurement.warnings for measurement in study.measurements):
        blocks += provenance.troubles([], study.measurements, [], _name_run(grid))
    return Document(grid.plan.title, [*blocks, *findings(grid)])
