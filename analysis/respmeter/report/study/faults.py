"""What faults cost: how long clients were down, which acknowledged writes were lost, and the price of WAIT."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from matplotlib.figure import Figure

from respmeter.metrics import DIP, DOWNTIME, LOST_WRITES, RECOVERY, WRITES, Combine, Metric, of_runs
from respmeter.report import phrases
from respmeter.report.grid import Grid, Variant
from respmeter.report.render import canvas
from respmeter.report.render.document import Block, Bullets, Cell, Heading, Paragraph, Table
from respmeter.results.measurement import Measurement
from respmeter.stats.figure import Estimate
from respmeter.stats.sample import Sample

UNKNOWN = "unknown"
NEAR = 0.25  # seconds between the last lost write and an outage, within which they belong together
MOST_NAMED = 3
_MOST_SHORT_WAITS = of_runs(lambda run: run.counts.get("short_waits", 0), Combine.LARGEST)
NO_POWER_CUT = (
    "A kill is not a power cut. The kernel keeps what the process had written, even without fsync, so a machine that "
    "loses power can lose more: with appendfsync everysec, the last second or two."
)


@dataclass(frozen=True)
class FaultCase:
    name: str
    variant: Variant
    workload: str
    sample: Sample

    @property
    def counts_writes(self) -> bool:
        return "acknowledged" in self.sample.first.counts

    @property
    def waits(self) -> bool:
        return any("WAIT" in run.commands for run in self.sample.runs)

    def worst(self, metric: Metric) -> Estimate:
        """Of the runs that tell."""
        return self.sample.estimate(of_runs(metric.value, Combine.LARGEST))


def _cases(grid: Grid, workloads: Sequence[str]) -> list[FaultCase]:
    def name(variant: Variant, workload: str) -> str:
        parts = [variant.label] * (len(grid.variants) > 1) + [grid.short(workload)] * (len(workloads) > 1)
        return ", ".join(parts) or grid.short(workload)

    found = [(variant, each, grid.sample(variant, each)) for variant in grid.variants for each in workloads]
    return [FaultCase(name(variant, each), variant, each, sample) for variant, each, sample in found if sample]


def _struck(grid: Grid) -> list[FaultCase]:
    """Those with a fault of the scenario's, and those that count writes and met one of another's making."""

    def is_struck(workload: str) -> bool:
        runs = [run for variant in grid.variants for run in grid.sample(variant, workload).runs]
        met_one = any("acknowledged" in run.counts and (run.gaps or run.count("lost") != 0) for run in runs)
        return grid.plan.workloads[workload].has_faults or met_one

    return _cases(grid, list(filter(is_struck, grid.tests)))


def leads(grid: Grid) -> bool:
    """Whether the study is about its faults."""
    return bool(_struck(grid)) and not (grid.plan.report.lead and grid.contests)


def _write(metric: Metric, value: float) -> str:
    if metric is LOST_WRITES:
        return f"{value:,.0f}" if value >= 10 or value == int(value) else f"{value:.2g}"
    return f"{value:.0f}%" if metric is DIP else phrases.number(value)


def _cell(case: FaultCase, metric: Metric) -> Cell:
    """The mean, and the worst run: losses are too uneven for an interval to say more."""
    found, worst, runs = case.sample.estimate(metric), case.worst(metric), len(case.sample)
    if found.known:
        differs = _write(metric, worst.value) != (text := _write(metric, found.value))
        return Cell(text, f"worst {_write(metric, worst.value)}" * differs)
    if metric is LOST_WRITES and not case.counts_writes:
        return Cell(phrases.MISSING)
    never = metric is not LOST_WRITES and any(run.outage.never_ended for run in case.sample.runs)
    is_late = metric is RECOVERY and case.sample.estimate(DIP).known
    return Cell("not back" if never or is_late else UNKNOWN, f"in {runs - worst.runs} of {runs}" * bool(worst.runs))


def _names(cases: Sequence[FaultCase]) -> str:
    return phrases.listing([case.name for case in cases]) if len(cases) <= MOST_NAMED else f"{len(cases)} cases"


def _downtime(cases: Sequence[FaultCase]) -> str:
    known = [(found.value, case.name) for case in cases if (found := case.sample.estimate(DOWNTIME)).known]
    said = []
    if known:
        (least, best), (most, worst) = min(known), max(known)
        if not most:
            said.append("Clients were never down.")
        elif len(known) == 1:
            said.append(f"Clients were down for {phrases.number(most)} s{f' ({worst})' * (len(cases) > 1)}.")
        else:
            said.append(
                f"Clients were down for {phrases.number(least)} s ({best}) to {phrases.number(most)} s ({worst})."
            )
    if stuck := [case for case in cases if any(run.outage.never_ended for run in case.sample.runs)]:
        said.append(f"A run ended with its clients still down ({_names(stuck)}); give it a longer --duration.")
    return " ".join(said)


def when_lost(run: Measurement) -> str:
    """Such as "in the last 0.8 s before the failover"."""
    start, end = run.lost_periods[0].t, max(period.t + period.seconds for period in run.lost_periods)
    moments = [*run.failovers, *(begins for begins, _ in run.outage.periods)]
    if not (near := [moment for moment in moments if abs(moment - end) < NEAR]):
        return f"between {start:.2f} and {end:.2f} s into the run"
    event = "failover" if run.failovers else "outage"
    return f"in the last {max(min(near) - start, end - start, 0.001):.2g} s before the {event}"


def _worst_loss(case: FaultCase) -> str:
    run = max((run for run in case.sample.runs if run.count("lost") > 0), key=lambda run: run.counts["lost"])
    when = f", acknowledged {when_lost(run)}" if run.lost_periods else ""
    return f"{run.counts['lost']:,} of {run.counts['acknowledged']:,}{when}"


def _losses(cases: Sequence[FaultCase]) -> str:
    counted = [case for case in cases if case.counts_writes]
    losing = [case for case in counted if case.worst(LOST_WRITES).value > 0]
    unknown = [case for case in counted if not case.sample.estimate(LOST_WRITES).known]
    said = []
    if losing:
        worst = max(losing, key=lambda case: case.worst(LOST_WRITES).value)
        where = f" in {len(losing)} of {len(counted)} cases" * (len(counted) > 1)
        said.append(f"Acknowledged writes were lost{where}.")
        said.append(f"The worst run{f' ({worst.name})' * (len(counted) > 1)} lost {_worst_loss(worst)}.")
    elif counted and not unknown:
        said.append("No acknowledged write was lost.")
    if unknown:
        said.append(f"How many writes were lost is unknown for {_names(unknown)}: they could not be read back.")
    return " ".join(said) if counted else "Lost writes were not counted; -t durability counts them."


def _price_of_wait(grid: Grid) -> Iterator[str]:
    """From the first workloads at full load and without a fault, one with WAIT and one without."""
    calm = [case for case in _cases(grid, grid.steady) if case.counts_writes and not case.sample.offered.paced]
    for variant in grid.variants:
        pair = {case.waits: case.sample for case in reversed(calm) if case.variant == variant}
        if len(pair) == 2 and (found := pair[True].compare(pair[False], WRITES)).known:
            noise = phrases.interval(found, phrases.change) if found.bounded else "one repeat"
            rates = f"from {phrases.number(found.before)} to {phrases.number(found.after)}"
            yield f"{rates}{f' on {variant.label}' * (len(grid.variants) > 1)} ({phrases.change(found.value)}; {noise})"


def _wait(grid: Grid, cases: Sequence[FaultCase]) -> str:
    said = []
    if prices := list(_price_of_wait(grid)):
        said.append(f"At full load, WAIT takes the acknowledged writes per second {', and '.join(prices)}.")
    waiting = [case for case in cases if case.waits and case.counts_writes]
    if losing := [case for case in waiting if case.worst(LOST_WRITES).value > 0]:
        said.append(
            f"WAIT did not prevent every loss ({_names(losing)}): the node that takes over need not be one that had "
            "the write."
        )
    elif (
        waiting
        and any(case.worst(LOST_WRITES).value > 0 for case in cases)
        and all(case.sample.estimate(LOST_WRITES).known for case in waiting)
    ):
        said.append("No run with WAIT lost a write.")
    short = {case.name: case.sample.estimate(_MOST_SHORT_WAITS).value for case in cases if case.waits}
    if (most := max(short.values(), default=0)) > 0:
        where = f" ({max(short, key=lambda name: short[name])})" * (len(cases) > 1)
        said.append(f"Up to {most:,.0f} WAITs of a run found too few replicas{where}, which does not count as down.")
    return " ".join(said)


def sentences(grid: Grid) -> list[Block]:
    if not (cases := _struck(grid)):
        return []
    if leads(grid):
        texts = [_downtime(cases), _losses(cases), _wait(grid, cases)]
    else:
        texts = [f"{phrases.listing(sorted({grid.short(case.workload) for case in cases}))}: {_losses(cases)}"]
    return [Paragraph(text, leading=True) for text in texts if text]


_COLUMNS = {"Down, s": DOWNTIME, "Lost writes": LOST_WRITES, "Dip": DIP, "Rate back after, s": RECOVERY}


def _notes(grid: Grid, cases: Sequence[FaultCase]) -> list[Block]:
    slices = max(case.sample.first.slices.length for case in cases)
    notes = ["Figures are means of the repeats."] * (grid.plan.repeats > 1)
    notes.append(f"A pause shorter than a slice ({slices:.15g} s) counts as down only if it broke a connection.")
    for case in cases:
        load, server = grid.plan.workloads[case.workload], grid.plan.servers[case.variant.server]
        actions = {step.action for step in (*load.steps, *load.events)}
        notes += [NO_POWER_CUT] * (case.counts_writes and "restart" in actions and "stop" not in actions)
        notes += [f"A node counts as failed after {server.down_after:.15g} s."] if server.down_after else []
    return [Paragraph(" ".join(dict.fromkeys(notes)), minor=True)]


def table(grid: Grid) -> list[Block]:
    if not (cases := _struck(grid)):
        return []
    rows = [[Cell(case.name), *(_cell(case, metric) for metric in _COLUMNS.values())] for case in cases]
    return [Table(["Case", *_COLUMNS], rows), *_notes(grid, cases)]


def _picture(cases: Sequence[FaultCase]) -> Figure:
    metrics = [DOWNTIME, *[LOST_WRITES] * any(case.counts_writes for case in cases)]
    figure = canvas.new_figure(0.25 * len(cases) + 1, compact=True)
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for axes, metric in zip(panels, metrics, strict=True):
        values = [found.value if (found := case.sample.estimate(metric)).known else 0 for case in cases]
        bars = axes.barh(range(len(cases)), values, 0.68, color=[case.variant.colour for case in cases], alpha=0.75)
        axes.bar_label(bars, [_cell(case, metric).text for case in cases], padding=3, fontsize=8.5)
        axes.set(xlim=(0, 1.45 * max(values) or 1), xticks=[], ylim=(len(cases) - 0.5, -0.5))
        axes.set_title("Seconds down" if metric is DOWNTIME else metric.label, loc="left")
        axes.grid(visible=False)
    panels[0].set_yticks(range(len(cases)), [canvas.label(case.name, 36) for case in cases])
    return figure


def first_screen(grid: Grid) -> list[Block]:
    caption = "How long clients were down, and the acknowledged writes that were lost"
    pictures = [canvas.draw(partial(_picture, _struck(grid)), "summary", caption, compact=True)] if leads(grid) else []
    return [*sentences(grid), *pictures, *table(grid)]


def _errors(case: FaultCase) -> Cell:
    kinds = sum((Counter(run.errors_by_kind) for run in case.sample.runs), Counter[str]())
    means = {kind: case.sample.estimate(of_runs(partial(_errors_of, kind))) for kind, _ in kinds.most_common()}
    return Cell(", ".join(f"{kind} {_write(LOST_WRITES, found.value)}" for kind, found in means.items()) or "none")


def _errors_of(kind: str, run: Measurement) -> int:
    return run.errors_by_kind.get(kind, 0)


def _mean(case: FaultCase, count: str) -> Cell:
    found = case.sample.estimate(of_runs(lambda run: run.count(count)))
    return Cell(_write(LOST_WRITES, found.value) if found.known else phrases.MISSING)


_COUNTS = {
    "Acknowledged": "acknowledged",
    "Indeterminate": "indeterminate",
    "Short WAITs": "short_waits",
    "Unanswered": "unanswered",
    "Timed out": "timed_out",
}


def details(grid: Grid) -> list[Block]:
    if not (cases := _struck(grid)):
        return []
    rows = [[Cell(case.name), _errors(case), *(_mean(case, count) for count in _COUNTS.values())] for case in cases]
    losses = [f"{case.name}: {_worst_loss(case)}." for case in cases if case.worst(LOST_WRITES).value > 0]
    note = "Means of the repeats. An indeterminate write got no reply, or its WAIT fell short: it may be there or not."
    blocks: list[Block] = [Heading("Faults"), Paragraph(note, minor=True)]
    blocks.append(Table(["Case", "Error replies", *_COUNTS], rows, 2))
    return [*blocks, Heading("Lost writes in the worst run", 3), Bullets(losses)] if losses else blocks
