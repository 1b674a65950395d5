"""A gate's verdict in words and a table, for the terminal and a CI job's summary."""

from collections.abc import Iterator

from respmeter.report import phrases, provenance
from respmeter.report.explanation import section as explanation
from respmeter.report.phrases import change, number, percent, tolerance
from respmeter.report.render.document import Block, Bullets, Cell, Code, Document, Paragraph, Table, Tone
from respmeter.results.model import SATURATED
from respmeter.results.reader import Gate
from respmeter.scenario.gate import SIDES
from respmeter.scenario.tables.servers import lines_of
from respmeter.stats.figure import Verdict
from respmeter.stats.judgement import Comparison, Judgement

COUNT_NOTE = (
    "Instructions are a count, made by Valgrind, and not a time. They leave out the kernel, cache misses and waiting, "
    "so the change in time may be larger or smaller."
)
TONES = {
    Verdict.PASS: Tone.GOOD,
    Verdict.FAIL: Tone.BAD,
    Verdict.INCONCLUSIVE: Tone.UNSURE,
    Verdict.UNMEASURED: Tone.UNSURE,
}


def comparison_name(comparison: Comparison) -> str:
    return f"{comparison.case}, {comparison.test}" if comparison.one_of_several_tests else comparison.case


def explain(comparison: Comparison, first_look: int) -> str:
    subject = f"{comparison_name(comparison)}: {comparison.metric.title}"
    estimate, unit = comparison.change, comparison.metric.unit
    if comparison.worst is not None and comparison.verdict != Verdict.INCONCLUSIVE:
        worst, limit = (f"{value:,.6g}" for value in (round(comparison.worst, 3), comparison.reference))
        rounds = phrases.count(comparison.rounds, "round")
        return f"{subject} reached {worst} {unit} in the worst of {rounds}, against a limit of {limit}."
    if not estimate.bounded:
        return f"{subject} has {phrases.count(comparison.rounds, 'round')}, and the first look needs {first_look}."
    bounds = phrases.span(estimate, change)
    if comparison.is_limit:
        found = (
            f"{subject} is {number(comparison.candidate)} {unit} against a limit of {number(comparison.reference)} "
            f"({bounds})."
        )
    else:
        allowed = tolerance(comparison.allowed)
        found = f"{subject} changed by {change(estimate.value)} ({bounds}); {allowed} is tolerated."
    if comparison.verdict != Verdict.INCONCLUSIVE:
        return found
    return (
        f"{found} With this noise, a regression of about {percent(comparison.detectable)} or more could have been "
        "detected."
    )


def finding(judgement: Judgement, comparison: Comparison) -> str:
    """Of a real loss that does not fail the gate; else empty. Several of those add up to one that would."""
    found = judgement.verdict_of(comparison)
    if not comparison.measurably_worse or found not in (Verdict.PASS, Verdict.INCONCLUSIVE):
        return ""
    worse = "worse" if comparison.metric.unit in ("MB", "%", "count/op") else "slower"
    extent = "within the tolerance" if found == Verdict.PASS else "and perhaps beyond the tolerance"
    return f"Measurably {worse}, {extent}. {explain(comparison, judgement.design.looks[0])}"


def findings(judgement: Judgement) -> list[str]:
    return [text for comparison in judgement.comparisons if (text := finding(judgement, comparison))]


def headline(gate: Gate, judgement: Judgement) -> str:
    took = f" It took {gate.ending.seconds:.0f} s." if gate.ending else ""
    match judgement.verdict:
        case Verdict.PASS:
            worse = ", but the candidate is measurably worse" * bool(findings(judgement))
            return f"PASS: every metric is within its tolerance{worse}.{took}"
        case Verdict.FAIL:
            return f"FAIL: the candidate is worse than is tolerated.{took}"
        case Verdict.UNMEASURED:
            return "COULD NOT MEASURE: this says nothing about the candidate's speed."
        case _ if gate.ending:
            return (
                f"INCONCLUSIVE: the time budget ended first.{took} Raise --time-budget or --tolerance, or use a "
                "quieter machine."
            )
        case _:
            return "INCONCLUSIVE: the gate was stopped before it had decided, so this result is partial."


def _table(judgement: Judgement) -> Table:
    rows = [
        [
            Cell(comparison_name(comparison)),
            Cell(f"{comparison.metric.title} ({phrases.unit(comparison.metric)})"),
            Cell(("limit " if comparison.is_limit else "") + number(comparison.reference)),
            Cell(number(comparison.candidate), "worst round" * (comparison.worst is not None)),
            phrases.cell(comparison.change, change),
            Cell(tolerance(comparison.allowed) if comparison.worst is None else phrases.MISSING),
            Cell(str(comparison.rounds)),
            Cell(
                judgement.verdict_of(comparison)
                .replace("INCONCLUSIVE", "undecided")
                .replace(Verdict.UNMEASURED, phrases.MISSING),
                tone=TONES[judgement.verdict_of(comparison)],
            ),
        ]
        for comparison in judgement.comparisons
    ]
    return Table(["Workload", "Metric", "Baseline", "Candidate", "Change", "Allowed", "Rounds", "Verdict"], rows, 2)


def _sides(gate: Gate) -> Iterator[str]:
    manifest = gate.manifest
    servers, setups = manifest.plan.servers, manifest.gate.cases[0].setups
    for side, other in zip(SIDES, reversed(SIDES), strict=True):
        config = servers[side].config
        own = [
            " ".join([name, *words])
            for name, value in config.items()
            if servers[other].config.get(name) != value
            for words in lines_of(value)
        ]
        own += [f"setup {setups[side]}"] if setups[side] != setups[other] else []
        program = servers[side].program
        if revision := manifest.environment.revisions.get(side):
            commit = revision.commit
            program = commit.title if commit.hash.startswith(revision.ref) else f"{program}, {commit.title}"
        yield "; ".join([f"{side.capitalize()}: {program}", manifest.environment.programs[f"server {side}"], *own])


def warnings(gate: Gate, judgement: Judgement) -> list[str]:
    lines = provenance.warning_lines(gate.measurements, lambda run: run.workload)
    lines = [line for line in lines if not line.startswith(SATURATED)]
    if judgement.left_out:
        lines.append(f"Left out because the generator was saturated: {phrases.count(judgement.left_out, 'round')}.")
    if judgement.repeated:
        lines.append(f"Repeated because the machine was disturbed: {phrases.count(judgement.repeated, 'round')}.")
    if judgement.disturbed:
        lines.append(
            f"Counted though the machine was disturbed: {phrases.count(judgement.disturbed, 'round')}. "
            "That adds noise, and can hide a part of a regression."
        )
    if any(one.run.shared_cores and one.window.instructions is None for one in gate.measurements):
        lines.append("Cores were shared, which adds noise and can hide a part of a regression.")
    return lines + [f"Damaged and left out: {text}" for text in gate.damaged]


def summary(gate: Gate, judgement: Judgement, explained: bool = True) -> Document:
    blocks: list[Block] = [
        Paragraph(headline(gate, judgement), tone=TONES[judgement.verdict]),
        *map(Code, judgement.obstacles),
    ]
    deciding = [c for c in judgement.comparisons if c.verdict == judgement.verdict != Verdict.PASS]
    if deciding:
        blocks.append(
            Bullets(
                [finding(judgement, one) or explain(one, judgement.design.looks[0]) for one in deciding],
                alarming=True,
                tone=TONES[judgement.verdict],
            )
        )
    if lesser := [text for one in judgement.comparisons if one not in deciding and (text := finding(judgement, one))]:
        blocks.append(Bullets(lesser, alarming=True, tone=Tone.UNSURE))
    if gate.measurements:
        blocks.append(_table(judgement))
    if any(case.counts_instructions for case in gate.manifest.gate.cases):
        blocks.append(Paragraph(COUNT_NOTE))
    blocks += [Paragraph(side, minor=True) for side in _sides(gate)]
    if gate.manifest.gate.step:
        note = "As a step of a bisection, this asks only for a side of the tolerance, so its bounds may cross it."
        blocks.append(Paragraph(note, minor=True))
    blocks += provenance.labels(gate.manifest.labels)
    if lines := warnings(gate, judgement):
        blocks.append(Bullets(lines, alarming=True))
    blocks += explanation.summary(gate.explanations) if explained else ()
    return Document(f"{gate.manifest.plan.title}: {judgement.verdict}", blocks)
