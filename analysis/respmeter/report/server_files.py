"""What became of the user's redis.conf and snapshot."""

from collections.abc import Iterable, Sequence

from respmeter.report import phrases
from respmeter.report.render.document import Block, Heading, Paragraph, text_table
from respmeter.results.model import Environment, RunRecord, SnapshotLoad


def _range(values: Iterable[float], form: str = ",") -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(format(value, form) for value in (ordered[0], ordered[-1])))


def _sentence(loads: Sequence[SnapshotLoad]) -> str:
    expired = [load.expired for load in loads if load.expired is not None]
    gone = f"{_range(expired)} more had expired since it was taken" if expired else "expired ones were not counted"
    if expired and not any(expired):
        gone = "none had expired"
    seconds = _range((load.seconds for load in loads), ",.2f")
    return f"started with {_range(load.keys for load in loads)} keys from the snapshot, in {seconds} s; {gone}."


def snapshots(runs: Sequence[RunRecord]) -> list[Block]:
    loads: dict[str, list[SnapshotLoad]] = {}
    for run in runs:
        if run.snapshot:
            loads.setdefault(run.server, []).append(run.snapshot)
    return [
        Paragraph(f"{name if len(loads) > 1 else 'The server'} {_sentence(found)}", minor=True)
        for name, found in sorted(loads.items())
    ]


def details(found: Environment, runs: Sequence[RunRecord]) -> list[Block]:
    blocks = snapshots(runs)
    for path, directives in found.overridden.items():
        changes = f"except for {phrases.count(len(directives), 'directive')}" if directives else "as it is"
        blocks.append(Paragraph(f"{path} was used {changes}. Each run's server.conf shows what the server was given."))
        if directives:
            blocks.append(text_table(["Overridden", "Why"], [[one.directive, one.reason] for one in directives]))
    return [Heading("Your configuration and data"), *blocks] if blocks else []
