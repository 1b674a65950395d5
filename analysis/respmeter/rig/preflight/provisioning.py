"""Equips each machine for a plan: its programs, the files that the generator reads, and its cores."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.installed import GENERATOR as GENERATOR_PROGRAM
from respmeter.results.model import CLIENT_TERMINATOR, GENERATOR, Machine
from respmeter.rig.host import machine
from respmeter.rig.host.hosts import Site, Sites
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.programs import Program
from respmeter.rig.preflight import cores
from respmeter.scenario.plan import Plan
from respmeter.scenario.values import TERMINATORS, ends_of

CLIENT_SIDE = (GENERATOR, CLIENT_TERMINATOR)


@dataclass(frozen=True)
class Post:
    site: Site
    machine: Machine
    tools: dict[str, Program]
    folder: str  # in which its generators start
    copies: dict[str, str]  # from a file's name in a workload to its copy here
    placement: cores.Placement
    # Workers on one machine share its cores, so these count for them all.
    has_server: bool
    generators: int

    @property
    def host(self) -> Host:
        return self.site.host

    def own_needs(self, needs: Mapping[str, int]) -> dict[str, int]:
        return _needs_of(needs, self.has_server, self.generators)


def _needs_of(needs: Mapping[str, int], has_server: bool, generators: int) -> dict[str, int]:
    counts = {role: count * (generators if role in CLIENT_SIDE else has_server) for role, count in needs.items()}
    return {role: count for role, count in counts.items() if count}


def _tools(site: Site, sites: Sites, plan: Plan, generator: Program) -> dict[str, Program]:
    """The server's machine needs the generator too, for the prefill."""
    ends = [ends_of(setup) for setup in plan.setups]
    used = [server for _, server in ends if site == sites.server] + [end for end, _ in ends if site in sites.loaders]
    own = site.host.locate(GENERATOR_PROGRAM) if site.name else generator
    if own.version != generator.version:
        raise UsageError(f"{site.name} has {own.version}, and this machine {generator.version}; install the same one")
    return {GENERATOR_PROGRAM: own} | {
        name: site.host.locate(name) for name in dict.fromkeys(used) if name in TERMINATORS
    }


def _copy_files(host: Host, names: Iterable[str], source: str, target: str) -> dict[str, str]:
    copies = {}
    for number, name in enumerate(names, 1):
        try:
            content = Path(source, name).expanduser().read_bytes()
        except OSError as error:
            raise UsageError(f"cannot read {name}: {error.strerror}; check the path") from error
        copies[name] = f"{target}/{number}-{Path(name).name}"
        host.write(copies[name], content)
    return copies


def equip(
    sites: Sites, plan: Plan, generator: Program, folder: str, files: set[str], needs: dict[str, int]
) -> dict[Site, Post]:
    """`generator` and `folder` are this machine's. `files` are those that the workloads read."""
    files = files | {server.cacert for server in plan.servers.values() if server.cacert}
    machines = {site: site.host.call(machine.describe) for site in sites.all}
    metal = {site: (site.host.call(machine.boot_id), *machines[site].usable_cores) for site in sites.all}
    generators = Counter(metal[site] for site in sites.loaders)
    posts = {}
    for site in sites.all:
        shared = metal[site] == metal[sites.server], generators[metal[site]]
        own_folder = site.host.make_folder() if site.name else folder
        posts[site] = Post(
            site,
            machines[site],
            _tools(site, sites, plan, generator),
            own_folder,
            _copy_files(site.host, sorted(files), folder, own_folder) if site.name else {},
            cores.place(plan.cores, _needs_of(needs, *shared), machines[site].usable_cores),
            *shared,
        )
    return posts
