"""Puts a study's report together."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from matplotlib.figure import Figure

from respmeter.report import heatmap, phrases, plots, provenance, server_files, tables
from respmeter.report.explanation import section as explanation
from respmeter.report.grid import Grid
from respmeter.report.render import canvas
from respmeter.report.render.document import Block, Bullets, Document, Heading, Paragraph, text_table
from respmeter.report.study import answer, capacity, cores, delivery, faults, headline, profiles, steps, timeline
from respmeter.report.study.findings import caveats, conditions, findings
from respmeter.results.reader import Study
from respmeter.text import as_typed

SPARE_LINES = 12  # of a terminal's screen, for the table and the warnings
LINES_PER_WARNING = 3


def _of_panels(draw: Callable[[Sequence[plots.Panel]], Figure]) -> Callable[[Grid, str], Figure]:
    return lambda grid, workload: draw(plots.panels_of(grid, workload))


def _heatmap(grid: Grid, workload: str) -> Figure:
    def lines(test: str) -> list[plots.Series]:
        return [plots.Series(each.label, each.colour, grid.sample(each, workload, test)) for each in grid.variants]

    return heatmap.latency_heatmap([(grid.short(test), lines(test)) for test in grid.tests[workload]])


_PLOTS: Sequence[tuple[str, str, Callable[[Grid, str], Figure], str]] = (
    ("CPU per operation", "cpu", plots.cpu_by_process,
     "Each percentage is the overhead of the server and its terminator (the blue parts), as in the results. "
     "At a fixed rate, CPU per operation is higher, since every request wakes a process, and the generator may spin. "
     "The tables give user + system CPU per operation, and the most memory at the end of a test."),
    ("Throughput over time", "throughput", _of_panels(plots.throughput_over_time),
     "Lines are the mean of the repeats, and bands one standard deviation. Both end when the first repeat ends."),
    ("Latency by percentile", "latency-percentiles", _of_panels(plots.latency_by_percentile),
     "From the merged histograms of all repeats. A line ends early where there are too few samples."),
    ("Latency over time", "latency-time", _of_panels(plots.latency_over_time),
     "The p99 of each time slice, from the merged histograms of all repeats."),
    ("Latency heatmap", "latency-heatmap", _heatmap, heatmap.EXPLANATION),
)  # fmt: skip
_OVER_TIME = ("throughput", "latency-time", "latency-heatmap")
_FORK_NOTE = " Bars along the top mark the first repeat's snapshots and AOF rewrites."


def _results(grid: Grid) -> Iterator[Block]:
    yield Heading("Results")
    pairs = [f"{each.label} with {other.label}" for each in grid.compared if (other := grid.baseline(each))]
    several = len({grid.baseline(each) for each in grid.compared}) > 1
    baselines = f" They compare {phrases.listing(pairs)}." * several
    yield Paragraph(
        "With each figure is its 95% interval. Changes compare runs of the same repeat with the baseline; "
        f"one whose interval includes zero is within the noise, and is marked ~.{baselines} At full load latency only "
        "restates throughput, so added latency is given only at a fixed rate, where it counts from when each request "
        "was due.",
        minor=True,
    )
    for workload in grid.steady:
        for test in grid.tests[workload]:
            yield Heading(f"{grid.short(workload)}: {grid.short(test)}", 3)
            yield tables.results(grid, workload, test)
            yield from tables.variant_commands(grid, workload, test)


def _plots(grid: Grid) -> Iterator[Block]:
    forks = any(run.window.forks for run in grid.study.measurements)
    for heading, kind, draw, legend in _PLOTS:
        workloads = [name for name in grid.steady if not (kind in _OVER_TIME and grid.study.manifest.in_turns(name))]
        if not workloads:
            continue
        yield from (Heading(heading), Paragraph(legend + _FORK_NOTE * (forks and "time" in heading), minor=True))
        for workload in workloads:
            yield Heading(grid.load_title(workload), 3)
            caption = f"{heading}: {grid.short(workload)}"
            yield canvas.draw(partial(draw, grid, workload), f"{kind}-{grid.slugs[workload]}", caption)
            if draw is plots.cpu_by_process:
                yield tables.processes(grid, workload)


def _long_names(grid: Grid) -> list[Block]:
    rows = [[short, name] for name, short in grid.short_names.items()]
    return [Heading("Names"), text_table(["On this page", "As stored and exported"], rows)] if rows else []


def _repeating(study: Study) -> list[Block]:
    manifest, settings = study.manifest, study.manifest.plan.report
    rebuild = ["respmeter", "report", ".", *["--baseline", settings.baseline] * bool(settings.baseline)]
    rebuild += ["--cores-for", as_typed(settings.cores_for)] if settings.cores_for else []
    return [
        Heading("How to repeat this"),
        Paragraph(
            "The folder of this report holds the scenario, and all the data. In it, the first command measures again "
            "and says whether the findings held, and the second rebuilds this report. "
            f"Seed {manifest.plan.seed} gave the order of the runs and the keys."
        ),
        *provenance.rerun(manifest, shlex.join(rebuild)),
        *provenance.commands(study.runs, list(manifest.plan.workloads)),
    ]


def _name_run(grid: Grid) -> provenance.Namer:
    return lambda run: f"{grid.variant(run.server, run.setup).label}/{grid.short(run.workload)}"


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
    first_screen = [*([] if faults.leads(grid) else headline.first_screen(grid)), *faults.first_screen(grid)]
    blocks = [_byline(study), *provenance.labels(study.manifest.labels), *findings(grid, first_screen)]
    if description := grid.plan.description:
        blocks += [Heading("The experiment"), Paragraph(description)]
    blocks += explanation.details(study.explanations)
    for section in (cores, answer, capacity, delivery, faults, timeline):
        blocks += section.details(grid)
    blocks += _plots(grid) if grid.steady else ()
    blocks += steps.details(grid)
    blocks += _results(grid) if grid.steady else ()
    blocks += _long_names(grid)
    blocks += profiles.details(grid)
    blocks += provenance.troubles(study.runs, study.measurements, study.damaged, _name_run(grid))
    blocks += [*provenance.environment(study.manifest.environment, study.runs, study.measurements), *_repeating(study)]
    return Document(grid.plan.title, blocks)


def summary(study: Study) -> Document:
    """The first screen, for a terminal."""
    grid = Grid(study)
    question = [Heading(grid.plan.report.question, 3)] * bool(grid.plan.report.question)
    table = headline.table(grid) or ([tables.overview(grid)] if grid.steady and not grid.compared else [])
    usual = [] if faults.leads(grid) else [*headline.sentences(grid), *table]
    blocks = [*question, *usual, *faults.sentences(grid), *faults.table(grid), *steps.opening(grid)]
    blocks += delivery.summary(grid)
    if probed := list(conditions(grid)):
        blocks += [Heading("Conditions", 3), Bullets(probed)]
    blocks += server_files.snapshots(study.runs)
    told = list(caveats(grid))
    warnings = [line for line in provenance.warning_lines(study.measurements, _name_run(grid)) if line not in told]
    if len(warnings) > 1 and len(grid.variants) + LINES_PER_WARNING * len(warnings) > SPARE_LINES:
        kinds = list(provenance.warnings_by_kind(study.measurements))
        warnings = [f"Some tests have warnings, which the report explains: {phrases.listing(kinds)}."]
    if doubts := [*told, *warnings]:
        blocks.append(Bullets(doubts, alarming=True))
    blocks += provenance.labels(study.manifest.labels)
    blocks += explanation.summary(study.explanations)
    return Document(grid.plan.title, blocks)
