"""Commands that work on stored results."""

import sys
from collections.abc import Sequence
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.results.reader import read_manifest_table, read_runs, read_study
from respmeter.results.writer import write_whole


def _warn_of_damage(folder: Path, damaged: Sequence[str]) -> None:
    for text in damaged:
        print(f"warning: damaged and left out: {folder}/{text}", file=sys.stderr)


def report(folders: Sequence[Path]) -> None:
    from respmeter.report import study as study_report
    from respmeter.report.publish import publish

    for folder in folders:
        study = read_study(folder)
        _warn_of_damage(folder, study.damaged)
        print(publish(study_report.report(study), folder))


def export(folder: Path, format_name: str, out: Path | None) -> None:
    from respmeter.report.exports import FORMATS

    if format_name.lower() not in FORMATS:
        raise UsageError(f"--format: there is no {format_name!r}; expected one of {', '.join(FORMATS)}")
    read_manifest_table(folder)
    runs, measurements, damaged = read_runs(folder)
    _warn_of_damage(folder, damaged)
    if failed := [str(run.number) for run in runs if run.failure]:
        print(f"warning: these runs failed and have no rows: {', '.join(failed)}", file=sys.stderr)
    text = FORMATS[format_name.lower()](measurements)
    if out:
        write_whole(out, text)
    else:
        sys.stdout.write(text)
