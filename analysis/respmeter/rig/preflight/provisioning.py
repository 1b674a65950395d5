"""Provisions each machine for a plan: its programs, the files that the generator reads, and its cores."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.installed import GENERATOR as GENERATOR_PROGRAM
from respmeter.results.model import CLIENT_TERMINATOR, GENERATOR, Machine
from respmeter.rig.host import machine
from respmeter.rig.host.hosts import Hosts, NamedHost
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.programs import Program
from respmeter.rig.preflight import cores
from respmeter.scenario.plan import Plan
from respmeter.scenario.setups import Setup
from respmeter.scenario.values import TERMINATORS
from respmeter.text import user_path

CLIENT_SIDE = (GENERATOR, CLIENT_TERMINATOR)


@dataclass(frozen=True)
class ProvisionedHost:
    named: NamedHost
    machine: Machine
    tools: dict[str, Program]
    folder: str  # in which its generators start
    copies: dict[str, str]  # from a file's name in a workload to its copy here
    placement: cores.Placement
    # Workers on one machine share its cores, so these count for them all.
    has_server: bool
    generators: int

    @property
    def name(self) -> str:
        return self.named.name

    @property
    def host(self) -> Host:
        return self.named.host

    def own_needs(self, needs: Mapping[str, int]) -> dict[str, int]:
        return _needs_of(needs, self.has_server, self.generators)


def _needs_of(needs: Mapping[str, int], has_server: bool, generators: int) -> dict[str, int]:
    counts = {role: count * (generators if role in CLIENT_SIDE else has_server) for role, count in needs.items()}
    return {role: count for role, count in counts.items() if count}


def _tools(named: NamedHost, hosts: Hosts, plan: Plan, generator: Program) -> dict[str, Program]:
    """The server's machine needs the generator too, for the prefill."""
    ends = [Setup.parse(setup).ends for setup in plan.setups]
    used = [server for _, server in ends if named == hosts.server] + [
        end for end, _ in ends if named in hosts.load_hosts
    ]
    own = named.host.locate(GENERATOR_PROGRAM) if named.name else generator
    if own.version != generator.version:
        raise UsageError(f"{named.name} has {own.version}, and this machine {generator.version}; install the same one")
    return {GENERATOR_PROGRAM: own} | {
        name: named.host.locate(name) for name in dict.fromkeys(used) if name in TERMINATORS
    }


def _copy_files(host: Host, names: Iterable[str], source: str, target: str) -> dict[str, str]:
    copies = {}
    for number, name in enumerate(names, 1):
        try:
            content = user_path(Path(source, name)).read_bytes()
        except OSError as error:
            raise UsageError(f"cannot read {name}: {error.strerror}; check the path") from error
        copies[name] = f"{target}/{number}-{Path(name).name}"
        host.write(copies[name], content)
    return copies


def provision(
    hosts: Hosts, plan: Plan, generator: Program, folder: str, files: set[str], needs: dict[str, int]
) -> dict[NamedHost, ProvisionedHost]:
    """`generator` and `folder` are this machine's. `files` are those that the workloads read."""
    files = files | {server.cacert for server in plan.servers.values() if server.cacert}
    machines = {named: named.host.call(machine.describe) for named in hosts.all}
    hardware = {named: (named.host.call(machine.boot_id), *machines[named].usable_cores) for named in hosts.all}
    generators = Counter(hardware[named] for named in hosts.load_hosts)
    provisioned_hosts = {}
    for named in hosts.all:
        shared = hardware[named] == hardware[hosts.server], generators[hardware[named]]
        own_folder = named.host.make_folder() if named.name else folder
        topology = cores.Topology(machines[named].siblings, machines[named].numa_nodes)
        provisioned_hosts[named] = ProvisionedHost(
            named,
            machines[named],
            _tools(named, hosts, plan, generator),
            own_folder,
            _copy_files(named.host, sorted(files), folder, own_folder) if named.name else {},
            cores.place(plan.cores, _needs_of(needs, *shared), machines[named].usable_cores, topology),
            *shared,
        )
    return provisioned_hosts
