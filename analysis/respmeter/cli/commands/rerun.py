"""The flags of `respmeter rerun`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from respmeter.cli.commands.help_layout import GroupedFlags
from respmeter.cli.commands.shared_flags import (
    KeepDataOption,
    LabelOption,
    LiveOptions,
    MachineOptions,
    OutOption,
    RunningServerOptions,
    with_flag_groups,
)

app = typer.Typer()


@app.command(cls=GroupedFlags, epilog="\b\nExample:\n  respmeter rerun my-result --out again")
@with_flag_groups
def rerun(
    folder: Annotated[Path, Argument(metavar="DIR", help="The result folder of a study or a gate.")],
    *,
    out: OutOption = None,
    inputs: Annotated[
        list[Path] | None, Option("--input", metavar="FILE", help="A file that the folder lacks. May be repeated.")
    ] = None,
    server: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]PROGRAM", help="Use this program, or URI, for that server. May be repeated."),
    ] = None,
    cores: Annotated[str | None, Option(metavar="LIST", help="Use only these cores, as in 0-3,8.")] = None,
    running: RunningServerOptions,
    label: LabelOption = None,
    keep_data: KeepDataOption = False,
    resume: Annotated[bool, Option("--resume", help="Make only the runs that --out lacks, or that failed.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Check everything, show the plan, and stop.")] = False,
    live: LiveOptions,
    machines: MachineOptions,
) -> None:
    """Repeat a stored study or gate from its folder, and say whether its findings held."""
    from respmeter.cli import rerun as command
    from respmeter.cli import study
    from respmeter.request import Options, for_rerun
    from respmeter.rerun import Replacements
    from respmeter.results.reader import Gate
    from respmeter.text import parse_labels

    exporters = live.exporters()
    given = Replacements(inputs or (), server or (), running.uri or (), running.cacert, cores)
    options = Options(running.permissions(), machines.flags(), parse_labels(label), keep_data)
    with for_rerun(folder, given, options) as (stored, request):
        if dry_run:
            study.dry_run(request, stored.manifest.gate if isinstance(stored, Gate) else None)
        else:
            raise typer.Exit(command.run(stored, request, out, resume, exporters))
