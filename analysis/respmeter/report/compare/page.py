"""Two stored results side by side. Their runs are not paired, so this is weaker evidence than a gate."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.metrics import CPU, METRICS, Metric, Pace
from respmeter.report import phrases, provenance
from respmeter.report.compare import differences, matching
from respmeter.report.render.document import Block, Bullets, Cell, Document, Paragraph, Table
from respmeter.results.reader import Gate, Imported, Study, read_result
from respmeter.stats.figure import Change
from respmeter.stats.sample import samples_of


@dataclass(frozen=True)
class Matched:
    a: Study | Imported
    b: Study | Imported
    pairs: list[matching.Match]
    warnings: list[str]


def read_comparable(folder: Path) -> Study | Imported:
    if isinstance(result := read_result(folder), Gate):
        raise UsageError(f"{folder} holds the result of a gate, which is a comparison already; see its report")
    return result


def changes(pair: matching.Match) -> Iterator[tuple[Metric, Change]]:
    """The first metric is there even if neither side has it, so that no pair goes unmentioned."""
    sides, is_first = (pair.a, pair.b), True
    # At full load latency only restates throughput, but where CPU is unknown it is all else that there is.
    with_latency = pair.a.offered.paced or not all(side.estimate(CPU).known for side in sides)
    for metric in METRICS.values():
        shown = metric.tracked and (with_latency or metric.needs != Pace.FIXED_RATE)
        if shown and (is_first or any(side.estimate(metric).known for side in sides)):
            yield metric, pair.b.compare(pair.a, metric, paired=False)
            is_first = False


def _rows(pair: matching.Match) -> Iterator[list[Cell]]:
    for at, (metric, change) in enumerate(changes(pair)):
        yield [
            Cell("" if at else pair.name),
            Cell((metric.header or f"{metric.title} ({metric.unit})").replace("Ops", "ops")),
            *(phrases.figure_cell(side, metric, bare=True) for side in (pair.a, pair.b)),
            phrases.change_cell(change),
            Cell(f"{len(pair.a)}, {len(pair.b)}"),
        ]


def _troubles(result: Study | Imported) -> Iterator[str]:
    if failed := sum(1 for run in result.runs if run.failure) + len(result.damaged):
        yield f"{phrases.count(failed, 'run')} failed or could not be read."
    yield from provenance.warning_lines(result.measurements, lambda run: run.workload)


def _tool_differences(a: Study | Imported, b: Study | Imported) -> Iterator[str]:
    ours, theirs = (
        "respmeter-bench" if isinstance(one, Study) else phrases.listing(sorted(set(one.manifest.tools.values())))
        for one in (a, b)
    )
    yield "Imported files name no machine, no server version and no CPU time, so those could not be compared."
    if ours != theirs:
        yield f"A was measured by {ours} and B by {theirs}, so a change may be the generator's, not the server's."


def _date(result: Study | Imported) -> str:
    return "imported " * isinstance(result, Imported) + result.manifest.created


def match(a: Study | Imported, b: Study | Imported) -> Matched:
    ours, theirs = samples_of(a.measurements), samples_of(b.measurements)
    if isinstance(a, Study) and isinstance(b, Study):
        pairs = matching.by_name(ours, theirs, max(len(study.manifest.plan.servers) for study in (a, b)) > 1)
        warnings = list(differences.between(a, b))
        problem = "no setup, workload and test in common; compare runs of one scenario"
    else:
        pairs = matching.by_test(ours, theirs)
        warnings = list(dict.fromkeys([*_tool_differences(a, b), *matching.load_differences(pairs)]))
        tests = [", ".join(dict.fromkeys(case.first.test for case in cases)) or "none" for cases in (ours, theirs)]
        problem = (
            f"no test in common ({tests[0]} against {tests[1]}), or none in workloads that match; compare results "
            "of the same command line"
        )
    if not pairs:
        raise UsageError(f"{a.folder} and {b.folder} have {problem}")
    if alone := len(ours) + len(theirs) - len({id(case) for pair in pairs for case in (pair.a, pair.b)}):
        warnings.append(
            f"Left out because only one side has them: {phrases.count(alone, 'combination')} of setup, workload and "
            "test."
        )
    if any(len(case) < 2 for pair in pairs for case in (pair.a, pair.b)):
        warnings.append("Where a side has one run there is no interval, and a change cannot be told from noise.")
    warnings += [f"In {name}: {line}" for name, result in (("A", a), ("B", b)) for line in _troubles(result)]
    return Matched(a, b, pairs, warnings)


def document(matched: Matched) -> Document:
    a, b, warnings = matched.a, matched.b, matched.warnings
    rows = [row for pair in matched.pairs for row in _rows(pair)]
    blocks: list[Block] = [
        Paragraph(f"A is {a.folder} ({_date(a)}), and B is {b.folder} ({_date(b)})."),
        Table(["Case", "Metric", "A", "B", "Change (95% interval)", "Runs"], rows, 2),
        *([Bullets(warnings, alarming=True)] if warnings else []),
        Paragraph(
            "A change marked ~ is within the noise. These runs are not paired: whatever changed on the machine "
            "between the two results counts as a change of B, and the intervals cannot see it. This is weaker "
            "evidence than `respmeter gate`."
        ),
    ]
    return Document("B against A", blocks)


def compare(a: Study | Imported, b: Study | Imported) -> Document:
    return document(match(a, b))
