"""The commands on stored results, and their flags."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


@app.command()
def report(folders: Annotated[list[Path], Argument(metavar="DIR...", help="Result folders.")]) -> None:
    """Rebuild the report of each result folder from its stored data."""
    from respmeter.cli import stored

    stored.report(folders)


@app.command(epilog="\b\nExample:\n  respmeter export my-result --format csv > runs.csv")
def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A result folder.")],
    format_name: Annotated[str, Option("--format", metavar="FORMAT", help="csv: a row per run and test.")] = "csv",
    out: Annotated[Path | None, Option(metavar="FILE", help="Write here. Default: standard output.")] = None,
) -> None:
    """Write stored results in another format."""
    from respmeter.cli import stored

    stored.export(folder, format_name, out)


@app.command()
def compare(
    a: Annotated[Path, Argument(metavar="A", help="The earlier result.")],
    b: Annotated[Path, Argument(metavar="B", help="The later one.")],
) -> None:
    """Compare two stored results, with intervals."""
    from respmeter.cli import stored

    stored.compare(a, b)
