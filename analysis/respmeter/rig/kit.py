"""Gathers what a plan needs before anything starts: programs, checked workloads, certificates and cores."""

from collections.abc import Sequence
from dataclasses import dataclass

from respmeter.errors import UsageError
from respmeter.installed import GENERATOR as GENERATOR_PROGRAM
from respmeter.results.model import CLIENT_TERMINATOR, GENERATOR, SERVER, SERVER_TERMINATOR, Machine
from respmeter.results.records import Start
from respmeter.rig import cores, prefill, server
from respmeter.rig.certificates import Security, make_security
from respmeter.rig.generator import parse_tests
from respmeter.rig.host import Host
from respmeter.rig.programs import Program
from respmeter.scenario.plan import Load, Plan
from respmeter.scenario.secrets import Secrets
from respmeter.scenario.values import PLAIN, TERMINATORS


@dataclass(frozen=True)
class CheckedLoad:
    arguments: tuple[str, ...]
    tests: Sequence[Start]
    prefills: Sequence[tuple[str, ...]]


@dataclass(frozen=True)
class Kit:
    host: Host
    plan: Plan
    folder: str  # that the workloads' file names are relative to
    machine: Machine
    tools: dict[str, Program]
    servers: dict[str, Program]
    loads: dict[str, CheckedLoad]
    security: Security | None
    placement: cores.Placement
    secrets: Secrets


def terminators_of(setup: str) -> dict[str, str]:
    """By role, the server's side first."""
    client_end, server_end = setup.split("-")
    ends = {SERVER_TERMINATOR: server_end, CLIENT_TERMINATOR: client_end}
    return {role: end for role, end in ends.items() if end in TERMINATORS}


def _check_load(host: Host, generator: Program, folder: str, name: str, load: Load, quick: bool) -> CheckedLoad:
    def check(arguments: Sequence[str], place: str) -> Sequence[Start]:
        done = host.run([generator.path, "--check", *arguments], folder)
        if done.returncode:
            raise UsageError(f"{place}: {done.stderr.strip().removeprefix('respmeter-bench: ')}")
        return parse_tests(done.stdout)

    tests = check([*(["--rps", "1"] if load.rate_from else []), *load.arguments], f"workloads.{name}")
    prefills = prefill.command_lines(name, load, tests, quick)
    for arguments in prefills:
        check(arguments, f"workloads.{name}.prefill")
    return CheckedLoad(load.arguments, tests, prefills)


def gather(host: Host, plan: Plan, folder: str) -> Kit:
    if plan.tls.mutual and any(setup.startswith("hitch-") for setup in plan.setups):
        raise UsageError("tls.mutual: hitch as a client presents no certificate; remove it from the setups' clients")
    generator = host.locate(GENERATOR_PROGRAM)
    loads = {
        name: _check_load(host, generator, folder, name, load, plan.quick) for name, load in plan.workloads.items()
    }
    terminators = [pair for setup in plan.setups for pair in terminators_of(setup).items()]
    tools = {name: host.locate(name) for name in dict.fromkeys(name for _, name in terminators)}
    servers = {name: host.locate_server(settings.program) for name, settings in plan.servers.items()}

    needs = {
        SERVER: max(server.busy_threads(settings.config) for settings in plan.servers.values()),
        GENERATOR: max(test.threads for load in loads.values() for test in load.tests),
    } | {role: plan.cores.terminator_workers for role, _ in terminators}
    machine = host.describe()
    uses_tls = any(not setup.startswith(PLAIN) for setup in plan.setups)
    return Kit(
        host=host,
        plan=plan,
        folder=folder,
        machine=machine,
        tools={GENERATOR_PROGRAM: generator, **tools},
        servers=servers,
        loads=loads,
        security=make_security(plan.tls) if uses_tls else None,
        placement=cores.place(plan.cores, needs, machine.usable_cores),
        secrets=Secrets(plan),
    )
