"""What a run needs of its server, whatever its kind."""

from abc import ABC, abstractmethod
from collections import Counter

from respmeter.rig.deploy.daemon import Daemon
from respmeter.rig.deploy.servers import info
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.probes import CommandRefusedError, Endpoint
from respmeter.rig.host.sampling import CpuReading


class Backend(ABC):
    def __init__(self, host: Host) -> None:
        self.host = host
        self.daemons: list[Daemon] = []
        self.primaries: list[Endpoint] = []  # for the rig's own questions, and the prefill
        self.entry = Endpoint(0)  # that takes the measured load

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

    def configs(self) -> dict[str, str]:
        """By file name, without passwords."""
        return {}

    def info(self, section: str = "", endpoint: Endpoint | None = None) -> dict[str, str]:
        """Empty if the server has no INFO, or forbids it."""
        try:
            return info.parse_info(str(self.host.ask(endpoint or self.primaries[0], "INFO", *filter(None, [section]))))
        except CommandRefusedError:
            return {}

    def counters(self) -> dict[str, int]:
        total: Counter[str] = Counter()
        for endpoint in self.primaries:
            total.update(info.counters(self.info("all", endpoint)))
        return dict(total)
