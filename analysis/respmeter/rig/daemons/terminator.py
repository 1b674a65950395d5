"""A terminator that has been started."""

from collections.abc import Sequence

from respmeter.errors import RunError
from respmeter.rig.daemons.certificates import openssl_environment
from respmeter.rig.daemons.daemon import Daemon, Recipe
from respmeter.rig.host import affinity, sampling
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.sampling import CpuReading
from respmeter.terminators import TerminatorKind, Tunnel


class Terminator(Daemon):
    def __init__(
        self,
        host: Host,
        folder: str,
        role: str,
        kind: TerminatorKind,
        path: str,
        tunnel: Tunnel,
        cores: Sequence[int],
        file: str,
    ) -> None:
        recipe = Recipe(
            kind.name,
            kind.config(tunnel),
            lambda file: [path, *kind.arguments(tunnel, file)],
            tunnel.port,
            openssl_environment(folder),
        )
        super().__init__(host, folder, role, recipe, cores, file)
        self.kind = kind
        self._tunnel = tunnel
        self._when_sound: CpuReading | None = None

    def await_port(self) -> None:
        self.wait_until(lambda: self.host.is_listening(self._tunnel.port, self._tunnel.address))

    def hold_to_cores(self) -> None:
        """hitch moves its worker N to CPU N as that starts, and has no setting against it."""
        self.wait_until(lambda: self.host.call(affinity.is_at_rest, self.pid))
        self.host.call(affinity.confine, self.pid, self.cores)

    def renew(self) -> None:
        """A fresh process takes its port."""
        self.restart()
        self.await_port()
        self.hold_to_cores()

    def note_children(self) -> None:
        self._when_sound = self.host.call(sampling.read_cpu, self.pid)

    def check_children(self) -> None:
        now = self.host.call(sampling.read_cpu, self.pid)
        before = self._when_sound or now
        # A child that lives for a millisecond is never seen, but its CPU time is.
        if before.pids - now.pids or now.has_zombie or now.reaped_seconds > before.reaped_seconds:
            raise RunError(f"{self.label} lost or restarted a child process")
