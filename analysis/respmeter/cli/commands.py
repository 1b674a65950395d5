"""Every command and its flags. Each imports its work only when it is called."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Measures what a choice costs a Redis-protocol server.\n\nStart with: respmeter run tls-matrix --quick",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"max_content_width": 100},
)

CoresOption = Annotated[str | None, Option(metavar="LIST", help="Use only these cores, as in 0-3,8.")]
WorkloadOption = Annotated[list[str] | None, Option(metavar="NAME", help="Run only this workload. May be repeated.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"respmeter {version('respmeter')}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command(
    epilog="\b\nExamples:\n  respmeter run tls-matrix --quick\n  respmeter run my-study.toml --out my-result --resume"
)
def run(
    scenario: Annotated[
        str, Argument(metavar="SCENARIO", help="A TOML file, or a shipped scenario such as tls-matrix.")
    ],
    quick: Annotated[bool, Option("--quick", help="Use the scenario's small size.")] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The result folder. Default: a new one under runs/.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Make only the runs that --out lacks, or that failed.")] = False,
    repeats: Annotated[int | None, Option(metavar="N", help="Repeat everything this often.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Seed for the order of the runs, and the keys.")] = None,
    setup: Annotated[list[str] | None, Option(metavar="CLIENT-SERVER", help="Use this setup. May be repeated.")] = None,
    workload: WorkloadOption = None,
    server: Annotated[
        str | None, Option(metavar="PROGRAM", help="Use this server: a path, valkey, or redis@7.4.")
    ] = None,
    cores: CoresOption = None,
    terminator_workers: Annotated[
        int | None, Option(metavar="N", help="Workers, and cores, for each terminator.")
    ] = None,
) -> None:
    """Run a scenario, print the findings and write the report."""
    from respmeter.cli import study
    from respmeter.scenario.plan import Overrides

    overrides = Overrides(quick, repeats, seed, setup or (), workload or (), server, cores, terminator_workers)
    raise typer.Exit(study.run(scenario, overrides, out, resume))


@app.command()
def report(folders: Annotated[list[Path], Argument(metavar="DIR...", help="Result folders.")]) -> None:
    """Rebuild the report of each result folder from its stored data."""
    from respmeter.cli import stored

    stored.report(folders)


@app.command(epilog="\b\nExample:\n  respmeter export my-result --format csv > runs.csv")
def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A result folder.")],
    format_name: Annotated[str, Option("--format", metavar="FORMAT", help="csv: a row per run and test.")] = "csv",
    out: Annotated[Path | None, Option(metavar="FILE", help="Write here. Default: standard output.")] = None,
) -> None:
    """Write stored results in another format."""
    from respmeter.cli import stored

    stored.export(folder, format_name, out)


# main() hands these two over before Typer sees their flags. They are here for the list of commands.
app.command("bench", help="Run the load generator with redis-benchmark's flags.")(lambda: None)
app.command("memtier", help="Run the load generator with memtier_benchmark's flags.")(lambda: None)
