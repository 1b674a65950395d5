"""The parts of a report that say how far to trust it, and how to repeat it."""

import shlex
from collections.abc import Callable, Mapping, Sequence

from respmeter.report import cautions, machines, phrases, server_files
from respmeter.report.render.document import Block, Bullets, Code, Heading, Paragraph, text_table
from respmeter.results.measurement import Measurement
from respmeter.results.model import (
    CLIENT_TERMINATOR,
    SERVER,
    SERVER_TERMINATOR,
    Environment,
    GateManifest,
    Manifest,
    ResultWarning,
    RunRecord,
)
from respmeter.scenario.setups import Setup

MOST_FAILURES_SHOWN = 10
# What a planned fault is bound to cause, and the report measures.
_WITH_FAULTS = (
    "connection_lost",
    "error_replies",
    "latency_lower_bound",
    "rate_not_reached",
    "clients_waiting",
    "short_waits",
)
MOST_PLACES_SHOWN = 6

Namer = Callable[[RunRecord], str]


def labels(given: Mapping[str, str]) -> list[Block]:
    text = ", ".join(f"{name}={value}" for name, value in given.items())
    return [Paragraph(f"Labels: {text}", minor=True)] if given else []


def warnings_by_kind(measurements: Sequence[Measurement]) -> dict[str, list[tuple[Measurement, ResultWarning]]]:
    kinds: dict[str, list[tuple[Measurement, ResultWarning]]] = {}
    for measurement in measurements:
        expected = _WITH_FAULTS if any(step.node for step in measurement.window.steps) else ()
        for warning in (one for one in measurement.warnings if one.name not in expected):
            kinds.setdefault(warning.name, []).append((measurement, warning))
    return dict(sorted(kinds.items()))


def warning_lines(measurements: Sequence[Measurement], name: Namer) -> list[str]:
    """One line for each kind of warning."""
    lines = cautions.of_whole(measurements)
    for kind, found in warnings_by_kind(measurements).items():
        places = sorted({name(measurement.run) for measurement, _ in found})
        if len(places) > MOST_PLACES_SHOWN:
            places = [*places[:MOST_PLACES_SHOWN], f"{len(places) - MOST_PLACES_SHOWN} more"]
        first = found[0][1]
        lines.append(
            f"{kind}, in {len(found)} of {phrases.count(len(measurements), 'test')} ({'; '.join(places)}). "
            f"{first.message} {first.remedy}"
        )
    return lines


def troubles(
    runs: Sequence[RunRecord], measurements: Sequence[Measurement], damaged: Sequence[str], name: Namer
) -> list[Block]:
    lines = warning_lines(measurements, name) + [f"Damaged and left out: {text}" for text in damaged]
    by_cause: dict[str, list[RunRecord]] = {}
    for run in runs:
        if run.failure:
            by_cause.setdefault(run.cause, []).append(run)
    failed = list(by_cause.values())
    blocks: list[Block] = [Heading("Warnings"), Bullets(lines, alarming=True) if lines else Paragraph("None.")]
    if failed:
        blocks.append(Heading("Failed runs"))
    for run, *others in failed[:MOST_FAILURES_SHOWN]:
        blocks += [Paragraph(f"Run {run.number} ({name(run)}, repeat {run.repeat}) failed:"), Code(run.failure or "")]
        if others:
            names = "; ".join(dict.fromkeys(map(name, others)))
            blocks.append(Paragraph(f"The same cause cost {phrases.count(len(others), 'more run')}: {names}."))
    if more := sum(map(len, failed[MOST_FAILURES_SHOWN:])):
        blocks.append(Paragraph(f"{more} more failed; each has its cause in its run.json."))
    return blocks


def _tls_libraries(runs: Sequence[RunRecord]) -> list[list[str]]:
    users: dict[str, set[str]] = {}
    for run in runs:
        setup = Setup.parse(run.setup)
        names = {SERVER: run.server, SERVER_TERMINATOR: setup.server, CLIENT_TERMINATOR: setup.client}
        for role, library in run.tls_libraries.items():
            users.setdefault(library, set()).add(names.get(role, f"the {role}"))
    text = "; ".join(f"{library} in {phrases.listing(sorted(names))}" for library, names in sorted(users.items()))
    return [["TLS libraries", text]] if users else []


def environment(found: Environment, runs: Sequence[RunRecord], measurements: Sequence[Measurement] = ()) -> list[Block]:
    machine = found.machine
    rows = [
        ["CPU", f"{machine.cpu}, {phrases.count(machine.cores, 'core')}"],
        ["Memory", phrases.size(machine.memory_bytes)],
        ["System", f"{machine.system}, kernel {machine.kernel}"],
        *([name, version] for name, version in found.programs.items()),
        *([f"Commit of {name}", f"{one.commit.title}, {one.commit.date}"] for name, one in found.revisions.items()),
    ]
    if negotiated := sorted({f"{run.tls_version}, {run.tls_cipher}" for run in runs if run.tls_version}):
        rows.append(["TLS negotiated", "; ".join(negotiated)])
        if groups := sorted({run.tls_group for run in runs if run.tls_group}):
            users = {group: sorted({run.setup for run in runs if run.tls_group == group}) for group in groups}
            rows.append(["Key exchange", "; ".join(f"{one} with {', '.join(users[one])}" for one in groups)])
        rows += _tls_libraries(runs)
        speed = found.openssl_speed
        rates = (
            [f"{phrases.size(rate)}/s in blocks of {size:,} bytes" for size, rate in speed.bytes_per_second.items()]
            if speed
            else []
        )
        rows.append(["openssl speed", f"{speed.cipher}: {phrases.listing(rates)}" if speed else "not measured"])
    if not found.stations and (cores := {role: used for run in runs for role, used in run.cores.items()}):
        rows.append(
            [
                "Cores",
                "; ".join(f"{role.replace('_', ' ')} on {','.join(map(str, used))}" for role, used in cores.items()),
            ]
        )
    rows.append(["Settings", "; ".join(f"{name} {value}" for name, value in machine.settings.items())])
    return [
        *server_files.details(found, runs),
        *machines.details(found, measurements),
        Heading("Environment"),
        text_table(["Item", "Value"], rows),
    ]


def rerun(manifest: Manifest | GateManifest, *also: str) -> list[Block]:
    """The command that measures again, with what the folder does not hold. `also` are more commands to show."""
    words = ["respmeter", "rerun", ".", "--out", "../again"]
    running = {name: server.uris for name, server in manifest.plan.servers.items() if server.uris}
    words += [word for name, uris in running.items() for uri in uris for word in ("--server", f"{name}={uri}")]
    needs = [
        f"The {file.role} {file.path} is not in the folder. If it has moved, add --input FILE."
        for file in manifest.files
        if not file.kept
    ]
    needs += ["Add the running server's password to its URI, and any flag that allowed writes."] * bool(running)
    needs += ["Add the flags that name the machines."] * bool(manifest.environment.stations)
    flags = [f"The scenario was run with {shlex.join(manifest.flags)}."] * bool(manifest.flags)
    return [Code("\n".join([shlex.join(words), *also])), *[Paragraph(" ".join(needs + flags))] * bool(needs + flags)]


def commands(runs: Sequence[RunRecord], workloads: Sequence[str]) -> list[Block]:
    """One run of each workload with TLS in the generator, and one without."""
    lines: list[str] = []
    for workload in workloads:
        examples = {
            "--tls" in run.commands[-1]: run for run in reversed(runs) if run.workload == workload and run.commands
        }
        for _, run in sorted(examples.items()):
            lines += [
                f"# {' '.join(workload.splitlines())}, {run.setup}, run {run.number}",
                *map(shlex.join, run.commands),
                "",
            ]
    note = (
        "The generator's command lines, any prefill first. Each run's own are in runs/NUMBER/run.json, beside the "
        "daemons' configs and logs."
    )
    return [Paragraph(note), Code("\n".join(lines).rstrip())] if lines else []
