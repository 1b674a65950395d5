"""The path of one run: a server, the terminators of its setup, and generators that load it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import PurePath

from respmeter.errors import RunError
from respmeter.installed import GENERATOR as GENERATOR_PROGRAM
from respmeter.results.model import CLIENT_TERMINATOR, GENERATOR
from respmeter.results.records import Summary
from respmeter.results.writer import RECORDS
from respmeter.rig.certificates import CA, CLIENT_PEM, make_security
from respmeter.rig.child import Launch
from respmeter.rig.daemon import Daemon, PortTakenError
from respmeter.rig.generator import Generator, check_summary
from respmeter.rig.kit import CheckedLine, Kit, terminators_of
from respmeter.rig.probes import Endpoint
from respmeter.rig.sampling import CpuReading
from respmeter.rig.servers.backend import Backend
from respmeter.rig.servers.existing import ExistingServer
from respmeter.rig.servers.own import OwnServer
from respmeter.rig.terminators import RECIPES
from respmeter.rig.terminators.tunnel import Tunnel
from respmeter.scenario.plan import PlannedRun
from respmeter.scenario.values import NATIVE, PLAIN, ends_of

PORT_ATTEMPTS = 3


class Deployment:
    def __init__(self, kit: Kit, run: PlannedRun, folder: str) -> None:
        self._kit = kit
        self._host = kit.host
        self._setup = run.setup
        self.folder = folder
        self.server = kit.plan.servers[run.server]
        self.load = kit.plan.workloads[run.workload]
        client_end, server_end = ends_of(run.setup)
        own_tls = client_end != PLAIN and not self.server.uris
        self._security = make_security(kit.plan.tls.for_setup(run.setup)) if own_tls else None
        debug = any(
            step.command and step.command[0].upper() == "DEBUG" for step in (*self.load.steps, *self.load.events)
        )
        self.backend: Backend = (
            ExistingServer(kit.host, self.server, tls=client_end == NATIVE)
            if self.server.uris
            else OwnServer(kit, run.server, folder, self._security if server_end == NATIVE else None, debug)
        )
        self.commands: list[list[str]] = []
        self.negotiated: tuple[str, str] | None = None
        self.tls_group: str | None = None
        self.prefill_seconds = 0.0
        self._terminators: list[Daemon] = []
        self._at_start: dict[str, CpuReading] = {}
        self._generator: Generator | None = None
        self._entry = Endpoint(0)

    @property
    def daemons(self) -> list[Daemon]:
        return [*self.backend.daemons, *self._terminators]

    def start(self) -> None:
        for name, text in (self._security.files if self._security else {}).items():
            self._host.write(f"{self.folder}/{name}", text)
        for _ in range(PORT_ATTEMPTS - 1):
            with suppress(PortTakenError):
                return self._start_once()
        return self._start_once()

    def stop(self) -> None:
        if self._generator:
            self._host.kill(self._generator.pid)
        while self._terminators:
            self._terminators.pop().kill()
        self.backend.stop()

    def _start_once(self) -> None:
        self.stop()
        self.backend.start()
        port = secure_port = self.backend.port
        for role, name in terminators_of(self._setup).items():
            port = self._start_terminator(role, name, port)
            secure_port = secure_port if role == CLIENT_TERMINATOR else port
        self._entry = replace(self.backend.primaries[0], port=port)
        self.check_path()
        if self._security:
            self.negotiated = self._host.negotiate(secure_port, f"{self.folder}/{CLIENT_PEM}")
        self._at_start = {daemon.role: self._host.read_cpu(daemon.pid) for daemon in self._terminators}

    def _start_terminator(self, role: str, name: str, target_port: int) -> int:
        assert self._security
        tunnel = Tunnel(
            program=self._kit.tools[name],
            is_client=role == CLIENT_TERMINATOR,
            port=self._host.free_port(),
            target_port=target_port,
            security=self._security,
            workers=self._kit.plan.cores.terminator_workers,
            as_root=self._host.is_root(),
        )
        daemon = Daemon(self._host, self.folder, role, RECIPES[name](tunnel), self._kit.placement.cores[role])
        self._terminators.append(daemon)
        daemon.await_port()
        return tunnel.port

    def _address_flags(self, endpoint: Endpoint) -> list[str]:
        flags = ["-h", endpoint.host, "-p", str(endpoint.port), *(["--cluster"] if self.server.cluster else [])]
        flags += ["--user", endpoint.user] if endpoint.user else []
        flags += ["--dbnum", str(endpoint.database)] if endpoint.database else []
        return flags + (["--tls", *(["--cacert", endpoint.cacert] if endpoint.cacert else [])] if endpoint.tls else [])

    def through_path(self, arguments: Sequence[str]) -> list[str]:
        """The generator's flags for a load that takes the measured path."""
        flags = [*self._address_flags(self._entry), "--ping"]
        if self._security and ends_of(self._setup)[0] == NATIVE:
            settings = self._security.settings
            flags += ["--tls", "--cacert", f"{self.folder}/{CA}", "--verify-name", "--tls-version", settings.version]
            flags += ["--cert", f"{self.folder}/{CLIENT_PEM}"] if settings.mutual else []
        return flags + [word for word in arguments if word != "--tls-resume" or "--tls" in flags]

    def _spawn_generator(self, flags: Sequence[str], log: str) -> Generator:
        password = self.backend.primaries[0].password
        self._host.write(f"{self.folder}/{log}.log", "")
        launch = Launch(
            argv=[self._kit.tools[GENERATOR_PROGRAM].path, "--driven", *flags],
            folder=self._kit.folder,
            log=f"{self.folder}/{log}.log",
            cores=self._kit.placement.cores[GENERATOR],
            converses=True,
            environment={"REDISCLI_AUTH": password} if password else {},
        )
        return Generator(self._host, launch)

    def _record_command(self, flags: Sequence[str]) -> None:
        private = f"{PurePath(self.folder).parent}/"
        shown = [PurePath(flag).name if flag.startswith(private) else self._kit.secrets.hide(flag) for flag in flags]
        self.commands.append([GENERATOR_PROGRAM, *shown])

    @contextmanager
    def _side_generator(self, flags: Sequence[str]) -> Iterator[Generator]:
        generator = self._spawn_generator(flags, "side")
        try:
            yield generator
        finally:
            self._host.kill(generator.pid)

    def run_aside(self, flags: Sequence[str], tests: int = 1) -> Summary:
        """A load that is not one of the run's measurements. Returns its last test's summary."""
        with self._side_generator(flags) as generator:
            for _ in range(tests):
                start = generator.await_ready()
                generator.go()
                check_summary(start, summary := generator.end_test())
        return summary

    def check_path(self) -> None:
        """An open port proves little: only a PING answered through the whole path does."""
        try:
            with self._side_generator(self.through_path(["-c", "1", "ping"])) as generator:
                start = generator.await_ready()
        except RunError as error:
            raise RunError(f"a PING got no answer through {self._setup}: {error}") from error
        self.tls_group = start.tls_group
        if start.tls_version and start.tls_cipher:
            self.negotiated = start.tls_version, start.tls_cipher

    def prefill(self, line: CheckedLine) -> None:
        """Straight to the server, since it is not measured."""
        began = time.monotonic()
        self._record_command(flags := [*self._address_flags(self.backend.primaries[0]), *line.arguments])
        try:
            self.run_aside(flags, len(line.tests))
        except RunError as error:
            raise RunError(f"the prefill failed: {error}") from error
        self.prefill_seconds += time.monotonic() - began

    def start_generator(self, arguments: Sequence[str]) -> Generator:
        self._record_command(flags := self.through_path(arguments))
        self._generator = self._spawn_generator(flags, GENERATOR)
        return self._generator

    def _other_pids(self) -> dict[str, int]:
        terminators = {daemon.role: daemon.pid for daemon in self._terminators}
        return terminators | ({GENERATOR: self._generator.pid} if self._generator else {})

    def read_cpu(self) -> dict[str, CpuReading]:
        return self.backend.read_cpu() | {role: self._host.read_cpu(pid) for role, pid in self._other_pids().items()}

    def read_memory(self) -> dict[str, int | None]:
        others = {role: self._host.read_memory(pid) for role, pid in self._other_pids().items()}
        return self.backend.read_memory() | others

    def check_health(self) -> None:
        for daemon in self.daemons:
            daemon.check_alive()
        for daemon in self._terminators:
            now = self._host.read_cpu(daemon.pid)
            before = self._at_start.get(daemon.role, now)
            # A child that lives for a millisecond is never seen, but its CPU time is.
            if before.pids - now.pids or now.has_zombie or now.reaped_seconds > before.reaped_seconds:
                raise RunError(f"{daemon.label} lost or restarted a child process")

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
        """Configs, logs and the generator's records, without passwords."""
        files = self.backend.configs() | {f"{daemon.file}.conf": daemon.recipe.config for daemon in self._terminators}
        files |= {f"{daemon.file}.log": self._kit.secrets.hide(log) for daemon in self.daemons if (log := daemon.log())}
        return files | ({RECORDS: "".join(self._generator.lines)} if self._generator else {})


@contextmanager
def deploy(kit: Kit, run: PlannedRun) -> Iterator[Deployment]:
    """Not yet started, so that a failure to start can still be explained from the logs."""
    deployment = Deployment(kit, run, kit.host.make_folder())
    try:
        yield deployment
    finally:
        deployment.stop()
        kit.host.remove_folder(deployment.folder)
