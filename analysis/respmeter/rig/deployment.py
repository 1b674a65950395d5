"""Fresh daemons for one run: a server, and the terminators of its setup."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from respmeter.errors import RunError
from respmeter.installed import GENERATOR as GENERATOR_PROGRAM
from respmeter.results.model import CLIENT_TERMINATOR, GENERATOR, SERVER
from respmeter.results.writer import RECORDS
from respmeter.rig import server
from respmeter.rig.certificates import CA, CLIENT_PEM
from respmeter.rig.child import Launch
from respmeter.rig.daemon import Daemon, PortTakenError, Recipe
from respmeter.rig.generator import Generator, check_summary
from respmeter.rig.kit import Kit, terminators_of
from respmeter.rig.probes import LOOPBACK, Endpoint
from respmeter.rig.sampling import CpuReading
from respmeter.rig.terminators import RECIPES
from respmeter.rig.terminators.tunnel import Tunnel
from respmeter.scenario.schema import Config
from respmeter.scenario.values import NATIVE, PLAIN

PORT_ATTEMPTS = 3


class Deployment:
    def __init__(self, kit: Kit, server_name: str, setup: str, stack: ExitStack) -> None:
        self._kit = kit
        self._host = kit.host
        self._stack = stack
        self._server_name = server_name
        self._setup = setup
        self._folder = kit.host.make_folder()
        stack.callback(kit.host.remove_folder, self._folder)
        self.config = kit.plan.servers[server_name].config
        self.daemons: dict[str, Daemon] = {}
        self.commands: list[list[str]] = []
        self.negotiated: tuple[str, str] | None = None
        self.prefill_seconds = 0.0
        self._at_start: dict[str, CpuReading] = {}
        self._generator: Generator | None = None
        self._admin = Endpoint(0)
        self._tls_port: int | None = None
        self._entry_port = 0

    @property
    def roles(self) -> list[str]:
        return [SERVER, *terminators_of(self._setup), GENERATOR]

    def start(self) -> None:
        for name, text in (self._kit.security.files if self._kit.security else {}).items():
            self._host.write(f"{self._folder}/{name}", text)
        for _ in range(PORT_ATTEMPTS - 1):
            with suppress(PortTakenError):
                return self._start_once()
        return self._start_once()

    def stop(self) -> None:
        for daemon in reversed(self.daemons.values()):
            self._host.kill(daemon.pid)
        self.daemons.clear()

    def _start_once(self) -> None:
        self.stop()
        self._entry_port = secure_port = self._start_server()
        for role, name in terminators_of(self._setup).items():
            self._entry_port = self._start_terminator(role, name)
            secure_port = secure_port if role == CLIENT_TERMINATOR else self._entry_port
        self.check_path()
        if not self._setup.startswith(PLAIN):
            self.negotiated = self._host.negotiate(secure_port, f"{self._folder}/{CLIENT_PEM}")
        self._at_start = {role: reading for role, reading in self.read_cpu().items() if role != SERVER}

    def _launch(self, role: str, recipe: Recipe) -> Daemon:
        self._host.write(f"{self._folder}/{role}.log", "")
        daemon = self.daemons[role] = Daemon(self._host, self._folder, role, recipe, self._kit.placement.cores[role])
        daemon.wait_until(lambda: self._host.is_listening(recipe.port))
        return daemon

    def _server_recipe(self, config: Config) -> Recipe:
        tls = (self._kit.security, self._tls_port) if self._kit.security and self._tls_port else None
        return server.recipe(self._kit.servers[self._server_name], config, self._admin.port, tls)

    def _start_server(self) -> int:
        password = self.config.get("requirepass")
        self._admin = Endpoint(self._host.free_port(), str(password) if password else None)
        self._tls_port = self._host.free_port() if self._setup.endswith(f"-{NATIVE}") else None
        daemon = self._launch(SERVER, self._server_recipe(self.config))
        try:
            answering = int(self.info("server").get("process_id", daemon.pid))
        except RunError:
            daemon.check_alive(wait=0.5)
            raise
        if answering not in self._host.read_cpu(daemon.pid).pids:
            daemon.check_alive(wait=0.5)
            raise PortTakenError(
                f"another server answers on the port of {daemon.label}; does it put itself in the background?"
            )
        return self._tls_port or self._admin.port

    def _start_terminator(self, role: str, name: str) -> int:
        assert self._kit.security
        tunnel = Tunnel(
            program=self._kit.tools[name].path,
            is_client=role == CLIENT_TERMINATOR,
            port=self._host.free_port(),
            target_port=self._entry_port,
            security=self._kit.security,
            workers=self._kit.plan.cores.terminator_workers,
            as_root=self._host.is_root(),
        )
        self._launch(role, RECIPES[name](tunnel))
        return tunnel.port

    def _connection_flags(self) -> list[str]:
        flags = ["-h", LOOPBACK, "-p", str(self._entry_port), "--ping"]
        security = self._kit.security
        if security and self._setup.startswith(f"{NATIVE}-"):
            flags += [
                "--tls",
                "--cacert",
                f"{self._folder}/{CA}",
                "--verify-name",
                "--tls-version",
                security.settings.version,
            ]
            flags += ["--cert", f"{self._folder}/{CLIENT_PEM}"] if security.settings.mutual else []
        return flags

    def _launch_of(self, flags: Sequence[str]) -> Launch:
        return Launch(
            argv=[self._kit.tools[GENERATOR_PROGRAM].path, "--driven", *flags],
            folder=self._kit.folder,
            log=f"{self._folder}/{GENERATOR}.log",
            cores=self._kit.placement.cores[GENERATOR],
            converses=True,
            environment={"REDISCLI_AUTH": self._admin.password} if self._admin.password else {},
        )

    def _record_command(self, flags: Sequence[str]) -> None:
        shown = [self._kit.secrets.hide(flag.removeprefix(f"{self._folder}/")) for flag in flags]
        self.commands.append([GENERATOR_PROGRAM, *shown])

    @contextmanager
    def _side_generator(self, flags: Sequence[str]) -> Iterator[Generator]:
        launch = replace(self._launch_of(flags), log=f"{self._folder}/side.log")
        generator = Generator(self._host, launch)
        try:
            yield generator
        finally:
            self._host.kill(generator.pid)

    def check_path(self) -> None:
        """An open port proves little: only a PING answered through the whole path does."""
        try:
            with self._side_generator([*self._connection_flags(), "-c", "1", "ping"]) as generator:
                generator.await_ready()
        except RunError as error:
            raise RunError(f"a PING got no answer through {self._setup}: {error}") from error

    def prefill(self, arguments: Sequence[str]) -> None:
        """Straight to the server's plain port, since it is not measured."""
        began = time.monotonic()
        flags = ["-h", LOOPBACK, "-p", str(self._admin.port), *arguments]
        self._record_command(flags)
        tests = self._host.run([self._kit.tools[GENERATOR_PROGRAM].path, "--check", *arguments], self._kit.folder)
        try:
            with self._side_generator(flags) as generator:
                for _ in range(tests.stdout.count("\n")):
                    start = generator.await_ready()
                    generator.go()
                    check_summary(start, generator.end_test())
        except RunError as error:
            raise RunError(f"the prefill failed: {error}") from error
        self.prefill_seconds += time.monotonic() - began

    def start_generator(self, arguments: Sequence[str]) -> Generator:
        flags = [*self._connection_flags(), *arguments]
        self._record_command(flags)
        self._generator = Generator(self._host, self._launch_of(flags))
        self._stack.callback(self._host.kill, self._generator.pid)
        return self._generator

    def info(self, section: str) -> dict[str, str]:
        return server.parse_info(self._host.ask(self._admin, "INFO", section))

    def pids(self) -> dict[str, int]:
        daemons = {role: daemon.pid for role, daemon in self.daemons.items()}
        return daemons | ({GENERATOR: self._generator.pid} if self._generator else {})

    def read_cpu(self) -> dict[str, CpuReading]:
        return {role: self._host.read_cpu(pid) for role, pid in self.pids().items()}

    def read_memory(self) -> dict[str, int | None]:
        return {role: self._host.read_memory(pid) for role, pid in self.pids().items()}

    def check_health(self) -> None:
        for daemon in self.daemons.values():
            daemon.check_alive()
        for role, before in self._at_start.items():
            now = self._host.read_cpu(self.daemons[role].pid)
            # A child that lives for a millisecond is never seen, but its CPU time is.
            if before.pids - now.pids or now.has_zombie or now.reaped_seconds > before.reaped_seconds:
                raise RunError(f"{self.daemons[role].label} lost or restarted a child process")

    def explain(self, error: RunError) -> str:
        """The failure, led by the daemon that died if one did, and with the last lines that the daemons logged."""
        lines = [str(error)]
        time.sleep(0.05)  # a dying daemon closes its sockets before it can be seen to have ended
        try:
            self.check_health()
        except RunError as cause:
            lines = list(dict.fromkeys([str(cause), *lines]))
        culprits = [daemon for daemon in self.daemons.values() if daemon.label in lines[0]] or self.daemons.values()
        return self._kit.secrets.hide("\n".join(filter(None, [*lines, *(daemon.last_words() for daemon in culprits)])))

    def files(self) -> dict[str, str]:
        """Configs, logs and the generator's records, without passwords."""
        hide = self._kit.secrets.hide
        files = {f"{role}.conf": daemon.recipe.config for role, daemon in self.daemons.items()}
        if SERVER in self.daemons:
            files[f"{SERVER}.conf"] = self._server_recipe(self._kit.secrets.hide_within(self.config)).config
        files |= {f"{role}.log": hide(log) for role, daemon in self.daemons.items() if (log := daemon.log())}
        return files | ({RECORDS: "".join(self._generator.lines)} if self._generator else {})


@contextmanager
def deploy(kit: Kit, server_name: str, setup: str) -> Iterator[Deployment]:
    """Not yet started, so that a failure to start can still be explained from the logs."""
    with ExitStack() as stack:
        deployment = Deployment(kit, server_name, setup, stack)
        stack.callback(deployment.stop)
        yield deployment
