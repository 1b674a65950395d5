"""The daemons of one run's path: a server, and the terminators of its setup."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from respmeter.errors import RunError
from respmeter.results.model import CLIENT_TERMINATOR, SERVER_TERMINATOR
from respmeter.rig.daemons.certificates import CA, CLIENT_PEM, SERVER_PEM, make_security
from respmeter.rig.daemons.daemon import Daemon, PortTakenError, State
from respmeter.rig.daemons.terminator import Terminator
from respmeter.rig.deploy.client_end import ClientEnd
from respmeter.rig.deploy.own_server import OwnServer
from respmeter.rig.host import network
from respmeter.rig.host.probes import LOOPBACK, Endpoint
from respmeter.rig.preflight.provisioning import ProvisionedHost
from respmeter.rig.preflight.resources import Resources, terminators_of
from respmeter.rig.servers.backend import Backend
from respmeter.rig.servers.existing import ExistingServer
from respmeter.scenario.plan import PlannedRun
from respmeter.scenario.setups import Setup
from respmeter.scenario.values import NATIVE, PLAIN, TERMINATORS
from respmeter.terminators import Tunnel

PORT_ATTEMPTS = 3


class Deployment:
    def __init__(self, resources: Resources, run: PlannedRun, folders: Sequence[str]) -> None:
        """`folders` has one on the server's machine, and then one for each generator."""
        self._resources = resources
        self._run = run
        self.folder = folders[0]
        self.server = resources.plan.servers[run.server]
        self.load = resources.plan.workloads[run.workload]
        client_end, server_end = Setup.parse(run.setup).ends
        self.has_native_server = server_end == NATIVE
        self.security = None
        if client_end != PLAIN and not self.server.uris:
            settings = resources.plan.tls.for_setup(run.setup)
            self.security = make_security(settings, resources.hosts.server_name, resources.hosts.server_address)
        sent = [*self.load.init, *(step.command for step in (*self.load.steps, *self.load.events))]
        debug = any(command and command[0].upper() == "DEBUG" for command in sent)
        self.backend: Backend = (
            ExistingServer(resources.host, resources.server.copies, self.server, tls=client_end == NATIVE)
            if self.server.uris
            else OwnServer(resources, run.server, self.folder, self.security, server_end, debug)
        )
        self.resumes_sessions = any(test.tls_resume for test in resources.loads[run.workload].tests)
        self.round_trip_ms: dict[str, float] = {}
        self.entry = Endpoint(0)  # where the path enters the server's machine
        self.ends = [ClientEnd(*pair, self.security) for pair in zip(resources.load_hosts, folders[1:], strict=True)]
        self.terminators: list[Terminator] = []

    @property
    def daemons(self) -> list[Daemon]:
        return [*self.backend.daemons, *self.terminators]

    @property
    def live_daemons(self) -> list[Daemon]:
        return [daemon for daemon in self.daemons if daemon.state != State.ENDED]

    @property
    def daemons_beside_server(self) -> list[Daemon]:
        return [*self.backend.daemons, *(one for one in self.terminators if one.host is self._resources.host)]

    @property
    def remembering_terminators(self) -> list[Terminator]:
        return [one for one in self.terminators if one.kind.remembers_connections]

    def start(self, check_path: Callable[[], None] = lambda: None) -> None:
        """`check_path` raises a RunError unless a request gets through. A port that was taken is replaced."""
        for name, text in (self.security.files if self.security else {}).items():
            self._resources.host.write(f"{self.folder}/{name}", text)
        for end in self.ends:
            end.install_certificates()
        for _ in range(PORT_ATTEMPTS - 1):
            with suppress(PortTakenError):
                return self._start_once(check_path)
        return self._start_once(check_path)

    def stop(self) -> None:
        while self.terminators:
            self.terminators.pop().kill()
        self.backend.stop()

    def _start_once(self, check_path: Callable[[], None]) -> None:
        self.stop()
        self.backend.start()
        resources, names, entry = self._resources, terminators_of(self._run.setup), self.backend.entry
        if SERVER_TERMINATOR in names:
            front = self._start_terminator(resources.server, self.folder, SERVER_TERMINATOR, entry)
            entry = replace(entry, host=resources.hosts.server_address, port=front.recipe.port)
        self.entry = entry
        if resources.hosts.exposed and not self.server.uris:
            self._check_locked()
        far = [named for named in resources.hosts.all if named in resources.hosts.load_hosts and named.name]
        self.round_trip_ms = {
            named.name: named.host.call(network.time_round_trip, entry.host, entry.port) for named in far
        }
        for end in self.ends if CLIENT_TERMINATOR in names else ():
            end.terminator = self._start_terminator(end.provisioned, end.folder, CLIENT_TERMINATOR, entry)
        self._prove_path(check_path)

    def renew_terminators(self, check_path: Callable[[], None]) -> None:
        """Leaves those that remember connections as they were after `start`."""
        if self.remembering_terminators:
            for terminator in self.remembering_terminators:
                terminator.renew()
            self._prove_path(check_path)

    def _prove_path(self, check_path: Callable[[], None]) -> None:
        try:
            check_path()
        except RunError:
            for terminator in self.terminators:
                terminator.check_alive(wait=0.5)  # its port is open too if a stranger took it
            raise
        for terminator in self.terminators:
            terminator.note_children()

    def _check_locked(self) -> None:
        try:
            self._resources.host.ask(replace(self.backend.primaries[0], password=None), "PING")
        except RunError:
            return
        raise RunError("the server is open to the network and asks for no password; remove its `user default`")

    def _start_terminator(self, provisioned: ProvisionedHost, folder: str, role: str, target: Endpoint) -> Terminator:
        assert self.security
        name, is_client = terminators_of(self._run.setup)[role], role == CLIENT_TERMINATOR
        program = provisioned.tools[name]
        tunnel = Tunnel(
            is_client=is_client,
            address=LOOPBACK if is_client else self._resources.hosts.server_address,
            port=provisioned.host.free_port(),
            target_address=target.host,
            target_port=target.port,
            workers=self._resources.plan.cores.terminator_workers,
            as_root=provisioned.host.call(os.geteuid) == 0,
            installation=program.installation,
            protocol=self.security.protocol,
            cipher=self.security.cipher,
            suite=self.security.suite,
            groups=self.security.groups,
            resume=self.resumes_sessions,
            mutual=self.security.settings.mutual,
            server_name=self.security.server_name,
            identity_file=CLIENT_PEM if is_client else SERVER_PEM,
            ca_file=CA,
        )
        others = sum(one.role == role for one in self.terminators)
        file = f"{role}-{others + 1}" if others else role
        cores = provisioned.placement.cores[role]
        terminator = Terminator(provisioned.host, folder, role, TERMINATORS[name], program.path, tunnel, cores, file)
        self.terminators.append(terminator)
        terminator.await_port()
        terminator.hold_to_cores()
        return terminator

    def check_health(self) -> None:
        for daemon in self.daemons:
            daemon.check_alive()
        for terminator in self.terminators:
            terminator.check_children()


@contextmanager
def deploy(resources: Resources, run: PlannedRun) -> Iterator[Deployment]:
    """Not yet started, so that a failure to start can still be explained from the logs."""
    with ExitStack() as stack:
        folders = []
        for provisioned in (resources.server, *resources.load_hosts):
            folders.append(provisioned.host.make_folder())
            stack.callback(provisioned.host.remove_folder, folders[-1])
        deployment = Deployment(resources, run, folders)
        stack.callback(deployment.stop)
        yield deployment
