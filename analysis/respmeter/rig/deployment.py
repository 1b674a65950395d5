"""The path of one run: a server, the terminators of its setup, and generators that load it."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from respmeter.errors import RunError
from respmeter.installed import GENERATOR as GENERATOR_PROGRAM
from respmeter.results.model import CLIENT_TERMINATOR, GENERATOR, SERVER_TERMINATOR
from respmeter.results.records import Summary
from respmeter.results.writer import RECORDS
from respmeter.rig import network, probes, sampling
from respmeter.rig.certificates import CLIENT_PEM, make_security
from respmeter.rig.client_end import ClientEnd, address_flags, spawn_generator
from respmeter.rig.daemon import Daemon, PortTakenError
from respmeter.rig.fleet import Fleet
from respmeter.rig.generator import Generator, check_summary
from respmeter.rig.host import Host
from respmeter.rig.kit import CheckedLine, Kit, terminators_of
from respmeter.rig.posts import Post
from respmeter.rig.probes import LOOPBACK, Endpoint
from respmeter.rig.sampling import CpuReading
from respmeter.rig.servers.backend import Backend
from respmeter.rig.servers.existing import ExistingServer
from respmeter.rig.servers.own import OwnServer
from respmeter.rig.terminators.running import Terminator
from respmeter.rig.terminators.tunnel import Tunnel
from respmeter.scenario.plan import PlannedRun
from respmeter.scenario.values import NATIVE, PLAIN, ends_of

PORT_ATTEMPTS = 3
SEED_STEP = 1_000_003  # between the generators of a run
_PRIVATE_FOLDER = re.compile(r"^.*/respmeter-\w+/respmeter-\w+/")


class Deployment:
    def __init__(self, kit: Kit, run: PlannedRun, folders: Sequence[str]) -> None:
        """`folders` has one on the server's machine, and then one for each generator."""
        self._kit = kit
        self._run = run
        self.folder = folders[0]
        self.server = kit.plan.servers[run.server]
        self.load = kit.plan.workloads[run.workload]
        client_end, server_end = ends_of(run.setup)
        self._security = None
        if client_end != PLAIN and not self.server.uris:
            settings = kit.plan.tls.for_setup(run.setup)
            self._security = make_security(settings, kit.sites.server_name, kit.sites.server_address)
        sent = [*self.load.init, *(step.command for step in (*self.load.steps, *self.load.events))]
        debug = any(command and command[0].upper() == "DEBUG" for command in sent)
        self.backend: Backend = (
            ExistingServer(kit.server, self.server, tls=client_end == NATIVE)
            if self.server.uris
            else OwnServer(kit, run.server, self.folder, self._security, server_end, debug)
        )
        self.commands: list[list[str]] = []
        self.negotiated: tuple[str, str] | None = None
        self.tls_group: str | None = None
        self.prefill_seconds = 0.0
        self.round_trip_ms: dict[str, float] = {}
        self.entry = Endpoint(0)  # where the path enters the server's machine
        self._ends = [ClientEnd(*pair, self._security) for pair in zip(kit.loaders, folders[1:], strict=True)]
        self._terminators: list[Terminator] = []
        self._fleet = Fleet(kit.host)

    @property
    def daemons(self) -> list[Daemon]:
        return [*self.backend.daemons, *self._terminators]

    @property
    def daemons_beside_server(self) -> list[Daemon]:
        return [*self.backend.daemons, *(one for one in self._terminators if one.host is self._kit.host)]

    def start(self) -> None:
        for name, text in (self._security.files if self._security else {}).items():
            self._kit.host.write(f"{self.folder}/{name}", text)
        for end in self._ends:
            end.install_certificates()
        for _ in range(PORT_ATTEMPTS - 1):
            with suppress(PortTakenError):
                return self._start_once()
        return self._start_once()

    def stop(self) -> None:
        self._fleet.kill()
        while self._terminators:
            self._terminators.pop().kill()
        self.backend.stop()

    def _start_once(self) -> None:
        self.stop()
        self.backend.start()
        kit, names, entry = self._kit, terminators_of(self._run.setup), self.backend.entry
        if SERVER_TERMINATOR in names:
            front = self._start_terminator(kit.server, self.folder, SERVER_TERMINATOR, entry)
            entry = replace(entry, host=kit.sites.server_address, port=front.recipe.port)
        self.entry = entry
        if kit.sites.exposed and not self.server.uris:
            self._check_locked()
        far = [site for site in kit.sites.all if site in kit.sites.loaders and site.name]
        self.round_trip_ms = {
            site.name: site.host.call(network.time_round_trip, entry.host, entry.port) for site in far
        }
        for end in self._ends if CLIENT_TERMINATOR in names else ():
            end.terminator = self._start_terminator(end.post, end.folder, CLIENT_TERMINATOR, entry)
        try:
            self.check_path()
        except RunError:
            for terminator in self._terminators:
                terminator.check_alive(wait=0.5)  # its port is open too if a stranger took it
            raise
        if self._security:
            self.negotiated = kit.host.call(probes.negotiate, entry, f"{self.folder}/{CLIENT_PEM}")
        for terminator in self._terminators:
            terminator.note_children()

    def _check_locked(self) -> None:
        try:
            self._kit.host.ask(replace(self.backend.primaries[0], password=None), "PING")
        except RunError:
            return
        raise RunError("the server is open to the network and asks for no password; remove its `user default`")

    def _start_terminator(self, post: Post, folder: str, role: str, target: Endpoint) -> Terminator:
        assert self._security
        name = terminators_of(self._run.setup)[role]
        tunnel = Tunnel(
            program=post.tools[name],
            is_client=role == CLIENT_TERMINATOR,
            address=LOOPBACK if role == CLIENT_TERMINATOR else self._kit.sites.server_address,
            port=post.host.free_port(),
            target_address=target.host,
            target_port=target.port,
            security=self._security,
            workers=self._kit.plan.cores.terminator_workers,
            as_root=post.host.call(os.geteuid) == 0,
        )
        others = sum(one.role == role for one in self._terminators)
        file = f"{role}-{others + 1}" if others else role
        self._terminators.append(
            terminator := Terminator(post.host, folder, role, name, tunnel, post.placement.cores[role], file)
        )
        terminator.await_port()
        return terminator

    def _record_command(self, flags: Sequence[str]) -> None:
        shown = [self._kit.secrets.hide(_PRIVATE_FOLDER.sub("", flag)) for flag in flags]
        self.commands.append([GENERATOR_PROGRAM, *shown])

    def _spawn(self, post: Post, flags: Sequence[str], log: str, name: str) -> Generator:
        return spawn_generator(post, flags, f"{log}.log", self.entry.password, name)

    def _launch(self, fleet: Fleet, lines: Sequence[Sequence[str]], purpose: str) -> None:
        """Every end runs its part of every line. A repeat's variants share seeds, to get the same requests."""
        parts, sites = len(self._ends), self._kit.sites.loaders
        for line in lines:
            for part, end in enumerate(self._ends, 1):
                number, site = len(fleet.generators), end.post.site
                seed = self._kit.plan.seed * 10_000 + self._run.repeat + number * SEED_STEP
                own = ["--seed", str(seed), *(["--part", f"{part}/{parts}"] if parts > 1 else [])]
                flags = end.flags(self.entry, bool(self.server.cluster), [*own, *line])
                if purpose == GENERATOR:
                    self._record_command(flags)
                alone = len(lines) == sites.count(site) == 1
                name = site.name if alone else f"{site.name or GENERATOR} #{number + 1}"
                fleet.generators.append(self._spawn(end.post, flags, f"{end.folder}/{purpose}-{number}", name))

    @contextmanager
    def _side_fleet(self, lines: Sequence[Sequence[str]] = ()) -> Iterator[Fleet]:
        fleet = Fleet(self._kit.host)
        try:
            self._launch(fleet, lines, "side")
            yield fleet
        finally:
            fleet.kill()

    def run_aside(self, lines: Sequence[Sequence[str]]) -> Summary:
        """A test through the measured path that is not one of the run's measurements."""
        with self._side_fleet(lines) as fleet:
            return _run_test(fleet)

    @property
    def ping_flags(self) -> list[str]:
        return ["-c", str(len(self._ends)), "ping"]

    def check_path(self) -> None:
        """An open port proves little: only a PING answered through the whole path does."""
        try:
            with self._side_fleet([self.ping_flags]) as fleet:
                start = fleet.await_ready()
        except RunError as error:
            raise RunError(f"a PING got no answer through {self._run.setup}: {error}") from error
        self.tls_group = start.tls_group
        if start.tls_version and start.tls_cipher:
            self.negotiated = start.tls_version, start.tls_cipher

    def prefill(self, line: CheckedLine) -> None:
        """Straight to the server, from its own machine, since it is not measured."""
        began = time.monotonic()
        self._record_command(
            flags := [*address_flags(self.backend.primaries[0], bool(self.server.cluster)), *line.arguments]
        )
        try:
            with self._side_fleet() as fleet:
                fleet.generators.append(self._spawn(self._kit.server, flags, f"{self.folder}/prefill", ""))
                for _ in line.tests:
                    _run_test(fleet)
        except RunError as error:
            raise RunError(f"the prefill failed: {error}") from error
        self.prefill_seconds += time.monotonic() - began

    def start_generators(self, lines: Sequence[Sequence[str]]) -> Fleet:
        self._launch(self._fleet, lines, GENERATOR)
        return self._fleet

    def _others(self) -> dict[str, list[tuple[Host, int]]]:
        """The processes of each role but the server's own."""
        found: dict[str, list[tuple[Host, int]]] = {}
        for terminator in self._terminators:
            found.setdefault(terminator.role, []).append((terminator.host, terminator.pid))
        generators = [(generator.host, generator.pid) for generator in self._fleet.generators]
        return found | ({GENERATOR: generators} if generators else {})

    def read_cpu(self) -> dict[str, CpuReading]:
        return self.backend.read_cpu() | {
            role: sampling.total(host.call(sampling.read_cpu, pid) for host, pid in found)
            for role, found in self._others().items()
        }

    def read_memory(self) -> dict[str, int | None]:
        return self.backend.read_memory() | {
            role: sum(host.call(sampling.read_memory, pid) or 0 for host, pid in found) or None
            for role, found in self._others().items()
        }

    def check_health(self) -> None:
        for daemon in self.daemons:
            daemon.check_alive()
        for terminator in self._terminators:
            terminator.check_children()

    def explain(self, error: RunError) -> str:
        """The failure, led by the daemon that died if one did, and with the last lines that the daemons logged."""
        lines = [str(error)]
        time.sleep(0.05)  # a dying daemon closes its sockets before it can be seen to have ended
        try:
            self.check_health()
        except RunError as cause:
            lines = list(dict.fromkeys([str(cause), *lines]))
        culprits = [daemon for daemon in self.daemons if daemon.label in lines[0]] or self.daemons
        return self._kit.secrets.hide("\n".join(filter(None, [*lines, *(daemon.last_words() for daemon in culprits)])))

    def files(self) -> dict[str, str]:
        """Configs, logs and the generators' records, without passwords."""
        files = self.backend.configs() | {f"{daemon.file}.conf": daemon.recipe.config for daemon in self._terminators}
        files |= {f"{daemon.file}.log": self._kit.secrets.hide(log) for daemon in self.daemons if (log := daemon.log())}
        return files | ({RECORDS: self._fleet.records} if self._fleet.generators else {})


def _run_test(fleet: Fleet) -> Summary:
    start = fleet.await_ready()
    fleet.go()
    check_summary(start, summary := fleet.end_test())
    return summary


@contextmanager
def deploy(kit: Kit, run: PlannedRun) -> Iterator[Deployment]:
    """Not yet started, so that a failure to start can still be explained from the logs."""
    with ExitStack() as stack:
        folders = []
        for post in (kit.server, *kit.loaders):
            folders.append(post.host.make_folder())
            stack.callback(post.host.remove_folder, folders[-1])
        deployment = Deployment(kit, run, folders)
        stack.callback(deployment.stop)
        yield deployment
