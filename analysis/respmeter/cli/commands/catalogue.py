"""The flags of `respmeter list` and `respmeter copy`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from respmeter.cli.commands import completion
from respmeter.cli.commands.help_layout import GroupedFlags

app = typer.Typer()


@app.command("list", epilog="\b\nExample:\n  respmeter list")
def list_scenarios() -> None:
    """List the shipped scenarios, each with its question."""
    from respmeter.cli import catalogue

    catalogue.show()


@app.command(cls=GroupedFlags, epilog="\b\nExample:\n  respmeter copy tls-matrix my-study.toml")
def copy(
    scenario: Annotated[
        str,
        Argument(metavar="SCENARIO", help="A name from `respmeter list`.", autocompletion=completion.shipped_scenarios),
    ],
    target: Annotated[Path | None, Argument(metavar="FILE", help="Default: SCENARIO.toml here.")] = None,
) -> None:
    """Copy a shipped scenario, to edit it."""
    from respmeter.cli import catalogue

    catalogue.copy(scenario, target)
