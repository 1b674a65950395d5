"""Gathers what a plan needs before anything starts: programs, checked workloads, room and cores."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from respmeter.errors import UsageError
from respmeter.installed import GENERATOR as GENERATOR_PROGRAM
from respmeter.results.model import CLIENT_TERMINATOR, GENERATOR, REPLICA, SERVER, SERVER_TERMINATOR, Machine
from respmeter.results.records import Start
from respmeter.rig import consent, cores, fit, prefill
from respmeter.rig.consent import Consent
from respmeter.rig.generator import parse_tests
from respmeter.rig.host import Host
from respmeter.rig.programs import Program
from respmeter.rig.servers import config
from respmeter.rig.servers.existing import ExistingServer
from respmeter.scenario.plan import Load, Plan
from respmeter.scenario.secrets import Secrets
from respmeter.scenario.values import TERMINATORS, ends_of

NO_CONSENT = Consent()


@dataclass(frozen=True)
class CheckedLine:
    """A command line that the generator has accepted, and the tests that it makes of it."""

    arguments: tuple[str, ...]
    tests: Sequence[Start]


@dataclass(frozen=True)
class CheckedLoad(CheckedLine):
    prefills: Sequence[CheckedLine]

    @property
    def all_tests(self) -> list[Start]:
        return [test for line in (*self.prefills, self) for test in line.tests]


@dataclass(frozen=True)
class Kit:
    host: Host
    plan: Plan
    folder: str  # that the workloads' file names are relative to
    machine: Machine
    tools: dict[str, Program]
    servers: dict[str, Program]
    loads: dict[str, CheckedLoad]
    footprints: list[fit.Footprint]
    placement: cores.Placement
    secrets: Secrets


def terminators_of(setup: str) -> dict[str, str]:
    """By role, the server's side first."""
    ends = dict(zip((SERVER_TERMINATOR, CLIENT_TERMINATOR), reversed(ends_of(setup)), strict=True))
    return {role: end for role, end in ends.items() if end in TERMINATORS}


def busy_threads(plan: Plan, server_name: str, setup: str, workload: str, tests: Sequence[Start]) -> dict[str, int]:
    """By role, of one run."""
    server, load = plan.servers[server_name], plan.workloads[workload]
    steps = [*load.steps, *load.events]
    needs = {
        SERVER: 0 if server.uris else (config.busy_threads(server.config) + bool(steps)) * max(server.cluster, 1),
        GENERATOR: max(test.threads for test in tests),
        REPLICA: server.replicas + any(step.action == "replica" for step in steps),
    } | dict.fromkeys(terminators_of(setup), plan.cores.terminator_workers)
    return {role: count for role, count in needs.items() if count}


def _script_flags(host: Host, load: Load) -> list[str]:
    flags: list[str] = []
    folder = host.make_folder() if load.lua else ""
    for number, text in enumerate(load.lua, 1):
        host.write(path := f"{folder}/script-{number}.lua", text)
        flags += ["--script", path]
    return flags


def _check_load(host: Host, generator: Program, folder: str, name: str, load: Load, quick: bool) -> CheckedLoad:
    def check(arguments: tuple[str, ...], place: str, *assumed: str) -> CheckedLine:
        done = host.run([generator.path, "--check", *assumed, *arguments], folder)
        if done.returncode:
            raise UsageError(f"{place}: {done.stderr.strip().removeprefix('respmeter-bench: ')}")
        return CheckedLine(arguments, parse_tests(done.stdout))

    assumed = [
        *(["--rps", "1"] if load.rate_from else []),
        *(["--tls", "--insecure"] if "--tls-resume" in load.arguments else []),
    ]
    line = check((*_script_flags(host, load), *load.arguments), f"workloads.{name}", *assumed)
    if (load.steps or load.events or load.capacity) and len(line.tests) > 1:
        raise UsageError(f"workloads.{name}: steps, events and capacity go with one test; give each its own workload")
    prefills = prefill.command_lines(name, load, line.tests, quick)
    return CheckedLoad(line.arguments, line.tests, [check(flags, f"workloads.{name}.prefill") for flags in prefills])


def _find_server(host: Host, plan: Plan, name: str, loads: dict[str, CheckedLoad], allowed: Consent) -> Program:
    server = plan.servers[name]
    if not server.uris:
        return host.locate_server(server.program)
    existing = ExistingServer(host, server, tls=not server.uri)
    commands = [command for load in loads.values() for test in load.all_tests for command in test.commands]
    steps = [step for load in plan.workloads.values() for step in (*load.steps, *load.events)]
    consent.check(f"servers.{name}", existing, commands, steps, allowed)
    versions = [
        f"{key.removesuffix('_version')} {text}"
        for key, text in existing.info("server").items()
        if key.endswith("_version") and key != "gcc_version"
    ]
    return Program("", f"{', '.join(versions) or 'a server of unknown version'} at {existing.primaries[0].host}")


def gather(host: Host, plan: Plan, folder: str, allowed: Consent = NO_CONSENT) -> Kit:
    generator = host.locate(GENERATOR_PROGRAM)
    loads = {
        name: _check_load(host, generator, folder, name, load, plan.quick) for name, load in plan.workloads.items()
    }
    footprints = []
    for (name, server), (workload, load) in product(plan.servers.items(), plan.workloads.items()):
        if not server.uris:
            footprints.append(fit.estimate(server, load, loads[workload].all_tests))
            fit.check(host, f"workloads.{workload} on {name}", server, footprints[-1])
    terminators = dict.fromkeys(name for setup in plan.setups for name in terminators_of(setup).values())

    needs: dict[str, int] = {}
    for name, setup, workload in product(plan.servers, plan.setups, plan.workloads):
        for role, count in busy_threads(plan, name, setup, workload, loads[workload].tests).items():
            needs[role] = max(count, needs.get(role, 0))
    machine = host.describe()
    return Kit(
        host=host,
        plan=plan,
        folder=folder,
        machine=machine,
        tools={GENERATOR_PROGRAM: generator} | {name: host.locate(name) for name in terminators},
        servers={name: _find_server(host, plan, name, loads, allowed) for name in plan.servers},
        loads=loads,
        footprints=footprints,
        placement=cores.place(plan.cores, needs, machine.usable_cores),
        secrets=Secrets(plan),
    )
