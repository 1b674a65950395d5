"""The generator's records of one run, as memtier's layouts need them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from respmeter.results.generator.records import Slice, Summary
from respmeter.results.sources import read_records


@dataclass(frozen=True)
class Run:
    slices: list[Slice]  # of a second each
    total: Summary


def read_runs(path: Path) -> list[Run]:
    """Empty if the generator could not connect, measured nothing, or was killed."""
    try:
        records = list(read_records(path))
        slices = [Slice.model_validate(record) for record in records if record["type"] == "slice"]
        return [Run(slices, Summary.model_validate(record)) for record in records if record["type"] == "summary"]
    except ValueError:
        return []


def groups(runs: Sequence[Run], own_commands: bool) -> dict[str, list[str]]:
    """The generator's commands under memtier's names. Without --command, every write is SET and every read GET."""
    names = dict.fromkeys(name for run in runs for name in run.total.commands)
    if own_commands:
        return {name: [name] for name in names}
    return {group: [name for name in names if group in name] for group in ("SET", "GET", "WAIT")}
