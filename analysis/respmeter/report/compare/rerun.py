"""A result beside its repeat: what differs between them, and whether the findings held."""

from collections import Counter
from collections.abc import Iterator

from respmeter.report import phrases
from respmeter.report.compare import differences
from respmeter.report.compare.page import compare
from respmeter.report.grid import Grid
from respmeter.report.render.document import Block, Bullets, Cell, Document, Paragraph, Table
from respmeter.results.reader import Gate, Study
from respmeter.stats.figure import Verdict
from respmeter.stats.judgement import judge_stored
from respmeter.stats.replication import Fate, findings

TITLE = "The repeat against the original"


def _other_contents(a: Study | Gate, b: Study | Gate) -> Iterator[str]:
    """Two builds can give the same version."""
    ours, theirs = a.manifest.environment, b.manifest.environment
    for name, version in ours.programs.items():
        digests = {found.digests.get(name) for found in (ours, theirs)}
        if theirs.programs.get(name) == version and len(digests) > 1 and all(digests):
            yield f"{name} has the same version, but is another build."


def _differences(a: Study | Gate, b: Study | Gate) -> list[Block]:
    lines = [*differences.between(a, b), *_other_contents(a, b)]
    key = f"A is the original, {a.folder} ({a.manifest.created}), and B its repeat, {b.folder}."
    if not lines:
        return [Paragraph(f"{key} As far as they were recorded, the programs, inputs and machine are the same.")]
    return [Paragraph(key), Bullets(lines, alarming=True)]


def _tally(fates: Counter[Fate]) -> str:
    if set(fates) == {Fate.HELD}:
        return "The findings held: each comparison points the same way, and its two intervals overlap."
    if set(fates) == {Fate.UNKNOWN}:
        return "Whether the findings held cannot be told: there are too few good repeats for the noise."
    others = [f'{number} "{fate}"' for fate, number in fates.items() if fate != Fate.HELD]
    findings_in_all = phrases.count(fates.total(), "finding")
    return f"{fates[Fate.HELD]} of {findings_in_all} held. The table has {phrases.listing(others)}."


def of_studies(a: Study, b: Study) -> Document:
    grid = Grid(a)
    if not (found := list(findings(a.manifest.plan, a.measurements, b.measurements))):
        if a.measurements and b.measurements:  # a lone variant's findings are its figures
            return Document(TITLE, [*compare(a, b).blocks, *map(Paragraph, _other_contents(a, b))])
        return Document(TITLE, [Paragraph("One of the two has no results to compare."), *_differences(a, b)])
    rows = [
        [
            Cell(f"{grid.variant(one.entry.server, one.entry.setup).label}/{grid.short(one.entry.workload)}"),
            Cell(one.contest.metric.label),
            phrases.change_cell(one.before),
            phrases.change_cell(one.after),
            Cell(one.fate),
        ]
        for one in found
    ]
    table = Table(["Against the baseline", "Metric", "A", "B", "Finding"], rows, 2)
    tally = Paragraph(_tally(Counter(one.fate for one in found)), leading=True)
    return Document(TITLE, [tally, table, *_differences(a, b)])


def of_gates(a: Gate, b: Gate) -> Document:
    before, after = judge_stored(a).verdict, judge_stored(b).verdict
    if not {before, after} <= {Verdict.PASS, Verdict.FAIL}:
        text = f"Whether the verdict held cannot be told: it was {before}, and is now {after}."
    elif before == after:
        text = f"The verdict held: {after}."
    else:
        text = f"The verdict did not hold: it was {before}, and is now {after}."
    return Document(TITLE, [Paragraph(text, leading=True), *_differences(a, b)])
