"""The flags of `respmeter run`."""

from dataclasses import replace
from typing import Annotated

import typer
from typer import Argument, Option

from respmeter.cli.commands import completion
from respmeter.cli.commands.one_line import OneLineCommand, source
from respmeter.cli.commands.shared_flags import (
    BaselineOption,
    CoresForOption,
    ExplainOption,
    KeepDataOption,
    LabelOption,
    LiveOptions,
    MachineOptions,
    OutOption,
    RunningServerOptions,
    ScenarioOptions,
    with_flag_groups,
)

app = typer.Typer()


RUN_HELP_END = """\b
Examples:
  respmeter run --setup plain --setup native -- -t get -r 50000 -P 5
  respmeter run tls-matrix --quick
  respmeter run my-study.toml --out my-result --resume"""


@app.command(cls=OneLineCommand, epilog=RUN_HELP_END)
@with_flag_groups
def run(
    context: typer.Context,
    scenario: Annotated[
        str | None,
        Argument(
            metavar="SCENARIO",
            help="A TOML file, a YAML suite, or a shipped scenario such as tls-matrix.",
            autocompletion=completion.scenarios,
        ),
    ] = None,
    *,
    options: ScenarioOptions,
    out: OutOption = None,
    label: LabelOption = None,
    keep_data: KeepDataOption = False,
    resume: Annotated[bool, Option("--resume", help="Make only the runs that --out lacks, or that failed.")] = False,
    repeats: Annotated[int | None, Option(metavar="N", help="Repeat everything this often.")] = None,
    precision: Annotated[
        str | None,
        Option(metavar="PERCENT", help="Add repeats until the comparisons are this sharp, as in 2%."),
    ] = None,
    time_budget: Annotated[
        str | None, Option(metavar="TIME", help="Start no repeat that would end later. Default with --precision: 10m.")
    ] = None,
    turns: Annotated[
        bool | None,
        Option("--turns/--whole-runs", help="Let variants take short turns, or run each alone.", show_default=False),
    ] = None,
    server: Annotated[
        list[str] | None,
        Option(metavar="PROGRAM", help="Use this server: a path, valkey, redis@7.4 or git:REF. Repeat it to compare."),
    ] = None,
    terminator_workers: Annotated[
        int | None, Option(metavar="N", help="Workers, and cores, for each terminator.")
    ] = None,
    running: RunningServerOptions,
    baseline: BaselineOption = None,
    cores_for: CoresForOption = None,
    profile: Annotated[bool, Option("--profile", help="Add runs under perf, and flame graphs.")] = False,
    explain: ExplainOption = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check everything, show the plan and its time, and stop.")
    ] = False,
    live: LiveOptions,
    machines: MachineOptions,
) -> None:
    """Run a scenario or one line of flags, print the findings and write the report."""
    from respmeter.cli import study
    from respmeter.request import Options, for_study
    from respmeter.text import parse_labels

    overrides = replace(
        options.overrides(),
        repeats=repeats,
        precision=precision,
        time_budget=time_budget,
        turns=turns,
        programs=server or (),
        terminator_workers=terminator_workers,
        uris=running.uri or (),
        cacert=running.cacert,
        baseline=baseline,
        cores_for=cores_for,
    )
    others = Options(running.permissions(), machines.flags(), parse_labels(label), keep_data, explain)
    request = for_study(source(context, scenario), overrides, others, profile)
    exporters = live.exporters()
    if dry_run:
        study.dry_run(request)
    else:
        raise typer.Exit(study.run(request, out, resume, exporters))
