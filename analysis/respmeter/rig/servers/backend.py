"""What a run needs of its server, whatever its kind."""

import re
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence

from respmeter.errors import RunError
from respmeter.results.model import ResultWarning, SnapshotLoad
from respmeter.rig.daemons.daemon import Daemon
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.probes import CommandRefusedError, Endpoint, LoadingError
from respmeter.rig.host.sampling import CpuReading
from respmeter.rig.servers import info

LOADING_SECONDS = 3600
_MOVED = re.compile(r": (MOVED )?\d+ \S+:\d+$")  # a slot, and its node


class Backend(ABC):
    primaries: list[Endpoint]  # for the rig's own questions, once it has started

    def __init__(self, host: Host) -> None:
        self.host = host
        self.daemons: list[Daemon] = []
        self.snapshot_load: SnapshotLoad | None = None
        self.entry = Endpoint(0)  # that takes the measured load

    @property
    def is_cluster(self) -> bool:
        return False

    @property
    def direct(self) -> Endpoint:
        """That takes the prefill, from the server's own machine."""
        return self.primaries[0]

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def read_cpu(self) -> dict[str, CpuReading]:
        """By role. A server that does not tell is left out."""

    @abstractmethod
    def read_memory(self) -> dict[str, int | None]: ...

    def stop(self) -> None:
        while self.daemons:
            self.daemons.pop().kill()

    def find_primaries(self) -> None:  # noqa: B027
        """Again, after a step. One that cannot answer is left out."""

    @property
    def sentinel_password(self) -> str | None:
        return None

    def sentinel_flags(self) -> list[str]:
        """By which the measured load follows a failover."""
        return []

    def warnings(self) -> list[ResultWarning]:
        """Of ways in which it is not what was asked for."""
        return []

    def configs(self) -> dict[str, str]:
        """By file name, without passwords."""
        return {}

    def info(self, section: str = "", endpoint: Endpoint | None = None) -> dict[str, str]:
        """Empty if the server has no INFO, or forbids it."""
        try:
            return info.parse_info(str(self.host.ask(endpoint or self.primaries[0], "INFO", *filter(None, [section]))))
        except CommandRefusedError:
            return {}

    def send(self, command: Sequence[str], timeout: float) -> None:
        """To every primary, so that each saves, or has a script. One that does not own the key turns it away."""
        if not self.primaries:
            raise CommandRefusedError("no primary was running")
        turned_away = 0
        for endpoint in self.primaries:
            try:
                self.host.ask(endpoint, *command, timeout=timeout)
            except CommandRefusedError as error:
                if not _MOVED.search(str(error)):
                    raise
                turned_away += 1
        if turned_away == len(self.primaries):
            raise RunError(f"the key of {command[0]} belongs to another node of a cluster")

    def info_of_primaries(self, section: str = "") -> list[dict[str, str]]:
        return [self.info(section, endpoint) for endpoint in self.primaries]

    def counters(self) -> dict[str, int]:
        """Summed over the primaries. Empty unless all of them tell, since a part would pass for the whole."""
        told = self.info_of_primaries("all")
        total: Counter[str] = Counter()
        for fields in told if all(told) else ():
            total.update(info.counters(fields))
        return dict(total)

    def _is_loading(self, endpoint: Endpoint) -> bool:
        """Some servers answer PING meanwhile, and some have no INFO."""
        try:
            self.host.ask(endpoint, "PING")
        except CommandRefusedError as error:
            if isinstance(error, LoadingError):
                return True
        return self.info("persistence", endpoint).get("loading", "0") != "0"

    def await_loaded(self, endpoint: Endpoint) -> None:
        """A server opens its port before it reads its snapshot."""
        deadline = time.monotonic() + LOADING_SECONDS
        while self._is_loading(endpoint):
            if time.monotonic() > deadline:
                raise RunError(f"the server was still loading its data after {LOADING_SECONDS} s")
            time.sleep(0.05)
