"""How a command takes either a scenario or, after `--`, one line of the generator's flags."""

import os
import sys
from typing import TYPE_CHECKING, Any

import typer

from respmeter.cli.commands.help_layout import GroupedFlags
from respmeter.errors import UsageError

if TYPE_CHECKING:
    from respmeter.scenario.files import ScenarioFile

_WORDS = "respmeter.one_line"


class OneLineCommand(GroupedFlags):
    """Keeps what follows `--` from the parser, for scenario_file()."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args and not ctx.resilient_parsing:
            at = args.index("--")
            args, ctx.meta[_WORDS] = args[:at], args[at + 1 :]
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- BENCH_FLAGS]"]


def scenario_file(context: typer.Context, scenario: str | None, default: str | None = None) -> "ScenarioFile":
    """For a OneLineCommand. Prints what it changed in a line."""
    from respmeter.rig.preflight import one_line
    from respmeter.scenario import files

    words: list[str] | None = context.meta.get(_WORDS)
    # As for any program, `--` may also just end the flags.
    if not scenario and words and len(words) == 1 and (os.path.isfile(words[0]) or words[0] in files.shipped()):  # noqa: PTH113
        scenario, words = words[0], None
    if scenario and words:
        raise UsageError(f"give either the scenario {scenario} or flags after --; respmeter's own flags go before --")
    if scenario or words is None:
        if not (name := scenario or default):
            raise UsageError("give a scenario, such as tls-matrix, or a workload's flags after --, as in -- -t get")
        return files.load(name)
    line = one_line.scenario_of(words, has_snapshot=bool(context.params.get("rdb")))
    for note in line.notes:
        print(f"note: {note}", file=sys.stderr)
    return line.file
