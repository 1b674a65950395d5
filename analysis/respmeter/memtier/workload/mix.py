"""What each client sends, whichever flags described it."""

from dataclasses import dataclass

from respmeter.errors import UsageError
from respmeter.memtier.native import NativeLine

PATTERNS = {"R": "uniform", "G": "gaussian", "Z": "zipf", "S": "per-client", "P": "partitioned"}
MOST_COMMANDS = 1024  # the generator's limit
MOST_WEIGHT = 10**9
IMPORTED_KEY = "__field:key__"


@dataclass(frozen=True)
class Command:
    template: str
    weight: int = 1
    pattern: str = "R"
    reads: bool = False  # whatever its name

    @property
    def key_count(self) -> int:
        return self.template.count("__key__") + self.template.count(IMPORTED_KEY)


@dataclass(frozen=True)
class Mix:
    commands: tuple[Command, ...] = ()
    in_order: bool = True
    transaction: bool = False  # each pass through the commands has one key
    replay: str | None = None  # a capture, in place of commands

    @property
    def patterns(self) -> set[str]:
        return {command.pattern for command in self.commands if command.key_count}


def add_mix(mix: Mix, line: NativeLine) -> None:
    if len(mix.commands) > MOST_COMMANDS:
        raise UsageError(f"--command: a mix holds at most {MOST_COMMANDS} commands; give fewer")
    if mix.replay is not None:
        line.add("--replay", mix.replay)
    if mix.transaction:
        line.add("--transaction")
    elif mix.in_order and len(mix.commands) > 1:
        line.add("--in-order")
    for command in mix.commands:
        line.add("--command", command.template)
        if command.weight > 1 and len(mix.commands) > 1:
            line.add("--weight", command.weight)
        if command.key_count and command.pattern != "R":
            line.add("--command-keys", PATTERNS[command.pattern])
        if command.reads:
            line.add("--command-reads")
