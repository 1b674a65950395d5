"""Where the CPU went in the runs under perf: shares by kind of work, and flame graphs."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from respmeter.report import flames, phrases
from respmeter.report.grid import Grid, Variant
from respmeter.report.render import canvas
from respmeter.report.render.document import Block, Bullets, Cell, Code, Heading, Paragraph, Table
from respmeter.results.model import ROLES, SERVER_SIDE
from respmeter.results.reader import Profile

TLS = "TLS"
NETWORK = "Kernel network path"
REST = "Everything else"
COLOURS = {TLS: "#f4a259", NETWORK: "#8fc1e3", REST: "#d5d9cf"}

_TLS_FRAME = re.compile(r"lib(ssl|crypto)\b|.*`(SSL|EVP|CRYPTO|OPENSSL|ERR)_")
_NETWORK_FRAME = re.compile(r"_*(tcp|ip|inet|sock|net_rx|netif|skb|dev_queue|sys_(send|recv|accept|connect))\w*_\[k\]")


def kind_of(frames: Sequence[str]) -> str:
    """A send from inside OpenSSL is the kernel's work, not TLS's."""
    if any(_NETWORK_FRAME.match(frame) for frame in frames):
        return NETWORK
    in_kernel = bool(frames) and frames[-1].endswith("_[k]")
    return TLS if not in_kernel and any(_TLS_FRAME.match(frame) for frame in frames) else REST


def shares(stacks: Mapping[str, int]) -> dict[str, float]:
    samples: Counter[str] = Counter()
    for stack, count in stacks.items():
        samples[kind_of(stack.split(";"))] += count
    return {kind: samples[kind] / samples.total() for kind in COLOURS}


def _profiled(grid: Grid) -> Iterator[tuple[Variant, Profile, list[str]]]:
    """In the plan's order, each with its roles that have samples."""
    found = {(each.run.workload, grid.variant(each.run.server, each.run.setup)): each for each in grid.study.profiles}
    for workload in grid.plan.workloads:
        for variant in grid.variants:
            if profile := found.get((workload, variant)):
                yield variant, profile, [role for role in ROLES if profile.stacks.get(role)]


def _first_workload(grid: Grid) -> list[tuple[Variant, Profile, list[str]]]:
    profiled = list(_profiled(grid))
    sides = [
        (variant, profile, [role for role in roles if role in SERVER_SIDE]) for variant, profile, roles in profiled
    ]
    return [entry for entry in sides if entry[2] and entry[1].run.workload == profiled[0][1].run.workload]


def opening(grid: Grid) -> list[Block]:
    sentences = []
    for variant, profile, roles in _first_workload(grid):
        found = shares(sum((Counter(profile.stacks[role]) for role in roles), Counter()))
        sentences.append(
            f"With {variant.label}, the server's side spends {phrases.percent(found[TLS])} of its CPU in TLS and "
            f"{phrases.percent(found[NETWORK])} in the kernel's network path ({profile.run.workload})."
        )
    return [Heading("Profiles", 3), Bullets(sentences)] if sentences else []


def _label(frame: str) -> str:
    return frame.removesuffix("`?").rpartition("`")[2].removesuffix("_[k]")


def flame_graph(stacks: Mapping[str, int]) -> Figure:
    total = sum(stacks.values())
    widths = {tuple(stack.split(";")): count / total for stack, count in stacks.items()}
    figure = canvas.new_figure(1)
    height = flames.draw(figure.add_subplot(), widths, lambda frames: COLOURS[kind_of(frames)], _label)
    figure.set_figheight(flames.INCHES_PER_FRAME * height + 0.5)
    canvas.legend(figure, [(Patch(color=colour), kind) for kind, colour in COLOURS.items()])
    return figure


def details(grid: Grid) -> list[Block]:
    if not grid.study.profiles:
        return []
    rows = [
        [
            *map(Cell, (profile.run.workload, variant.label, role.replace("_", " "))),
            *(Cell(phrases.percent(share)) for share in shares(profile.stacks[role]).values()),
            Cell(f"{sum(profile.stacks[role].values()):,}"),
        ]
        for variant, profile, roles in _profiled(grid)
        for role in roles
    ]
    note = (
        "From extra runs under perf, which are in no other figure. Flame graphs are drawn for the server's side of "
        "the first workload; the folded stacks of all are under profiles/."
    )
    blocks: list[Block] = [
        Heading("Profiles"),
        Paragraph(note, minor=True),
        Table(["Workload", "Variant", "Process", *COLOURS, "Samples"], rows, 3),
    ]
    for profile in (profile for profile in grid.study.profiles if profile.run.failure):
        blocks += [Paragraph(f"The profile of run {profile.run.number} failed:"), Code(profile.run.failure or "")]
    for variant, profile, roles in _first_workload(grid):
        for role in roles:
            title = f"{variant.label}: {role.replace('_', ' ')}"
            name = f"flame-{profile.run.number:04}-{role}"
            blocks += [
                Heading(title, 3),
                canvas.draw(partial(flame_graph, profile.stacks[role]), name, f"Flame graph of {title}"),
            ]
    return blocks
