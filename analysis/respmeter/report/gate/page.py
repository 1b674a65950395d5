"""Puts a gate's report together."""

import math
from collections.abc import Iterator

from matplotlib.figure import Figure

from respmeter.report import phrases, provenance
from respmeter.report.explanation import section as explanation
from respmeter.report.gate.verdict import comparison_name, summary
from respmeter.report.render import canvas
from respmeter.report.render.document import Block, Bullets, Contents, Document, Heading, Paragraph, Table
from respmeter.results.reader import Gate
from respmeter.stats.figure import Verdict
from respmeter.stats.judgement import Judgement
from respmeter.text import as_typed

COLOURS = {Verdict.PASS: "#1a7f37", Verdict.FAIL: "#cf222e", Verdict.INCONCLUSIVE: "#9a6700"}


def intervals_plot(judgement: Judgement) -> Figure:
    comparisons = [one for one in judgement.comparisons if one.worst is None]
    figure = canvas.new_figure(0.38 * len(comparisons) + 1.1)
    axes = figure.add_subplot()
    axes.axvline(0, color="#888888", linewidth=1)
    for row, comparison in enumerate(comparisons):
        change, colour = comparison.change, COLOURS[comparison.verdict]
        # Shapes too, for paper and for eyes that confuse the colours.
        undecided, failed = comparison.verdict == Verdict.INCONCLUSIVE, comparison.verdict == Verdict.FAIL
        bounds = [100 * change.low, 100 * change.high]
        axes.plot(bounds, [row, row], ":" if undecided else "-", color=colour, linewidth=3, solid_capstyle="butt")
        fill = "white" if undecided else colour
        axes.plot(100 * change.value, row, "X" if failed else "o", color=colour, mfc=fill, markersize=7 + 4 * failed)
        axes.annotate(
            "undecided" if undecided else comparison.verdict,
            (1.01, row),
            xycoords=("axes fraction", "data"),
            va="center",
            color=colour,
            fontweight="bold" if failed else "normal",
        )
    axes.plot(
        [100 * comparison.allowed for comparison in comparisons],
        range(len(comparisons)),
        "|",
        color=canvas.INK,
        markersize=16,
    )
    low, high = axes.get_xlim()
    for row, comparison in enumerate(comparisons):
        edge = low if comparison.less_is_worse else high
        axes.fill_betweenx(
            [row - 0.4, row + 0.4], 100 * comparison.allowed, edge, color=COLOURS[Verdict.FAIL], alpha=0.08, linewidth=0
        )
    names = [f"{canvas.label(comparison_name(c), 44)}: {c.metric.title}{' limit' * c.is_limit}" for c in comparisons]
    axes.set_yticks(range(len(names)), names)
    axes.set(
        xlim=(low, high),
        ylim=(len(names) - 0.5, -0.5),
        xlabel="change of the candidate (%); the shaded side is a regression",
    )
    axes.grid(axis="y", visible=False)
    return figure


def _method(gate: Gate, judgement: Judgement) -> Iterator[str]:
    design, plan = judgement.design, gate.manifest.gate
    whole = [case.name for case in plan.cases if case.whole_runs]
    exception = f" For {phrases.listing(whole)}, each side runs alone and whole." if whole else ""
    if not all(case.counts_instructions for case in plan.cases):
        yield (
            f"A round is a fresh pair of servers, loaded in bursts of {as_typed(1000 * plan.burst)} ms in random "
            f"alternation.{exception}"
        )
    if any(case.counts_instructions for case in plan.cases):
        yield "In a round that counts instructions, each side runs alone, with the same requests and hash seed."
    if any(one.worst is not None for one in judgement.comparisons):
        yield (
            f"A limit on what a fault costs fails with the first round above it, and passes after {design.looks[0]} "
            "rounds within it. A loss that is rarer than that may go unseen."
        )
    yield "Each change is the Hodges-Lehmann estimate of the rounds' log ratios, with one-sided signed-rank bounds."
    yield (
        f"The gate looks after {phrases.listing([str(look) for look in design.looks])} rounds, and when the time is "
        "up. The error rate of 5% is shared over those looks, and for FAIL also over the "
        f"{phrases.count(design.comparisons, 'comparison')}."
    )


def report(gate: Gate, judgement: Judgement) -> Document:
    short, manifest = summary(gate, judgement, explained=False), gate.manifest
    blocks: list[Block] = list(short.blocks)
    if any(math.isfinite(comparison.change.value) for comparison in judgement.comparisons):
        plot = canvas.draw(lambda: intervals_plot(judgement), "intervals", "Each change, with its bounds")
        blocks.insert(next((at for at, block in enumerate(blocks) if isinstance(block, Table)), len(blocks)), plot)
    blocks += [
        Contents(),
        *explanation.details(gate.explanations),
        Heading("Method"),
        Bullets(list(_method(gate, judgement))),
    ]
    blocks += provenance.troubles(
        gate.runs, gate.measurements, gate.damaged, lambda run: f"{run.workload}, {run.server}"
    )
    blocks += provenance.environment(manifest.environment, gate.runs, gate.measurements)
    blocks += [
        Heading("How to repeat this"),
        Paragraph("In the folder of this report, this measures again and says whether the verdict held."),
        *provenance.rerun(manifest),
        *provenance.commands(gate.runs, list(manifest.plan.workloads)),
    ]
    return Document(short.title, blocks)
