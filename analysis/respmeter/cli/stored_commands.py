"""The commands on stored results, and their flags."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


@app.command(epilog="\b\nExample:\n  respmeter report my-result")
def report(folders: Annotated[list[Path], Argument(metavar="DIR...", help="Result folders.")]) -> None:
    """Rebuild the report of each result folder from its stored data."""
    from respmeter.cli import stored

    stored.report(folders)


@app.command(
    "import",
    epilog="\b\nExamples:\n  respmeter import 1.csv 2.csv 3.csv --out before\n  respmeter import m.json --out after",
)
def import_(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="CSV of redis-benchmark or valkey-benchmark, or JSON of memtier_benchmark or respmeter-bench. "
            "Files of the same test "
            "are repeats.",
        ),
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The result folder. Default: a new one under runs/.")
    ] = None,
    server: Annotated[str | None, Option(metavar="NAME", help="Call the server this.")] = None,
    workload: Annotated[str | None, Option(metavar="NAME", help="Call the workload this.")] = None,
) -> None:
    """Read other tools' results into a result folder."""
    from respmeter.cli import stored

    stored.import_(files, out, server, workload)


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


@app.command(epilog=_FORMATS)
def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A result folder.")],
    format_name: Annotated[str, Option("--format", metavar="FORMAT", help="One of those below.")] = "csv",
    out: Annotated[Path | None, Option(metavar="FILE", help="Write here. Default: standard output.")] = None,
    server: Annotated[str | None, Option(metavar="NAME", help="Only this server.")] = None,
    setup: Annotated[str | None, Option(metavar="CLIENT-SERVER", help="Only this setup.")] = None,
    workload: Annotated[str | None, Option(metavar="NAME", help="Only this workload.")] = None,
    test: Annotated[str | None, Option(metavar="NAME", help="Only this test.")] = None,
    repeat: Annotated[str | None, Option(metavar="N", help="Only this repeat.")] = None,
) -> None:
    """Write stored results in another format."""
    from respmeter.cli import stored

    wanted = {"server": server, "setup": setup, "workload": workload, "test": test, "repeat": repeat}
    stored.export(folder, format_name, out, wanted)


@app.command(epilog="\b\nExample:\n  respmeter compare last-week today")
def compare(
    a: Annotated[Path, Argument(metavar="A", help="The earlier result.")],
    b: Annotated[Path, Argument(metavar="B", help="The later one.")],
) -> None:
    """Compare two stored or imported results, with intervals."""
    from respmeter.cli import stored

    stored.compare(a, b)
