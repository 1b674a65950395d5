"""Gathers what a plan needs before anything starts: programs, checked workloads, room and cores."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from secrets import token_hex

from respmeter.errors import UsageError
from respmeter.installed import GENERATOR as GENERATOR_PROGRAM
from respmeter.results.model import CLIENT_TERMINATOR, GENERATOR, REPLICA, SERVER, SERVER_TERMINATOR
from respmeter.results.records import Start
from respmeter.rig import choice, consent, fit, posts, prefill
from respmeter.rig.consent import Consent
from respmeter.rig.generator import parse_tests
from respmeter.rig.host import Host
from respmeter.rig.posts import Post
from respmeter.rig.programs import Program
from respmeter.rig.servers import config
from respmeter.rig.servers.existing import ExistingServer
from respmeter.rig.sites import Sites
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
    beside: Sequence[CheckedLine]

    @property
    def all_tests(self) -> list[Start]:
        return [test for line in (*self.prefills, self, *self.beside) for test in line.tests]

    @property
    def threads(self) -> int:
        return sum(max(test.threads for test in line.tests) for line in (self, *self.beside))


@dataclass(frozen=True)
class Kit:
    plan: Plan
    sites: Sites
    server: Post
    loaders: Sequence[Post]
    servers: dict[str, Program]
    loads: dict[str, CheckedLoad]
    footprints: list[fit.Footprint]
    secrets: Secrets
    folder: str  # on this machine: what the workloads' file names are relative to

    @property
    def host(self) -> Host:
        """The server's."""
        return self.server.host

    @property
    def posts(self) -> list[Post]:
        return list({post.site: post for post in (self.server, *self.loaders)}.values())

    @property
    def cores(self) -> dict[str, list[int]]:
        """By role. Those of the client's side are on the first generator's machine."""
        client_side = self.loaders[0].placement.cores
        return self.server.placement.cores | {
            role: client_side[role] for role in posts.CLIENT_SIDE if role in client_side
        }


def terminators_of(setup: str) -> dict[str, str]:
    """By role, the server's side first."""
    ends = dict(zip((SERVER_TERMINATOR, CLIENT_TERMINATOR), reversed(ends_of(setup)), strict=True))
    return {role: end for role, end in ends.items() if end in TERMINATORS}


def busy_threads(plan: Plan, server_name: str, setup: str, workload: str, threads: int) -> dict[str, int]:
    """By role, of one run with one generator, which has so many threads."""
    server, load = plan.servers[server_name], plan.workloads[workload]
    steps = [*load.steps, *load.events]
    needs = {
        SERVER: 0 if server.uris else (config.busy_threads(server.config) + bool(steps)) * max(server.cluster, 1),
        GENERATOR: threads,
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


def _check_load(
    host: Host, generator: Program, folder: str, name: str, load: Load, quick: bool, parts: int
) -> CheckedLoad:
    def check(arguments: tuple[str, ...], place: str, *assumed: str) -> CheckedLine:
        done = host.run([generator.path, "--check", *assumed, *arguments], folder)
        if done.returncode:
            raise UsageError(f"{place}: {done.stderr.strip().removeprefix('respmeter-bench: ')}")
        return CheckedLine(arguments, parse_tests(done.stdout))

    assumed = [
        *("--part", f"1/{parts}"),
        *(["--rps", "1"] if load.rate_from else []),
        *(["--tls", "--insecure"] if "--tls-resume" in load.arguments else []),
    ]
    line = check((*_script_flags(host, load), *load.arguments), f"workloads.{name}", *assumed)
    beside = [check(arguments, f"workloads.{name}", *assumed) for arguments in load.beside]
    if (load.steps or load.events or load.capacity or beside) and any(len(one.tests) > 1 for one in (line, *beside)):
        raise UsageError(
            f"workloads.{name}: steps, events, capacity and several clients go with one test; "
            "give each test its own workload"
        )
    if beside and (load.rate_from or load.capacity):
        raise UsageError(f"workloads.{name}: rate_from and capacity set the rate of one client; drop the others")
    if len({one.tests[0].slice for one in (line, *beside)}) > 1:
        raise UsageError(f"workloads.{name}: its clients differ in --slice, so their slices cannot be merged")
    prefills = prefill.command_lines(name, load, line.tests, quick)
    return CheckedLoad(
        line.arguments, line.tests, [check(flags, f"workloads.{name}.prefill") for flags in prefills], beside
    )


def _find_server(post: Post, plan: Plan, name: str, loads: dict[str, CheckedLoad], allowed: Consent) -> Program:
    server = plan.servers[name]
    commands = [command for load in loads.values() for test in load.all_tests for command in test.commands]
    commands += [command[0].upper() for load in plan.workloads.values() for command in load.init]
    if not server.uris:
        return choice.find_server(post.host, f"servers.{name}", server, plan.workloads.values(), commands)
    existing = ExistingServer(post, server, tls=not server.uri)
    steps = [step for load in plan.workloads.values() for step in (*load.steps, *load.events)]
    consent.check(f"servers.{name}", existing, commands, steps, allowed)
    versions = [
        f"{key.removesuffix('_version')} {text}"
        for key, text in existing.info("server").items()
        if key.endswith("_version") and key != "gcc_version"
    ]
    return Program("", f"{', '.join(versions) or 'a server of unknown version'} at {existing.primaries[0].host}")


def _with_passwords(plan: Plan) -> Plan:
    """For the servers that will listen off loopback."""
    locked = {
        name: server.model_copy(update={"config": server.config | {"requirepass": token_hex(16)}})
        for name, server in plan.servers.items()
        if not server.uris and not server.config.get("requirepass")
    }
    return plan.model_copy(update={"servers": plan.servers | locked})


def gather(home: Host, plan: Plan, folder: str, allowed: Consent = NO_CONSENT, sites: Sites | None = None) -> Kit:
    """`home` is this machine, and the workloads' file names are relative to its `folder`."""
    sites = sites or Sites.alone(home)
    plan = _with_passwords(plan) if sites.exposed else plan
    generator = home.locate(GENERATOR_PROGRAM)
    loads = {
        name: _check_load(home, generator, folder, name, load, plan.quick, len(sites.loaders))
        for name, load in plan.workloads.items()
    }
    footprints = []
    for (name, server), (workload, load) in product(plan.servers.items(), plan.workloads.items()):
        if not server.uris:
            footprints.append(fit.estimate(server, load, loads[workload].all_tests))
            fit.check(sites.server.host, f"workloads.{workload} on {name}", server, footprints[-1])

    needs: dict[str, int] = {}
    for name, setup, workload in product(plan.servers, plan.setups, plan.workloads):
        for role, count in busy_threads(plan, name, setup, workload, loads[workload].threads).items():
            needs[role] = max(count, needs.get(role, 0))
    lines = [line.arguments for load in loads.values() for line in (load, *load.prefills, *load.beside)]
    equipped = posts.equip(sites, plan, generator, folder, lines, needs)
    return Kit(
        plan=plan,
        sites=sites,
        server=equipped[sites.server],
        loaders=[equipped[site] for site in sites.loaders],
        servers={name: _find_server(equipped[sites.server], plan, name, loads, allowed) for name in plan.servers},
        loads=loads,
        footprints=footprints,
        secrets=Secrets(plan),
        folder=folder,
    )
