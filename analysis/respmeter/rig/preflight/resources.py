"""Gathers what a plan needs before anything starts: programs, checked workloads, room and cores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from secrets import token_hex

from respmeter.installed import GENERATOR as GENERATOR_PROGRAM
from respmeter.live.feed import Feed
from respmeter.results.model import CLIENT_TERMINATOR, GENERATOR, REPLICA, SENTINEL, SERVER, SERVER_TERMINATOR, Revision
from respmeter.rig.host.hosts import Hosts
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.programs import Program
from respmeter.rig.preflight import confinement, footprint, permissions, provisioning, server_selection, workloads
from respmeter.rig.preflight.command_line import Checker
from respmeter.rig.preflight.permissions import Permissions
from respmeter.rig.preflight.provisioning import ProvisionedHost
from respmeter.rig.preflight.server_files import acceptance, conf, snapshot
from respmeter.rig.preflight.workloads import CheckedLoad
from respmeter.rig.revisions import builds
from respmeter.rig.servers import config
from respmeter.rig.servers.existing import ExistingServer
from respmeter.scenario.plan import Plan
from respmeter.scenario.secrets import Secrets
from respmeter.scenario.setups import Setup
from respmeter.scenario.tables.actions import FAULTS
from respmeter.scenario.tables.servers import Config, Server, lines_of
from respmeter.scenario.values import NATIVE, TERMINATORS
from respmeter.text import user_path

NO_PERMISSIONS = Permissions()


@dataclass(frozen=True)
class Resources:
    plan: Plan
    hosts: Hosts
    server: ProvisionedHost
    load_hosts: Sequence[ProvisionedHost]
    servers: dict[str, Program]
    loads: dict[str, CheckedLoad]
    footprints: list[footprint.Footprint]
    secrets: Secrets
    folder: str  # on this machine: what the workloads' file names are relative to
    revisions: dict[str, Revision]  # by server
    checker: Checker
    server_prefix: Callable[[str], Sequence[str]] = lambda _node: ()  # a program to run a node under, such as Valgrind
    confs: dict[str, conf.Conf] = field(default_factory=dict)  # by server; `plan` has their directives
    snapshots: dict[str, snapshot.StagedSnapshot] = field(default_factory=dict)  # by server
    feed: Feed | None = None  # takes the measured slices as they come

    @property
    def host(self) -> Host:
        """The server's."""
        return self.server.host

    @property
    def provisioned_hosts(self) -> list[ProvisionedHost]:
        return list({provisioned.named: provisioned for provisioned in (self.server, *self.load_hosts)}.values())

    @property
    def cores(self) -> dict[str, list[int]]:
        """By role. Those of the client's side are on the first generator's machine."""
        client_side = self.load_hosts[0].placement.cores
        return self.server.placement.cores | {
            role: client_side[role] for role in provisioning.CLIENT_SIDE if role in client_side
        }


def terminators_of(setup: str) -> dict[str, str]:
    """By role, the server's side first."""
    ends = dict(zip((SERVER_TERMINATOR, CLIENT_TERMINATOR), reversed(Setup.parse(setup).ends), strict=True))
    return {role: end for role, end in ends.items() if end in TERMINATORS}


def busy_threads(plan: Plan, server_name: str, setup: str, workload: str, threads: int) -> dict[str, int]:
    """By role, of one run with one generator, which has so many threads."""
    server, load = plan.servers[server_name], plan.workloads[workload]
    steps = [*load.steps, *load.events]
    forkless = FAULTS if server.all_replicas else (*FAULTS, "restart", "thaw")  # a node that is back may need a sync
    may_fork = any(step.action not in forkless for step in steps)
    needs = {
        SERVER: 0 if server.uris else (config.busy_threads(server) + may_fork) * max(server.cluster, 1),
        GENERATOR: threads,
        REPLICA: server.all_replicas + any(step.action == "replica" for step in steps),
        SENTINEL: min(server.sentinels, 1),
    } | dict.fromkeys(terminators_of(setup), plan.cores.terminator_workers)
    return {role: count for role, count in needs.items() if count}


def _find_server(
    provisioned: ProvisionedHost,
    plan: Plan,
    name: str,
    loads: dict[str, CheckedLoad],
    allowed: Permissions,
    built: Program | None,
) -> Program:
    server = plan.servers[name]
    commands = [words for load in loads.values() for test in load.all_tests for words in test.sends]
    commands += [list(command) for load in plan.workloads.values() for command in load.init]
    if not server.uris:
        confinement.check(f"servers.{name}.config", server.config)
        return built or server_selection.find_server(provisioned.host, f"servers.{name}", server, commands)
    # The plan of a gate lists the setups of both sides.
    used = {Setup.parse(setup).ends[0] == NATIVE for setup in plan.setups}
    given = [tls for tls, uri in ((False, server.uri), (True, server.tls_uri)) if uri]
    needed = [tls for tls in given if tls in used] or given
    reached = [ExistingServer(provisioned.host, provisioned.copies, server, tls) for tls in needed]
    permissions.check(f"servers.{name}", reached, plan, loads, allowed)
    existing = reached[0]
    versions = [
        f"{key.removesuffix('_version')} {text}"
        for key, text in existing.info("server").items()
        if key.endswith("_version") and key != "gcc_version"
    ]
    return Program("", f"{', '.join(versions) or 'a server of unknown version'} at {existing.primaries[0].host}")


def _locked(server: Server) -> Config:
    """For one that will listen off loopback. Further ACL users that have no password get the server's."""
    password = str(server.config.get("requirepass") or token_hex(16))
    locked = server.config | {"requirepass": password}
    if isinstance(locked.get("user"), tuple):
        users = lines_of(locked["user"])
        locked["user"] = tuple(
            tuple(f">{password}" if rule.lower() == "nopass" and user[0] != "default" else rule for rule in user)
            for user in users
        )
    return locked


def _with_configs(plan: Plan, configs: dict[str, Config]) -> Plan:
    changed = {name: plan.servers[name].model_copy(update={"config": given}) for name, given in configs.items()}
    return plan.model_copy(update={"servers": plan.servers | changed})


def _try_files(
    host: Host,
    plan: Plan,
    programs: dict[str, Program],
    confs: dict[str, conf.Conf],
    snapshots: dict[str, snapshot.Snapshot],
) -> dict[str, snapshot.StagedSnapshot]:
    """Returns, by server, the snapshots that it has copied to the server's machine."""
    staged: dict[Path, snapshot.StagedSnapshot] = {}
    for name, server in plan.servers.items():
        if name in confs or name in snapshots:
            acceptance.check_program(f"servers.{name}", programs[name])
        if name in confs:
            acceptance.check_conf(host, programs[name], server, confs[name])
        if found := snapshots.get(name):
            if found.path not in staged:
                staged[found.path] = snapshot.stage(host, found, server.folder)
            acceptance.check_snapshot(host, programs[name], server, staged[found.path])
    return {name: staged[found.path] for name, found in snapshots.items()}


def gather(
    home: Host, plan: Plan, folder: str, allowed: Permissions = NO_PERMISSIONS, hosts: Hosts | None = None
) -> Resources:
    """`home` is this machine, and the workloads' file names are relative to its `folder`."""
    hosts = hosts or Hosts.alone(home)
    confs = {name: conf.read(server) for name, server in plan.servers.items() if server.conf}
    snapshots = {name: snapshot.inspect(user_path(server.rdb)) for name, server in plan.servers.items() if server.rdb}
    plan = _with_configs(plan, {name: found.config for name, found in confs.items()})
    if hosts.exposed:
        plan = _with_configs(plan, {name: _locked(server) for name, server in plan.servers.items() if not server.uris})
    checker = Checker(home, generator := home.locate(GENERATOR_PROGRAM), folder)
    loads = {name: workloads.check(checker, plan, name, len(hosts.load_hosts)) for name in plan.workloads}
    footprints = []
    for (name, server), (workload, load) in product(plan.servers.items(), plan.workloads.items()):
        if not server.uris:
            footprints.append(footprint.estimate(server, load, loads[workload].all_tests, snapshots.get(name)))
            footprint.check(hosts.server.host, f"workloads.{workload} on {name}", server, footprints[-1])

    needs: dict[str, int] = {}
    for name, setup, workload in product(plan.servers, plan.setups, plan.workloads):
        for role, count in busy_threads(plan, name, setup, workload, loads[workload].threads).items():
            needs[role] = max(count, needs.get(role, 0))
    files = {file.path for load in loads.values() for line in load.lines for file in line.files.values()}
    provisioned = provisioning.provision(hosts, plan, generator, folder, files, needs)
    revisions = builds.find_revisions(plan)
    built = {
        name: builds.built_server(home, hosts.server, plan.build, revision.commit)
        for name, revision in revisions.items()
        if plan.build
    }
    programs = {
        name: _find_server(provisioned[hosts.server], plan, name, loads, allowed, built.get(name))
        for name in plan.servers
    }
    return Resources(
        plan=plan,
        hosts=hosts,
        server=provisioned[hosts.server],
        load_hosts=[provisioned[named] for named in hosts.load_hosts],
        servers=programs,
        loads=loads,
        footprints=footprints,
        secrets=Secrets(plan),
        folder=folder,
        confs=confs,
        snapshots=_try_files(hosts.server.host, plan, programs, confs, snapshots),
        revisions=revisions,
        checker=checker,
    )
