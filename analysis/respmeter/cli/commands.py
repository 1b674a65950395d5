"""Every command and its flags. Each imports its work only when it is called."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from respmeter.cli import completion, stored
from respmeter.cli import machine_options as machines

app = typer.Typer(
    help="Measures what a choice costs a Redis-protocol server.\n\nStart with: respmeter run tls-matrix --quick",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"max_content_width": 100},
)

QuickOption = Annotated[bool, Option("--quick", help="Use the scenario's small size.")]
OutOption = Annotated[Path | None, Option(metavar="DIR", help="The result folder. Default: a new one under runs/.")]
SeedOption = Annotated[int | None, Option(metavar="N", help="Seed for the order of the runs, and the keys.")]
SetupsOption = Annotated[list[str] | None, Option(metavar="CLIENT-SERVER", help="Use this setup. May be repeated.")]
AxisOption = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE,...", help="Give an axis of the scenario these values.")
]
CoresOption = Annotated[str | None, Option(metavar="LIST", help="Use only these cores, as in 0-3,8.")]
TopologyOption = Annotated[str | None, Option(metavar="NAME", help="For a suite: its topology. Default: the first.")]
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
        str,
        Argument(
            metavar="SCENARIO",
            help="A TOML file, a YAML suite, or a shipped scenario such as tls-matrix.",
            autocompletion=completion.scenarios,
        ),
    ],
    quick: QuickOption = False,
    out: OutOption = None,
    resume: Annotated[bool, Option("--resume", help="Make only the runs that --out lacks, or that failed.")] = False,
    repeats: Annotated[int | None, Option(metavar="N", help="Repeat everything this often.")] = None,
    seed: SeedOption = None,
    setup: SetupsOption = None,
    workload: WorkloadOption = None,
    server: Annotated[
        list[str] | None,
        Option(metavar="PROGRAM", help="Use this server: a path, valkey, or redis@7.4. Repeat it to compare several."),
    ] = None,
    topology: TopologyOption = None,
    cores: CoresOption = None,
    terminator_workers: Annotated[
        int | None, Option(metavar="N", help="Workers, and cores, for each terminator.")
    ] = None,
    axis: AxisOption = None,
    uri: Annotated[
        list[str] | None,
        Option(
            "--uri",
            metavar="URI",
            help="Use this running server. Give its redis:// and rediss:// URIs to compare them.",
        ),
    ] = None,
    cacert: Annotated[str | None, Option(metavar="FILE", help="Trust this CA for --uri.")] = None,
    allow_writes: Annotated[
        bool, Option("--allow-writes", help="Write to a running server although it is not empty.")
    ] = False,
    allow_admin: Annotated[
        bool, Option("--allow-admin", help="Send it FLUSHALL, CONFIG, DEBUG and their kin.")
    ] = False,
    profile: Annotated[bool, Option("--profile", help="Add runs under perf, and flame graphs.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check everything, show the plan and its time, and stop.")
    ] = False,
    server_on: machines.ServerOn = None,
    load_from: machines.LoadFrom = None,
    scheduler: machines.Scheduler = None,
    ssh: machines.Ssh = False,
    server_address: machines.ServerAddress = None,
    link_mbps: machines.LinkMbps = None,
    tls_ca_file: machines.TlsCaFile = None,
    tls_cert: machines.TlsCert = None,
    tls_key: machines.TlsKey = None,
    allow_unencrypted: machines.AllowUnencrypted = False,
    ssh_config: machines.SshConfig = None,
    remote_python: machines.RemotePython = None,
) -> None:
    """Run a scenario, print the findings and write the report."""
    from respmeter.cli import study
    from respmeter.rig.preflight.permissions import Permissions
    from respmeter.scenario.plan import Overrides

    overrides = Overrides(
        quick=quick,
        repeats=repeats,
        seed=seed,
        setups=setup or (),
        workloads=workload or (),
        programs=server or (),
        topology=topology,
        cores=cores,
        terminator_workers=terminator_workers,
        axes=axis or (),
        uris=uri or (),
        cacert=cacert,
    )
    request = study.make_request(
        scenario, overrides, Permissions(allow_writes, allow_admin), profile, machines.machine_flags(locals())
    )
    if dry_run:
        study.dry_run(request)
    else:
        raise typer.Exit(study.run(request, out, resume))


@app.command("list", epilog="\b\nExample:\n  respmeter list")
def list_scenarios() -> None:
    """List the shipped scenarios, each with its question."""
    from respmeter.cli import catalogue

    catalogue.show()


@app.command(epilog="\b\nExample:\n  respmeter copy tls-matrix my-study.toml")
def copy(
    scenario: Annotated[
        str,
        Argument(metavar="SCENARIO", help="A name from `respmeter list`.", autocompletion=completion.shipped_scenarios),
    ],
    target: Annotated[Path | None, Argument(metavar="[FILE]", help="Default: SCENARIO.toml here.")] = None,
) -> None:
    """Copy a shipped scenario, to edit it."""
    from respmeter.cli import catalogue

    catalogue.copy(scenario, target)


app.add_typer(stored.app)


@app.command(epilog="Exit status: 1 if nothing can be measured, else 0.\n\n\b\nExample:\n  respmeter doctor")
def doctor() -> None:
    """Show what is installed, missing, or a source of noise."""
    from respmeter.cli import doctor as command

    raise typer.Exit(command.run())


ProgramOption = Annotated[str | None, Option(metavar="PROGRAM", help="A path, or a version such as redis@7.4.")]
ConfigOption = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="A directive for this side. May be repeated.")
]
SetupOption = Annotated[str | None, Option(metavar="CLIENT-SERVER", help="The setup of this side.")]
GATE_HELP_END = """\b
Exit status: 0 pass, 1 regression, 2 bad usage, 3 inconclusive under --strict, 4 could not measure.

\b
Examples:
  respmeter gate --baseline ./old/redis-server --candidate ./new/redis-server
  respmeter gate --baseline redis@7.4 --candidate valkey@9.1 --metric memory --limit p99=2ms
  respmeter gate --candidate-config appendonly=yes --tolerance 10%"""


@app.command(epilog=GATE_HELP_END)
def gate(
    scenario: Annotated[
        str,
        Argument(
            metavar="[SCENARIO]",
            help="A TOML file, a YAML suite, or a shipped scenario.",
            autocompletion=completion.scenarios,
        ),
    ] = "gate",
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
        list[str] | None, Option("--metric", metavar="NAME", help="Compare memory or p99, besides throughput and cpu.")
    ] = None,
    limit: Annotated[
        list[str] | None, Option(metavar="METRIC=VALUE", help="An absolute budget for the candidate, such as p99=2ms.")
    ] = None,
    time_budget: Annotated[str | None, Option(metavar="TIME", help="Stop after this long. Default: 10m.")] = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 3 when inconclusive.")] = False,
    quick: QuickOption = False,
    setup: SetupsOption = None,
    workload: WorkloadOption = None,
    axis: AxisOption = None,
    topology: TopologyOption = None,
    seed: SeedOption = None,
    cores: CoresOption = None,
    out: OutOption = None,
    json: Annotated[Path | None, Option(metavar="FILE", help="Also write the verdict here, as JSON.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write it here, as JUnit XML.")] = None,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Also write it here, as Markdown.")] = None,
    server_on: machines.ServerOn = None,
    load_from: machines.LoadFrom = None,
    scheduler: machines.Scheduler = None,
    ssh: machines.Ssh = False,
    server_address: machines.ServerAddress = None,
    link_mbps: machines.LinkMbps = None,
    tls_ca_file: machines.TlsCaFile = None,
    tls_cert: machines.TlsCert = None,
    tls_key: machines.TlsKey = None,
    allow_unencrypted: machines.AllowUnencrypted = False,
    ssh_config: machines.SshConfig = None,
    remote_python: machines.RemotePython = None,
) -> None:
    """Decide whether the candidate is slower than the baseline."""
    from respmeter.cli import gate as command
    from respmeter.scenario.gate import BASELINE, CANDIDATE, GateFlags, Side
    from respmeter.scenario.plan import Overrides

    sides = {
        BASELINE: Side(baseline, baseline_config or (), baseline_setup),
        CANDIDATE: Side(candidate, candidate_config or (), candidate_setup),
    }
    flags = GateFlags(sides, tolerance or (), metric or (), limit or (), time_budget)
    overrides = Overrides(
        quick=quick,
        seed=seed,
        setups=setup or (),
        workloads=workload or (),
        cores=cores,
        axes=axis or (),
        topology=topology,
    )
    raise typer.Exit(
        command.run(
            scenario,
            overrides,
            flags,
            machines.machine_flags(locals()),
            command.Outputs(out, json, junit, markdown),
            strict,
        )
    )


# main() hands these two over before Typer sees their flags. They are here for the list of commands.
app.command("bench", help="Run the load generator with redis-benchmark's flags.")(lambda: None)
app.command("memtier", help="Run the load generator with memtier_benchmark's flags.")(lambda: None)
