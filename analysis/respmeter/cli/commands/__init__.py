"""The commands. Each module declares its own flags, and imports its work only when called, so that --help is quick."""

from typing import Annotated, Any

import typer
from typer import Option

from respmeter.cli.commands import bisect, capture, catalogue, doctor, gate, generator, history, rerun, run, stored
from respmeter.cli.commands.help_layout import GroupedCommands
from respmeter.cli.exits import explain


class _Commands(GroupedCommands):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (OSError, EOFError) as error:  # Typer would take these for the terminal's, and exit with 1
            raise explain(error) from error


app = typer.Typer(
    cls=_Commands,
    help="Measures what a choice costs a Redis-protocol server.\n\nStart with: respmeter run tls-matrix --quick",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"max_content_width": 100},
)

for _module in (run, rerun, capture, catalogue, doctor, gate, bisect, generator, stored, history):
    app.add_typer(_module.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"respmeter {version('respmeter')}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass
