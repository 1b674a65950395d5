"""The machines of a study, and what each is for."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.probes import LOOPBACK


@dataclass(frozen=True)
class NamedHost:
    host: Host
    name: str = ""  # of its Dask worker; empty for this machine


@dataclass(frozen=True)
class Hosts:
    server: NamedHost
    load_hosts: Sequence[NamedHost]  # one for each generator, so one may come twice
    server_address: str = LOOPBACK  # at which the generators reach the server
    server_name: str = "localhost"  # that its certificate gives beside the address
    link_mbps: float | None = None  # in place of what the interfaces tell

    @classmethod
    def alone(cls, host: Host) -> "Hosts":
        return cls(NamedHost(host), [NamedHost(host)])

    @property
    def all(self) -> list[NamedHost]:
        return list(dict.fromkeys([self.server, *self.load_hosts]))

    def check_present(self) -> None:
        """Raises MachineLostError if one does not answer."""
        for named in self.all:
            named.host.call(time.time)

    @property
    def exposed(self) -> bool:
        """Whether a daemon must listen off loopback."""
        return self.server_address != LOOPBACK
