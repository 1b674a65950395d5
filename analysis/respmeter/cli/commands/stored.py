"""The commands on stored results. Each imports what it needs, so that --help stays fast."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from respmeter.cli.commands.help_layout import GroupedFlags
from respmeter.cli.commands.shared_flags import BaselineOption, CoresForOption, LabelOption
from respmeter.errors import UsageError

if TYPE_CHECKING:
    from respmeter.results.reader import Gate, Imported, Study

app = typer.Typer()


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


def _read(folder: Path) -> "Study | Gate | Imported":
    from respmeter.results.reader import read_result

    result = read_result(folder)
    for text in result.damaged:
        _warn(f"damaged and left out: {folder}/{text}")
    return result


@app.command(
    cls=GroupedFlags,
    epilog="\b\nExamples:\n  respmeter report my-result\n  respmeter report tls --baseline native --cores-for 200k",
)
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Result folders.")],
    baseline: BaselineOption = None,
    cores_for: CoresForOption = None,
) -> None:
    """Rebuild the report of each result folder from its stored data."""
    from respmeter.report.publish import publish, with_settings

    for folder in folders:
        print(publish(with_settings(_read(folder), baseline, cores_for)))


@app.command(
    "import",
    cls=GroupedFlags,
    epilog="\b\nExamples:\n  respmeter import 1.csv 2.csv 3.csv --out before\n  respmeter import m.json --out after",
)
def import_(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="Text or CSV of redis-benchmark or valkey-benchmark, text or JSON of memtier_benchmark, or JSON of "
            "respmeter-bench. Files of the same test are repeats.",
        ),
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The result folder. Default: a new one under runs/.")
    ] = None,
    server: Annotated[str | None, Option(metavar="NAME", help="Call the server this.")] = None,
    workload: Annotated[str | None, Option(metavar="NAME", help="Call the workload this.")] = None,
    label: LabelOption = None,
) -> None:
    """Read other tools' results into a result folder."""
    from respmeter.imports.folder import import_files
    from respmeter.report import imported
    from respmeter.report.publish import publish
    from respmeter.report.render import terminal
    from respmeter.results.reader import read_imported
    from respmeter.results.writer import new_folder
    from respmeter.text import parse_labels

    import_files(files, folder := out or new_folder("imported"), server, workload, parse_labels(label))
    page = publish(result := read_imported(folder))
    terminal.show(imported.summary(result))
    print(f"\nReport: {page}")


_FORMATS = """\b
Formats:
  csv             A row per run and test
  slices          CSV with a row per time slice
  json            The rows of csv, as a list of objects
  hlog            HdrHistogram's interval log, in microseconds
  hgrm            Its percentile table, in ms; for several, give --out a folder
  benchstat       Go's benchmark format
  github          github-action-benchmark: throughput (customBiggerIsBetter)
  github-smaller  The same for CPU and latency (customSmallerIsBetter)
  bencher         Bencher Metric Format

\b
Example:
  respmeter export my-result --format csv > runs.csv"""


@app.command(cls=GroupedFlags, epilog=_FORMATS)
def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A result folder.")],
    format_name: Annotated[str, Option("--format", metavar="FORMAT", help="One of those below.")] = "csv",
    out: Annotated[Path | None, Option(metavar="FILE", help="Write here. Default: standard output.")] = None,
    server: Annotated[str | None, Option(metavar="NAME", help="Only this server.")] = None,
    setup: Annotated[str | None, Option(metavar="CLIENT-SERVER", help="Only this setup.")] = None,
    workload: Annotated[str | None, Option(metavar="NAME", help="Only this workload.")] = None,
    test: Annotated[str | None, Option(metavar="NAME", help="Only this test.")] = None,
    repeat: Annotated[str | None, Option(metavar="N", help="Only this repeat.")] = None,
    ratio: Annotated[
        bool, Option("--ratio", help="Of a gate: candidate over baseline, for github, github-smaller or bencher.")
    ] = False,
) -> None:
    """Write stored results in another format."""
    from respmeter.report.exports import FORMATS, WITH_WARNINGS, hgrm, render_ratios
    from respmeter.results.selection import select
    from respmeter.results.writer import write_whole

    wanted = {"server": server, "setup": setup, "workload": workload, "test": test, "repeat": repeat}
    if (name := format_name.lower().lstrip(".")) not in FORMATS:
        raise UsageError(f"--format: there is no {format_name!r}; expected one of {', '.join(FORMATS)}")
    result = _read(folder)
    if failed := [str(run.number) for run in result.runs if run.failure]:
        _warn(f"these runs failed and have no rows: {', '.join(failed)}")
    measurements = select(result.measurements, wanted)
    if name not in WITH_WARNINGS and (warnings := {warning.name for each in measurements for warning in each.warnings}):
        _warn(f"these results carry warnings, which their report explains: {', '.join(sorted(warnings))}")
    if out and name == "hgrm" and not ratio and (out.is_dir() or not (out.suffix or out.exists())):
        for file, text in hgrm.files(measurements).items():
            write_whole(out / file, text)
            print(out / file)
        return
    text = render_ratios(name, result, wanted) if ratio else FORMATS[name](measurements)
    if out:
        write_whole(out, text)
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(errors="replace"))  # UTF-8 in any locale


@app.command(cls=GroupedFlags, epilog="\b\nExample:\n  respmeter compare last-week today")
def compare(
    a: Annotated[Path, Argument(metavar="A", help="The earlier result.")],
    b: Annotated[Path, Argument(metavar="B", help="The later one.")],
) -> None:
    """Compare two stored or imported results, with intervals."""
    from respmeter.report.compare.page import compare as compare_results
    from respmeter.report.compare.page import read_comparable
    from respmeter.report.render import terminal

    terminal.show(compare_results(read_comparable(a), read_comparable(b)))
