"""The headings of --help, and what stands under each. Typer groups flags only through Rich, which is slow to load."""

from collections.abc import Mapping
from typing import Any

from typer.core import TyperCommand, TyperGroup

COMMANDS = {
    "Measure": "run capture rerun",
    "Catch a regression": "gate bisect history",
    "Send load only": "bench memtier",
    "Stored results": "report compare import export",
    "Get started": "doctor list copy",
}

# By command. These come before the shared headings, and a flag stands under the first that names it.
OWN_FLAGS = {
    "run": {
        "Common options": "--quick --setup --server --uri --workload --repeats --out --dry-run",
        "Length and method": "--precision --time-budget --turns --resume",
        "Report": "--baseline --cores-for --explain --profile",
    },
    "gate": {
        "Common options": "--baseline --candidate --tolerance --time-budget --quick --explain --out --dry-run",
        "Each side": "--baseline-config --candidate-config --baseline-setup --candidate-setup",
        "Verdict": "--metric --limit --strict --json --junit --markdown",
    },
    "bisect": {
        "Common options": "--build --program --repo --tolerance --time-budget --out",
        "Answer": "--metric --explain --json",
    },
    "rerun": {"Common options": "--out --server --input --cores --resume --dry-run"},
    "capture": {"Common options": "--uri --duration --out"},
    "import": {"Common options": "--out", "Names": "--server --workload --label"},
    "export": {
        "Common options": "--format --out",
        "What to export": "--server --setup --workload --test --repeat --ratio",
    },
}
SHARED_FLAGS = {
    "Scenario": "--quick --setup --workload --axis --topology --seed",
    "Servers that respmeter starts": "--config --conf --rdb --cores --terminator-workers",
    "Servers built from git": "--build --program --repo",
    "A running server": "--uri --cacert --allow-writes --allow-admin",
    "Result folder": "--label --keep-data",
    "Live metrics": "--prometheus --statsd",
    "Several machines": "--server-on --load-from --server-address --link-mbps",
    "Several machines, over SSH": "--ssh --ssh-config --remote-python",
    "Several machines, on a Dask cluster": "--scheduler --tls-ca-file --tls-cert --tls-key --allow-unencrypted",
}

Row = tuple[str, str]


def _write(formatter: Any, rows: Mapping[str, Row], headings: Mapping[str, str], heading_of_rest: str) -> None:
    left = dict(rows)
    groups = {title: [left.pop(name) for name in names.split() if name in left] for title, names in headings.items()}
    width = max((len(term) for term, _ in rows.values()), default=0)  # one column for all groups
    for title, group in (groups | {heading_of_rest: list(left.values())}).items():
        if group:
            with formatter.section(title):
                formatter.write_dl([(term.ljust(width), text) for term, text in group], col_max=width)


class GroupedFlags(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments, flags = {}, {}
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                if parameter.param_type_name == "argument":
                    arguments[parameter.opts[0]] = (parameter.metavar or row[0], row[1])
                else:
                    flags[parameter.opts[0]] = row
        _write(formatter, arguments, {}, "Arguments")
        if own := OWN_FLAGS.get(self.name or ""):
            _write(formatter, flags, own | SHARED_FLAGS, "Other options")
        else:
            _write(formatter, flags, {}, "Options")


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = {name: (name, command.help or "") for name, command in self.commands.items()}
        _write(formatter, rows, COMMANDS, "Other commands")
