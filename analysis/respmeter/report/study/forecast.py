"""What a study or a gate would do, for --dry-run."""

from collections.abc import Mapping, Sequence
from shlex import join

from respmeter.metrics import METRICS
from respmeter.report import phrases
from respmeter.report.render.document import Block, Bullets, Document, Paragraph, text_table
from respmeter.report.study.method import how_made
from respmeter.results.model import Method, ResultWarning
from respmeter.scenario.gate import GatePlan
from respmeter.scenario.plan import Plan
from respmeter.scenario.secrets import title_of
from respmeter.stats.stopping import LEAST_REPEATS
from respmeter.text import as_typed, clock_time

# What a server may have from elsewhere than the capture. A snapshot holds no scripts.
_IN_DATA = {"replay_groups", "replay_functions", "replay_data"}


def _advice(plan: Plan, workload: str, warning: ResultWarning) -> str:
    load = plan.workloads[workload]
    has_data = all(server.rdb or server.uris for server in plan.servers.values()) or load.init or load.prefill
    if warning.name in _IN_DATA - {"replay_functions"} and plan.has_only_snapshots(workload):
        return "The snapshot lacks them too; take one just before the capture."
    if warning.name in _IN_DATA and has_data:
        return "That is no fault if the server's data has them, which a dry run does not look at."
    return warning.remedy


def with_warnings(document: Document, plan: Plan, warnings: Mapping[str, Sequence[ResultWarning]]) -> Document:
    """`warnings` are what the generator foresees, by workload."""
    lines = [f"{name}: {one.message} {_advice(plan, name, one)}" for name, own in warnings.items() for one in own]
    return (
        Document(document.title, [*document.blocks, Paragraph("What may not work:"), Bullets(lines)])
        if lines
        else document
    )


def _needs(whose: str, memory: float, disk: float) -> str:
    """Leaves out a need of zero, which may only mean that none was foreseen."""
    needs = [f"{phrases.size(size)} of {what}" for what, size in (("memory", memory), ("disk", disk)) if size]
    return f" {whose} data needs about {' and '.join(needs)}." if needs else ""


def describe(
    plan: Plan,
    seconds: Mapping[str, float],
    memory: float,
    disk: float,
    facts: Mapping[str, str],
    methods: Mapping[str, Method],
) -> Document:
    """`seconds` are per run, by workload."""
    per_workload = plan.repeats * len(plan.servers) * len(plan.setups)
    rows = [
        [
            name,
            join(load.arguments) + "".join(f"; then {title_of(step)}" for step in (*load.steps, *load.events)),
            f"{per_workload} × {seconds[name]:.1f} s",
        ]
        for name, load in plan.workloads.items()
    ]
    total = clock_time(per_workload * sum(seconds.values()))
    blocks: list[Block] = [
        Bullets([f"Setups: {', '.join(plan.setups)}", *(f"{name}: {text}" for name, text in facts.items())]),
        text_table(["Workload", "Flags", "Runs"], rows),
        Paragraph(
            f"{phrases.count(len(plan.runs()), 'run')} in {phrases.count(plan.repeats, 'repeat')}, in about {total}. "
            "Where a count of requests or a step ends a run, that is a guess." + _needs("The", memory, disk)
        ),
    ]
    notes = how_made(methods)
    if plan.precision:
        notes.append(
            f"More repeats follow, to at least {LEAST_REPEATS}, until the leading figures are within "
            f"±{as_typed(100 * plan.precision)}% or the time budget ends."
        )
    if plan.time_budget:
        notes.append(f"After the first, no repeat starts that would end later than {clock_time(plan.time_budget)}.")
    blocks += [Bullets(notes)] if notes else []
    return Document(plan.title, blocks)


def describe_gate(
    plan: Plan, gate: GatePlan, seconds: Mapping[str, float], memory: float, disk: float, facts: Mapping[str, str]
) -> Document:
    """`seconds` are per run, by workload."""
    rows = [
        [
            case.name,
            join(plan.workloads[case.workload].arguments),
            " against ".join(dict.fromkeys(reversed(case.setups.values()))),
            ", ".join(
                [f"{name} within {as_typed(100 * share)}%" for name, share in case.tolerances.items()]
                + [
                    f"{name} against a limit of {as_typed(limit)} {METRICS[name].unit}"
                    for name, limit in case.limits.items()
                ]
            ),
        ]
        for case in gate.cases
    ]
    per_round = sum(len(case.setups) * seconds[case.workload] for case in gate.cases)
    configs = [
        f"Directives of the {name}: {', '.join(f'{key}={value}' for key, value in server.config.items())}"
        for name, server in plan.servers.items()
        if server.config
    ]
    blocks: list[Block] = [
        Bullets([*(f"{name}: {text}" for name, text in facts.items()), *configs]),
        text_table(["Case", "Flags", "Setup", "Judged on"], rows),
        Paragraph(
            f"A round takes about {per_round:.1f} s. The gate plays rounds until it has decided, or for "
            f"{clock_time(gate.time_budget)} at most." + _needs("Each side's", memory, disk)
        ),
    ]
    return Document(plan.title, blocks)
