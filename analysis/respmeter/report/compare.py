"""Two stored studies side by side. Their runs are not paired, so this is weaker evidence than a gate."""

from collections import defaultdict
from collections.abc import Iterator

from respmeter.errors import UsageError
from respmeter.report import phrases, provenance
from respmeter.report.document import Block, Bullets, Cell, Document, Paragraph, Table
from respmeter.report.grid import Metric, latency, server_cpu, throughput
from respmeter.results.reader import Measurement, Study
from respmeter.stats import intervals

Key = tuple[str, str, str, str]  # server, setup, workload, test


def _by_key(study: Study, with_server: bool) -> dict[Key, list[Measurement]]:
    found: dict[Key, list[Measurement]] = defaultdict(list)
    for measurement in study.measurements:
        run = measurement.run
        found[run.server if with_server else "", run.setup, run.workload, measurement.test].append(measurement)
    return found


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
            name: f"{' '.join(load.arguments)}{rates.get(name, '')}"
            + ("" if load.prefill is None else f" (prefill {load.prefill})")
            for name, load in study.manifest.plan.workloads.items()
        }

    ours, theirs = facts(a), facts(b)
    for name in ours:
        if theirs.get(name, ours[name]) != ours[name]:
            yield f"The workload {name} differs: {ours[name]} in A, {theirs[name]} in B."


def _rows(key: Key, a: list[Measurement], b: list[Measurement]) -> Iterator[list[Cell]]:
    metrics: dict[str, Metric] = {"ops/s": throughput, "CPU µs/op": server_cpu}
    if a[0].start.paced and a[0].start.rps == b[0].start.rps:
        metrics |= {"p50 ms": latency(50), "p99 ms": latency(99)}
    for index, (name, metric) in enumerate(metrics.items()):
        before, after = ([metric(run) for run in runs] for runs in (a, b))
        means = (Cell(phrases.number(intervals.mean(values).value)) for values in (before, after))
        change = phrases.change_cell(intervals.unpaired_overhead(after, before))
        yield [
            Cell("" if index else ", ".join(filter(None, key))),
            Cell(name),
            *means,
            change,
            Cell(f"{len(a)}, {len(b)}"),
        ]


def compare(a: Study, b: Study) -> Document:
    """A lone server on each side is matched whatever its name."""
    with_server = max(len(study.manifest.plan.servers) for study in (a, b)) > 1
    ours, theirs = _by_key(a, with_server), _by_key(b, with_server)
    common = sorted(
        ours.keys() & theirs.keys(), key=lambda key: (key[2], key[3], key[0], not key[1].startswith("plain"), key[1])
    )
    if not common:
        raise UsageError(
            f"{a.folder} and {b.folder} have no setup, workload and test in common; compare runs of one scenario"
        )
    doubts = [*_environment_differences(a, b), *_workload_differences(a, b)]
    if alone := len(ours.keys() ^ theirs.keys()):
        doubts.append(
            f"Left out because only one side has them: {phrases.count(alone, 'combination')} of setup, workload and "
            "test."
        )
    for name, study in (("A", a), ("B", b)):
        if failed := sum(1 for run in study.runs if run.failure) + len(study.damaged):
            doubts.append(f"In {name}, {phrases.count(failed, 'run')} failed or could not be read.")
        doubts += [
            f"In {name}: {line}" for line in provenance.warning_lines(study.measurements, lambda run: run.workload)
        ]
    rows = [row for key in common for row in _rows(key, ours[key], theirs[key])]
    blocks: list[Block] = [
        Paragraph(f"A is {a.folder} ({a.manifest.created}), and B is {b.folder} ({b.manifest.created})."),
        Table(["Case", "Metric", "A", "B", "Change (95% interval)", "Runs"], rows, 2),
        *([Bullets(doubts, alarming=True)] if doubts else []),
        Paragraph(
            "A change marked ~ is within the noise. These runs are not paired: whatever changed on the machine "
            "between the two results counts as a change of B, and the intervals cannot see it. This is weaker "
            "evidence than `respmeter gate`."
        ),
    ]
    return Document("B against A", blocks)
