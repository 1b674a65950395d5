"""Commands that work on stored results."""

import sys
from collections.abc import Sequence
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.results.reader import Study, read_result, read_study
from respmeter.results.writer import write_whole


def _warn_of_damage(folder: Path, damaged: Sequence[str]) -> None:
    for text in damaged:
        print(f"warning: damaged and left out: {folder}/{text}", file=sys.stderr)


def report(folders: Sequence[Path]) -> None:
    from respmeter.report.publish import publish_gate, publish_study

    for folder in folders:
        result = read_result(folder)
        _warn_of_damage(folder, result.damaged)
        print(publish_study(result) if isinstance(result, Study) else publish_gate(result))


def compare(a: Path, b: Path) -> None:
    from respmeter.report import terminal
    from respmeter.report.compare import compare as compare_studies

    terminal.show(compare_studies(read_study(a), read_study(b)))


def export(folder: Path, format_name: str, out: Path | None) -> None:
    from respmeter.report.exports import FORMATS

    if format_name.lower() not in FORMATS:
        raise UsageError(f"--format: there is no {format_name!r}; expected one of {', '.join(FORMATS)}")
    result = read_result(folder)
    _warn_of_damage(folder, result.damaged)
    if failed := [str(run.number) for run in result.runs if run.failure]:
        print(f"warning: these runs failed and have no rows: {', '.join(failed)}", file=sys.stderr)
    text = FORMATS[format_name.lower()](result.measurements)
    if out:
        write_whole(out, text)
    else:
        sys.stdout.write(text)
