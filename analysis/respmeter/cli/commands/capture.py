"""The flags of `respmeter capture`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from respmeter.cli.commands.help_layout import GroupedFlags

app = typer.Typer()


@app.command(
    cls=GroupedFlags,
    epilog="MONITOR slows the server while it runs, and the files hold real keys and values.\n\n"
    "\b\nExample:\n  respmeter capture --uri redis://cache.example:6379 --duration 10 --out my-service",
)
def capture(
    uri: Annotated[
        str, Option("--uri", metavar="URI", help="The running server. Its password may be in REDISCLI_AUTH instead.")
    ],
    duration: Annotated[str, Option(metavar="TIME", help="How long to record, as in 10 or 2m.")] = "10",
    max_size: Annotated[str, Option(metavar="SIZE", help="Stop early when the capture is this large.")] = "1g",
    cacert: Annotated[str | None, Option(metavar="FILE", help="Trust this CA for a rediss:// URI.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder. Default: a new one under runs/.")] = None,
) -> None:
    """Record a running server's traffic and settings, as a scenario."""
    from respmeter.cli import capture as command

    command.run(uri, cacert, duration, max_size, out)
