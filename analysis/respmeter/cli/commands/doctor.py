"""The flags of `respmeter doctor`."""

import typer

app = typer.Typer()


@app.command(epilog="Exit status: 1 if nothing can be measured, else 0.\n\n\b\nExample:\n  respmeter doctor")
def doctor() -> None:
    """Show what is installed, missing, or a source of noise."""
    from respmeter.cli import doctor as command

    raise typer.Exit(command.run())
