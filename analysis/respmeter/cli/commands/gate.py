"""The flags of `respmeter gate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from respmeter.cli.commands import completion
from respmeter.cli.commands.one_line import OneLineCommand, source
from respmeter.cli.commands.shared_flags import (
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


ProgramOption = Annotated[
    str | None,
    Option(metavar="PROGRAM", help="A path, a version such as redis@7.4, git:REF, or a running server's URI."),
]
ConfigOption = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="A directive for this side. May be repeated.")
]
SetupOption = Annotated[str | None, Option(metavar="CLIENT-SERVER", help="The setup of this side.")]
GATE_HELP_END = """\b
Exit status: 0 pass, 1 regression, 2 bad usage, 3 inconclusive under --strict, 4 could not measure.

\b
Examples:
  respmeter gate --baseline ./old/redis-server --candidate ./new/redis-server
  respmeter gate --baseline ./old/redis-server --candidate ./new/redis-server -- -P 16 HMSET h f v
  respmeter gate --baseline redis@7.4 --candidate valkey@9.1 --metric memory --limit p99=2ms
  respmeter gate --candidate-config appendonly=yes --tolerance 10%"""


@app.command(cls=OneLineCommand, epilog=GATE_HELP_END)
@with_flag_groups
def gate(
    context: typer.Context,
    scenario: Annotated[
        str | None,
        Argument(
            metavar="SCENARIO",
            help="A TOML file, a YAML suite, or a shipped scenario. Default: gate.",
            autocompletion=completion.scenarios,
        ),
    ] = None,
    *,
    baseline: ProgramOption = None,
    candidate: ProgramOption = None,
    baseline_config: ConfigOption = None,
    candidate_config: ConfigOption = None,
    baseline_setup: SetupOption = None,
    candidate_setup: SetupOption = None,
    tolerance: Annotated[
        list[str] | None,
        Option(metavar="[METRIC=]PERCENT", help="How much worse is still a pass: 5%, or cpu=3%. Default: 5%."),
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option("--metric", metavar="NAME", help="Also compare memory or p99; or count instructions in place of time."),
    ] = None,
    limit: Annotated[
        list[str] | None, Option(metavar="METRIC=VALUE", help="An absolute budget for the candidate, such as p99=2ms.")
    ] = None,
    time_budget: Annotated[str | None, Option(metavar="TIME", help="Stop after this long. Default: 10m.")] = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 3 when inconclusive.")] = False,
    options: ScenarioOptions,
    running: RunningServerOptions,
    explain: ExplainOption = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Check everything, show the plan, and stop.")] = False,
    out: OutOption = None,
    label: LabelOption = None,
    keep_data: KeepDataOption = False,
    json: Annotated[Path | None, Option(metavar="FILE", help="Also write the verdict here, as JSON.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write it here, as JUnit XML.")] = None,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Also write it here, as Markdown.")] = None,
    live: LiveOptions,
    machines: MachineOptions,
) -> None:
    """Decide whether the candidate is slower than the baseline."""
    from respmeter.cli import gate as command
    from respmeter.cli import study
    from respmeter.request import Options, for_gate
    from respmeter.scenario.gate import BASELINE, CANDIDATE, GateFlags, Side
    from respmeter.text import parse_labels

    sides = {
        BASELINE: Side(baseline, baseline_config or (), baseline_setup),
        CANDIDATE: Side(candidate, candidate_config or (), candidate_setup),
    }
    flags = GateFlags(sides, tolerance or (), metric or (), limit or (), time_budget)
    request, plan = for_gate(
        source(context, scenario),
        replace(options.overrides(), uris=running.uri or (), cacert=running.cacert),
        flags,
        Options(running.permissions(), machines.flags(), parse_labels(label), keep_data, explain),
    )
    exporters = live.exporters()
    if dry_run:
        study.dry_run(request, plan)
    else:
        raise typer.Exit(command.run(request, plan, command.Outputs(out, json, junit, markdown), strict, exporters))
