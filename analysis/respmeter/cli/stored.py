"""Commands that work on stored results."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.results.reader import Gate, Imported, Study, read_result
from respmeter.results.selection import select
from respmeter.results.writer import write_whole


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


def _read(folder: Path) -> Study | Gate | Imported:
    result = read_result(folder)
    for text in result.damaged:
        _warn(f"damaged and left out: {folder}/{text}")
    return result


def report(folders: Sequence[Path]) -> None:
    from respmeter.report.publish import publish

    for folder in folders:
        print(publish(_read(folder)))


def _comparable(folder: Path) -> Study | Imported:
    if isinstance(result := read_result(folder), Gate):
        raise UsageError(f"{folder} holds the result of a gate, which is a comparison already; see its report")
    return result


def compare(a: Path, b: Path) -> None:
    from respmeter.report import terminal
    from respmeter.report.compare import compare as compare_results

    terminal.show(compare_results(_comparable(a), _comparable(b)))


def import_(files: Sequence[Path], out: Path | None, server: str | None, workload: str | None) -> None:
    from respmeter.cli.study import new_folder
    from respmeter.imports.folder import import_files
    from respmeter.report import imported, terminal
    from respmeter.report.publish import publish
    from respmeter.results.reader import read_imported

    import_files(files, folder := out or new_folder("imported"), server, workload)
    page = publish(result := read_imported(folder))
    terminal.show(imported.summary(result))
    print(f"\nReport: {page}")


def export(folder: Path, format_name: str, out: Path | None, wanted: Mapping[str, str | None]) -> None:
    from respmeter.report.exports import FORMATS, WITH_WARNINGS, hgrm

    if (name := format_name.lower().lstrip(".")) not in FORMATS:
        raise UsageError(f"--format: there is no {format_name!r}; expected one of {', '.join(FORMATS)}")
    result = _read(folder)
    if failed := [str(run.number) for run in result.runs if run.failure]:
        _warn(f"these runs failed and have no rows: {', '.join(failed)}")
    measurements = select(result.measurements, wanted)
    if name not in WITH_WARNINGS and (doubts := {doubt.name for each in measurements for doubt in each.warnings}):
        _warn(f"these results carry warnings, which their report explains: {', '.join(sorted(doubts))}")
    if not out:
        sys.stdout.flush()
        sys.stdout.buffer.write(FORMATS[name](measurements).encode(errors="replace"))  # UTF-8 in any locale
    elif name == "hgrm" and (out.is_dir() or not (out.suffix or out.exists())):
        for file, text in hgrm.files(measurements).items():
            write_whole(out / file, text)
            print(out / file)
    else:
        write_whole(out, FORMATS[name](measurements))
