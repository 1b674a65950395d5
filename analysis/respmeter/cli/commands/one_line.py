"""How a command takes either a scenario or, after `--`, one line of the generator's flags."""

import os
import sys
from typing import TYPE_CHECKING, Any

import typer

from respmeter.cli.commands.help_layout import GroupedFlags

if TYPE_CHECKING:
    from respmeter.request import ScenarioSource

_WORDS = "respmeter.one_line"


class OneLineCommand(GroupedFlags):
    """Keeps what follows `--` from the parser, for source()."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args and not ctx.resilient_parsing:
            at = args.index("--")
            args, ctx.meta[_WORDS] = args[:at], args[at + 1 :]
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- BENCH_FLAGS]"]


def source(context: typer.Context, scenario: str | None) -> "ScenarioSource":
    """For a OneLineCommand. It prints what is changed in a line."""
    from respmeter.request import ScenarioSource
    from respmeter.scenario import files

    words: list[str] | None = context.meta.get(_WORDS)
    # As for any program, `--` may also just end the flags.
    if not scenario and words and len(words) == 1 and (os.path.isfile(words[0]) or words[0] in files.shipped()):  # noqa: PTH113
        scenario, words = words[0], None
    return ScenarioSource(scenario, words, lambda note: print(f"note: {note}", file=sys.stderr))
