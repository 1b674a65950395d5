"""The flags of `respmeter bisect`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from respmeter.cli.commands import completion
from respmeter.cli.commands.one_line import OneLineCommand, source
from respmeter.cli.commands.shared_flags import LiveOptions, MachineOptions, ScenarioOptions, with_flag_groups

app = typer.Typer()

BISECT_HELP_END = """\b
Exit status: 0 a culprit or no regression, 2 bad usage, 3 cannot tell, 4 could not measure.
After an interruption, repeat the command to go on.

\b
Examples:
  respmeter bisect 7.4.0 unstable --build 'make -j4' --program src/redis-server
  respmeter bisect HEAD~50 HEAD --build 'make -j4' --program src/redis-server -- -P 16 HMSET h f v"""


@app.command(cls=OneLineCommand, epilog=BISECT_HELP_END)
@with_flag_groups
def bisect(
    context: typer.Context,
    good: Annotated[str, Argument(metavar="GOOD", help="A commit from before the regression.")],
    bad: Annotated[str, Argument(metavar="BAD", help="A later commit that has it.")],
    scenario: Annotated[
        str | None,
        Argument(
            metavar="SCENARIO",
            help="A TOML file, a YAML suite, or a shipped scenario. Default: gate, without TLS.",
            autocompletion=completion.scenarios,
        ),
    ] = None,
    *,
    options: ScenarioOptions,
    config: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A directive for the servers. May be repeated.")
    ] = None,
    tolerance: Annotated[
        list[str] | None,
        Option(metavar="[METRIC=]PERCENT", help="Seek only a regression beyond this. Default: 2%."),
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option("--metric", metavar="NAME", help="Compare memory, p99 or instructions, as the gate does."),
    ] = None,
    time_budget: Annotated[str | None, Option(metavar="TIME", help="For each comparison. Default: 10m.")] = None,
    explain: Annotated[bool, Option(help="Say which functions the culprit made slower.")] = True,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder for the steps. Default: under runs/.")] = None,
    resume: Annotated[bool, Option("--resume", hidden=True)] = False,  # it always does, but `run` teaches the flag
    json: Annotated[Path | None, Option(metavar="FILE", help="Also write the answer here, as JSON.")] = None,
    live: LiveOptions,
    machines: MachineOptions,
) -> None:
    """Find the commit that made the server slower."""
    from respmeter.cli import bisect as command
    from respmeter.request import BisectFlags, Options, for_bisection

    flags = BisectFlags(good, bad, config or (), tolerance or (), metric or (), time_budget)
    others = Options(machines=machines.flags(), explain=explain)
    request, plan, commits = for_bisection(source(context, scenario), options.overrides(), flags, others)
    raise typer.Exit(command.run(request, plan, commits, out, json, live.exporters()))
