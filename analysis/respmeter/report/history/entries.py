"""One result as a history sees it: its figures, its commit, and the conditions under which it was measured."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.report.compare.differences import workload_facts
from respmeter.report.history.points import Point, read_figures
from respmeter.results.imported import ImportManifest
from respmeter.results.model import GateManifest, Manifest
from respmeter.results.reader import read_manifest, read_manifest_table
from respmeter.scenario.gate import BASELINE, CANDIDATE

Facts = Mapping[str, str]


@dataclass(frozen=True)
class Entry:
    folder: Path
    gap: str = ""  # why it has no points
    points: Sequence[Point] = ()
    is_gate: bool = False
    date: datetime | None = None  # of its commit
    commits: Mapping[str, str] = field(default_factory=dict)  # by server
    machine: Facts = field(default_factory=dict)
    workloads: Mapping[str, Facts] = field(default_factory=dict)  # by name
    baseline: Facts = field(default_factory=dict)  # of a gate
    digests: Mapping[str, str] = field(default_factory=dict)  # of the programs, by server
    configs: Mapping[str, Facts] = field(default_factory=dict)  # by server
    scenario: str = ""  # its name
    flags: Sequence[str] = ()
    build: Mapping[str, str] = field(default_factory=dict)  # by flag

    @property
    def name(self) -> str:
        return self.folder.absolute().name


def _date(text: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        found = datetime.fromisoformat(text)
        return (found if found.tzinfo else found.replace(tzinfo=UTC)).astimezone(UTC)
    return None


def _machine(manifest: Manifest | GateManifest) -> Facts:
    found, machine = manifest.environment, manifest.environment.machine
    # Older results do not name a setting that is none, and are of the same machine all the same.
    return {name: value for name, value in machine.settings.items() if value != "none"} | {
        "CPU": machine.cpu,
        "cores": f"{len(machine.usable_cores)} of {machine.cores}",
        "memory": f"{machine.memory_bytes / 2**30:.0f} GiB",  # the kernel's own share varies from boot to boot
        "system": machine.system,
        "kernel": machine.kernel,
        "other machines": ", ".join(one.machine.cpu for one in found.stations) or "none",
        "placement": manifest.plan.cores.model_dump_json(),
    }


def _workload(manifest: Manifest | GateManifest, name: str) -> Facts:
    in_turns = isinstance(manifest, Manifest) and manifest.in_turns(name)
    facts = workload_facts(manifest, name) | {"runs": "in turns" if in_turns else "whole"}
    return facts | {"TLS": manifest.plan.tls.model_dump_json()}


def _of_own(entry: Entry, manifest: Manifest | GateManifest) -> Entry:
    plan, found = manifest.plan, manifest.environment
    commits = {server: revision.commit.hash for server, revision in found.revisions.items()}
    dates = [
        _date(one.commit.date) for server, one in found.revisions.items() if not entry.is_gate or server == CANDIDATE
    ]
    configs = {name: {key: str(value) for key, value in one.config.items()} for name, one in plan.servers.items()}
    baseline: dict[str, str] = {}
    if isinstance(manifest, GateManifest):
        # The same source has another build id on each machine that builds it.
        program = commits.get(BASELINE) or re.sub(r" build=\w+", "", found.programs[f"server {BASELINE}"])
        baseline = {"program": program, **configs[BASELINE]}
    return replace(
        entry,
        date=max(filter(None, dates), default=entry.date),
        commits={**entry.commits, **commits},
        machine=_machine(manifest),
        workloads={name: _workload(manifest, name) for name in plan.workloads},
        baseline=baseline,
        digests={name: found.digests.get(f"server {name}", "") for name in plan.servers},
        configs=configs,
        scenario=plan.name,
        flags=manifest.flags,
        build=plan.build.flags if plan.build else {},
    )


def _of_import(entry: Entry, manifest: ImportManifest) -> Entry:
    workloads = {run.workload: {"tool": manifest.tools[run.file], **run.figures.settings} for run in manifest.runs}
    return replace(entry, workloads=workloads)


def read_entry(folder: Path) -> Entry:
    """What cannot be read is a gap."""
    try:
        if not folder.exists():
            return Entry(folder, "it is missing")
        kind = read_manifest_table(folder).get("kind")
        manifest: Manifest | GateManifest | ImportManifest = (
            read_manifest(folder, ImportManifest)
            if kind == "import"
            else read_manifest(folder, GateManifest)
            if kind == "gate"
            else read_manifest(folder, Manifest)
        )
        figures = read_figures(folder)
    except (UsageError, OSError) as error:
        return Entry(folder, str(error))
    labels = manifest.labels
    commits = {point.server: labels["commit"] for point in figures.points if "commit" in labels}
    entry = Entry(folder, figures.gap, figures.points, kind == "gate", _date(labels.get("date", "")), commits)
    return _of_import(entry, manifest) if isinstance(manifest, ImportManifest) else _of_own(entry, manifest)


def in_order(entries: Sequence[Entry]) -> list[Entry]:
    """Those with a date are sorted among themselves, and the others keep their places."""
    dated = iter(sorted((entry for entry in entries if entry.date), key=lambda entry: entry.date or datetime.min))
    return [next(dated) if entry.date else entry for entry in entries]


def with_builds(entries: Sequence[Entry]) -> list[Entry]:
    """Tells apart baselines that have one version and no commit.

    A digest alone would not do: the same source gets a new one on a new machine, and where it is built every night.
    """
    told: list[Entry] = []
    earlier: list[Entry] = []
    build = ""
    for entry in entries:
        if (digest := entry.digests.get(BASELINE)) and entry.baseline and BASELINE not in entry.commits:
            last = [one.digests[BASELINE] for one in earlier[-2:]]
            is_new = bool(last) and digest != last[-1]
            was_kept = len(last) == 2 and last[0] == last[1] and entry.machine == earlier[-1].machine
            if not last or (is_new and (was_kept or digest == earlier[-1].digests[CANDIDATE])):
                build = digest[:12]
            earlier.append(entry)
            entry = replace(entry, baseline={**entry.baseline, "build": build})
        told.append(entry)
    return told
