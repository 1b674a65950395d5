"""Two stored results side by side. Their runs are not paired, so this is weaker evidence than a gate."""

from collections.abc import Iterator

from respmeter.errors import UsageError
from respmeter.report import imported, matching, phrases, provenance
from respmeter.report.cases import Case, cases_of
from respmeter.report.document import Block, Bullets, Cell, Document, Paragraph, Table
from respmeter.results.imported import Imported
from respmeter.results.reader import Measurement, Study
from respmeter.stats import intervals


def _environment_differences(a: Study, b: Study) -> Iterator[str]:
    def facts(study: Study) -> dict[str, str]:
        found, plan = study.manifest.environment, study.manifest.plan
        machine = {
            name: str(getattr(found.machine, name)) for name in ("cpu", "cores", "usable_cores", "system", "kernel")
        }
        placement = {f"cores of the {role}": str(cores) for run in study.runs for role, cores in run.cores.items()}
        configs = {f"config of {name}": str(server.config) for name, server in plan.servers.items()}
        others = {"memory": phrases.size(found.machine.memory_bytes), "TLS": str(plan.tls)}
        return machine | found.machine.settings | found.programs | placement | configs | others

    ours, theirs = facts(a), facts(b)
    for name in ours:
        if theirs.get(name, ours[name]) != ours[name]:
            yield f"The environments differ in {name}: {ours[name]} in A, {theirs[name]} in B."


def _workload_differences(a: Study, b: Study) -> Iterator[str]:
    def facts(study: Study) -> dict[str, str]:
        rates = {run.run.workload: f" at {run.start.rps:g} requests/s" for run in study.measurements if run.start.rps}
        return {
            name: f"{' beside '.join(map(' '.join, (load.arguments, *load.beside)))}{rates.get(name, '')}"
            + ("" if load.prefill is None else f" (prefill {load.prefill})")
            + "".join(f" (after {' '.join(command):.80})" for command in load.init)
            for name, load in study.manifest.plan.workloads.items()
        }

    ours, theirs = facts(a), facts(b)
    for name in ours:
        if theirs.get(name, ours[name]) != ours[name]:
            yield f"The workload {name} differs: {ours[name]} in A, {theirs[name]} in B."


def _shows_latency(a: Case, b: Case) -> bool:
    """At full load latency only restates throughput, but it is all else that an imported file has."""
    starts = [case.runs[0].start for case in (a, b) if isinstance(case.runs[0], Measurement)]
    if len(starts) == 2:
        return starts[0].paced and starts[0].rps == starts[1].rps
    # Ours counts from the due time when paced, and no other tool's does.
    return not any(start.paced for start in starts) and a.rows[0]["asked_rps"] == b.rows[0]["asked_rps"]


def _rows(pair: matching.Pair) -> Iterator[list[Cell]]:
    sides = pair.a, pair.b
    metrics = {
        name: [case.values(column) for case in sides]
        for name, column in (("ops/s", "ops_per_sec"), ("CPU µs/op", "cpu_us_per_op"))
    }
    if _shows_latency(*sides):
        metrics |= {f"p{percent} ms": [case.percentiles(percent) for case in sides] for percent in (50, 99)}
    for index, (name, (before, after)) in enumerate(metrics.items()):
        means = [intervals.mean(values) for values in (before, after)]
        if not index or any(mean.known for mean in means):
            change = intervals.unpaired_overhead(after, before)
            yield [
                Cell("" if index else pair.name),
                Cell(name),
                *(Cell(phrases.number(mean.value)) for mean in means),
                phrases.change_cell(change),
                Cell(f"{len(before)}, {len(after)}"),
            ]


def _troubles(result: Study | Imported) -> Iterator[str]:
    if isinstance(result, Imported):
        yield from imported.warning_lines(result)
        return
    if failed := sum(1 for run in result.runs if run.failure) + len(result.damaged):
        yield f"{phrases.count(failed, 'run')} failed or could not be read."
    yield from provenance.warning_lines(result.measurements, lambda run: run.workload)


def _date(result: Study | Imported) -> str:
    return "imported " * isinstance(result, Imported) + result.manifest.created


def compare(a: Study | Imported, b: Study | Imported) -> Document:
    ours, theirs = cases_of(a.measurements), cases_of(b.measurements)
    if isinstance(a, Study) and isinstance(b, Study):
        pairs = matching.by_name(ours, theirs, max(len(study.manifest.plan.servers) for study in (a, b)) > 1)
        doubts = [*_environment_differences(a, b), *_workload_differences(a, b)]
        problem = "no setup, workload and test in common; compare runs of one scenario"
    else:
        pairs = matching.by_test(ours, theirs)
        doubts = matching.doubts(a, b, pairs)
        tests = [", ".join(dict.fromkeys(case.test for case in cases)) or "none" for cases in (ours, theirs)]
        problem = (
            f"no test in common ({tests[0]} against {tests[1]}), or none in workloads that match; compare results "
            "of the same command line"
        )
    if not pairs:
        raise UsageError(f"{a.folder} and {b.folder} have {problem}")
    if alone := len(ours) + len(theirs) - len({id(case) for pair in pairs for case in (pair.a, pair.b)}):
        doubts.append(
            f"Left out because only one side has them: {phrases.count(alone, 'combination')} of setup, workload and "
            "test."
        )
    if any(len(case.runs) < 2 for pair in pairs for case in (pair.a, pair.b)):
        doubts.append("Where a side has one run there is no interval, and a change cannot be told from noise.")
    doubts += [f"In {name}: {line}" for name, result in (("A", a), ("B", b)) for line in _troubles(result)]
    rows = [row for pair in pairs for row in _rows(pair)]
    blocks: list[Block] = [
        Paragraph(f"A is {a.folder} ({_date(a)}), and B is {b.folder} ({_date(b)})."),
        Table(["Case", "Metric", "A", "B", "Change (95% interval)", "Runs"], rows, 2),
        *([Bullets(doubts, alarming=True)] if doubts else []),
        Paragraph(
            "A change marked ~ is within the noise. These runs are not paired: whatever changed on the machine "
            "between the two results counts as a change of B, and the intervals cannot see it. This is weaker "
            "evidence than `respmeter gate`."
        ),
    ]
    return Document("B against A", blocks)
