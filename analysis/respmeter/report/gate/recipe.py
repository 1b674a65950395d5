"""What a reader of a verdict needs who has no result folder: the load, the confidence, and the line to repeat it."""

import shlex
from collections.abc import Iterator

from respmeter.report import phrases
from respmeter.report.gate.verdict import summary
from respmeter.report.render.document import Block, Code, Document, Heading, Paragraph
from respmeter.results.reader import Gate
from respmeter.scenario.gate import WARMUP
from respmeter.scenario.plan import Load
from respmeter.stats.judgement import Judgement
from respmeter.text import as_typed


def _own_flags(arguments: tuple[str, ...]) -> tuple[str, ...]:
    """Without the warm-up that the gate puts in front of every workload."""
    return arguments[2:] if arguments[:2] == ("--warmup", WARMUP) else arguments


def _workload(name: str, load: Load) -> Iterator[str]:
    yield f"{name}: {shlex.join(_own_flags(load.arguments))}"
    yield from (f"  beside it: {shlex.join(_own_flags(line))}" for line in load.beside)
    if isinstance(load.prefill, tuple):
        yield f"  prefill: {shlex.join(load.prefill)}"


def _line(gate: Gate, scenario: str | None) -> str:
    plan, flags = gate.manifest.plan, gate.manifest.flags
    if scenario:
        return shlex.join(["respmeter", "gate", *[scenario] * (scenario != "gate"), *flags])
    # The line after -- had these among its flags.
    secure = "--setup" not in flags and "native-native" in plan.setups and not any("-setup" in word for word in flags)
    cluster = any(server.cluster for server in plan.servers.values())
    [load] = plan.workloads.values()
    words = [*_own_flags(load.arguments), *["--tls"] * secure, *["--cluster"] * cluster]
    return shlex.join(["respmeter", "gate", *flags, "--", *words])


def with_recipe(gate: Gate, judgement: Judgement, scenario: str | None) -> Document:
    """`scenario` is as the user named it, or None for a workload that was given after --."""
    design = judgement.design
    short, workloads = summary(gate, judgement), gate.manifest.plan.workloads
    blocks: list[Block] = [
        Heading("Workloads" if len(workloads) > 1 else "Workload", 3),
        Code("\n".join(line for name, load in workloads.items() for line in _workload(name, load))),
        Paragraph(
            f"The verdict and the bounds in brackets hold with {as_typed(100 * design.confidence)}% confidence, "
            f"one-sided, over all of the gate's looks at its {phrases.count(design.comparisons, 'comparison')}.",
            minor=True,
        ),
        Heading("To repeat this", 3),
        Code(_line(gate, scenario)),
    ]
    return Document(short.title, [*short.blocks, *blocks])
