"""The flags of `respmeter history`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from respmeter.cli.commands.help_layout import GroupedFlags

app = typer.Typer()


@app.command(cls=GroupedFlags, epilog="\b\nExample:\n  respmeter history nightly/* --out trend")
def history(
    folders: Annotated[
        list[Path],
        Argument(
            metavar="DIR...",
            readable=False,  # what cannot be read is a gap
            help="Results of gates, studies or imports. Those whose commit's date is known are sorted by it.",
        ),
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For report.html and history.json. Default: a new one under runs/.")
    ] = None,
) -> None:
    """Follow many results over time, and find where performance changed."""
    from respmeter.cli import history as command

    command.run(folders, out)
