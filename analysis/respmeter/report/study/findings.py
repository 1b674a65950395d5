"""The sentences that a report opens with. Every number and every claim in them comes from the data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from respmeter.metrics import CPU, P50, P99, THROUGHPUT, Combine, of_runs
from respmeter.report import cautions, machines, phrases
from respmeter.report.grid import Grid, Variant
from respmeter.report.phrases import change, number, percent, span
from respmeter.report.render.document import Block, Bullets, Contents, Heading, Paragraph
from respmeter.report.study import answer, capacity, delivery, profiles, steps
from respmeter.report.study.method import how_measured, shortfall
from respmeter.results.measurement import Measurement
from respmeter.results.model import SATURATED, SERVER
from respmeter.stats.figure import Estimate
from respmeter.stats.precision import USEFUL, is_too_noisy
from respmeter.stats.sample import Sample

MOST_SENTENCES = 5


def featured(grid: Grid) -> list[Variant]:
    """With many setups, those where the client speaks TLS itself; the tables have the rest."""
    direct = [variant for variant in grid.compared if variant.setup.has_own_client]
    return grid.compared if len(grid.compared) <= MOST_SENTENCES else direct or grid.compared


def _size(estimate: Estimate) -> str:
    low, high = sorted((abs(estimate.low), abs(estimate.high)))
    return f"{percent(low)} to {percent(high)}"


def _unclear(estimate: Estimate, what: str) -> str:
    if not estimate.bounded:
        return f"changes {what} by {change(estimate.value)} (one repeat, so no interval)"
    if noisy := phrases.too_noisy(estimate):
        return f"has an unknown effect on {what} ({noisy})"
    return f"changes {what} by {change(estimate.value)}, which is within the noise ({span(estimate, change)})"


def throughput_clause(estimate: Estimate) -> str:
    if not estimate.excludes(0):
        return _unclear(estimate, "throughput")
    verb = "costs" if estimate.value < 0 else "gains"
    return f"{verb} {percent(abs(estimate.value))} of throughput ({_size(estimate)})"


def cpu_clause(estimate: Estimate) -> str:
    if not estimate.excludes(0):
        return _unclear(estimate, "CPU per operation")
    direction = "more" if estimate.value > 0 else "less"
    return f"takes {percent(abs(estimate.value))} {direction} CPU per operation ({_size(estimate)})"


def latency_clause(estimate: Estimate, name: str) -> str:
    if estimate.excludes(0):
        low, high = sorted((abs(estimate.low), abs(estimate.high)))
        verb = "adds" if estimate.value > 0 else "saves"
        return f"{verb} {number(abs(estimate.value))} ms at {name} ({number(low)} to {number(high)})"
    warning = f", which is within the noise ({span(estimate, phrases.signed)})" if estimate.bounded else " (one repeat)"
    return f"changes {name} by {phrases.signed(estimate.value)} ms{warning}"


def _warnings(grid: Grid, variant: Variant, workload: str, whose: str = "its") -> str:
    return "".join(
        f" {caveat.text[0].upper()}{caveat.text[1:]} in some of {whose} runs, and may have been the limit."
        for caveat in grid.sample(variant, workload).caveats(THROUGHPUT)
    )


def _comparison(grid: Grid, variant: Variant, workload: str) -> str:
    baseline, name = grid.baseline(variant), variant.label
    assert baseline
    speed = grid.change(variant, workload, None, THROUGHPUT)
    if not speed.runs:
        return f"{name} cannot be compared with {baseline.label}: no repeat has a result for both."
    clauses = [throughput_clause(speed)]
    if grid.offered[workload].paced:
        added = {metric.name: grid.added(variant, workload, None, metric) for metric in (P50, P99)}
        if added[P99.name].void:
            return (
                f"{name}: {phrases.reasons(added[P99.name])} in every run, so nothing is claimed about added latency."
            )
        clauses = [
            _unclear(ratio, metric.name)
            if is_too_noisy(ratio := grid.change(variant, workload, None, metric)) and not found.excludes(0)
            else latency_clause(found, metric.name)
            for metric, found in zip((P50, P99), added.values(), strict=True)
        ]
    if (cpu := grid.change(variant, workload, None, CPU)).known:
        clauses.append(cpu_clause(cpu))
    claims = f"{'. It '.join(clauses)}.{_warnings(grid, variant, workload)}"
    if baseline == grid.reference:  # which has a sentence of its own
        return f"{name} {claims}"
    return f"{name}, against {baseline.label}, {claims}" + _warnings(grid, baseline, workload, "that baseline's")


def _reference(grid: Grid, workload: str) -> str:
    first = grid.reference
    speed, cpu = (grid.sample(first, workload).estimate(metric) for metric in (THROUGHPUT, CPU))
    if not speed.known:
        return f"There is no result for {first.label}."
    cost = f" at {number(cpu.value)} µs of CPU each" if cpu.known else " (the server does not tell its CPU time)"
    subject = f"The baseline, {first.label}," if len(grid.variants) > 1 else first.label
    if not grid.offered[workload].paced:
        caveat = _warnings(grid, first, workload)
        return f"{subject} does {phrases.with_interval(speed, 'operations per second')}{cost}.{caveat}"
    medians = {test: grid.sample(first, workload, test).estimate(P50) for test in grid.tests[workload]}
    void = next((f" That is void, since {phrases.reasons(found)}." for found in medians.values() if found.void), "")
    return (
        f"{subject} does {number(speed.value)} operations per second{cost}, with a median latency of "
        f"{phrases.listing([f'{number(found.value)} ms for {test}' for test, found in medians.items()])}.{void}"
    )


def _too_few_cores(grid: Grid) -> Iterator[str]:
    runs = [run for run in grid.study.runs if run.busy_threads.get(SERVER, 0) > len(run.cores.get(SERVER, ()))]
    if runs:
        servers = phrases.listing([name for name in grid.plan.servers if any(run.server == name for run in runs)])
        most = max(run.busy_threads[SERVER] for run in runs)
        yield (
            f"This machine has too few cores for {servers}: up to {most} busy threads or processes of the server had "
            f"{phrases.count(len(runs[0].cores[SERVER]), 'core')} between them, so the figures show them competing "
            "for it."
        )


def conditions(grid: Grid) -> Iterator[str]:
    """What the probes found."""
    measured = grid.study.measurements
    disks: dict[tuple[str, str], list[Measurement]] = defaultdict(list)
    for one in measured:
        if one.run.fsync_ms is not None:
            disks[grid.plan.servers[one.run.server].folder or "the temporary folder", one.run.file_system or ""] += [
                one
            ]
    for (folder, file_system), runs in disks.items():
        took = Sample(runs).estimate(of_runs(lambda one: one.run.fsync_ms, Combine.MEDIAN))
        place = "the current folder" if folder == "." else folder
        in_memory = " That is memory, not a disk; choose another folder." * (file_system in ("tmpfs", "ramfs"))
        yield f"An fsync in {place} ({file_system}) takes {number(took.value)} ms.{in_memory}"
    if groups := sorted({run.run.tls_group for run in measured if run.run.tls_group and run.count("connects")}):
        yield f"The handshakes exchange keys on {phrases.listing(groups)}. Another group would change their cost."
    for variant in grid.variants:
        sample = Sample(run for workload in grid.tests for run in grid.sample(variant, workload).runs)
        if (trip := sample.estimate(of_runs(lambda one: one.run.idle_rtt_ms, Combine.MEDIAN))).known:
            yield f"The idle round trip of {variant.label} takes {number(trip.value)} ms."


def caveats(grid: Grid) -> Iterator[str]:
    study = grid.study
    planned = grid.plan.repeats * len(grid.variants) * len(grid.plan.workloads)
    if failed := sum(1 for run in study.runs if run.failure):
        yield f"{failed} of {planned} runs failed, and are left out of every figure."
    if study.damaged:
        yield f"{phrases.count(len(study.damaged), 'stored run')} could not be read: {'; '.join(study.damaged[:3])}."
    if (absent := planned - len(study.runs) - len(study.damaged)) > 0:
        yield f"This report is partial: {absent} of {planned} runs have not been made. The flag --resume makes them."
    yield from shortfall(study)
    if max((len(grid.sample(variant, name)) for variant in grid.variants for name in grid.tests), default=0) == 2:
        yield (
            "Two repeats say little about the noise: an interval is either very wide, or narrow by luck. Use five or "
            "more before you decide."
        )
    calm = [one for one in study.measurements if not any(step.node for step in one.window.steps)]
    if calm and not any(SERVER in one.window.usage for one in calm):
        yield "The server does not tell its CPU time, so there is no CPU per operation."
    if any(run.warns("count_mismatch") for run in study.measurements):
        yield "In some runs the generator's counts disagree with the server's. See the warnings."
    # Otherwise each variant's sentence says so.
    if grid.plan.report.across == "workloads" and (
        saturated := sum(run.warns(SATURATED) for run in study.measurements)
    ):
        yield (
            f"The generator was saturated in {saturated} of {len(study.measurements)} tests, so their rates may be "
            "its limit, not the server's."
        )
    yield from machines.limits(study.measurements)
    yield from cautions.beside_comparisons(study.measurements)
    yield from _too_few_cores(grid)
    shared = [
        v.label
        for v in grid.variants
        if any(run.shared_cores and grid.variant(run.server, run.setup) == v for run in study.runs)
    ]
    if shared:
        where = phrases.listing(shared) if len(shared) <= 3 else f"{len(shared)} of the {len(grid.variants)} variants"
        yield (
            f"Cores were shared in {where}, since there were more busy processes than physical cores. "
            "Their throughput and latency would be better on more cores; CPU per operation depends on this less."
        )


def findings(grid: Grid, first_screen: Sequence[Block] = ()) -> list[Block]:
    blocks: list[Block] = [Heading("Findings")]
    if question := grid.plan.report.question:
        blocks.append(Heading(question, 3))
    blocks += first_screen
    if doubts := list(caveats(grid)):
        blocks.append(Bullets(doubts, alarming=True))
    blocks += [
        Contents(),
        *answer.opening(grid),
        *capacity.opening(grid),
        *delivery.opening(grid),
        *steps.opening(grid),
    ]
    if probed := [*how_measured(grid.study, grid.short), *conditions(grid)]:
        blocks.append(Bullets(probed))
    # Where the workloads are what is compared, the answer has said it all.
    for workload in grid.steady if grid.plan.report.across == "variants" else ():
        sentences = [_comparison(grid, variant, workload) for variant in featured(grid)]
        blocks += [Heading(grid.load_title(workload), 3), Bullets([*sentences, _reference(grid, workload)])]
    blocks += profiles.opening(grid)
    if not grid.tests:
        return blocks
    quick = " This is the quick size: short runs, so expect wide intervals." if grid.plan.quick else ""
    repeats = len({one.run.repeat for one in grid.study.measurements})  # a time budget may have left some unmade
    ranges = (
        f"Ranges in brackets are 95% intervals over {repeats} repeats."
        if repeats > 1
        else "One repeat gives no intervals, so any change may be noise."
    )
    ranges += f" Advice about repeats aims at ±{USEFUL:.0%}." * (repeats > 1)
    method = (
        f"{ranges} The tests of a workload are taken together. CPU is that of the server and its terminator.{quick}"
    )
    return [*blocks, Paragraph(method, minor=True)]
