"""The machines of a study, and what each is for."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.probes import LOOPBACK


@dataclass(frozen=True)
class Site:
    host: Host
    name: str = ""  # of its Dask worker; empty for this machine


@dataclass(frozen=True)
class Sites:
    server: Site
    loaders: Sequence[Site]  # one for each generator, so a site may come twice
    server_address: str = LOOPBACK  # at which the generators reach the server
    server_name: str = "localhost"  # that its certificate gives beside the address
    link_mbps: float | None = None  # in place of what the interfaces tell

    @classmethod
    def alone(cls, host: Host) -> "Sites":
        return cls(Site(host), [Site(host)])

    @property
    def all(self) -> list[Site]:
        return list(dict.fromkeys([self.server, *self.loaders]))

    def check_present(self) -> None:
        """Raises MachineLostError if one does not answer."""
        for site in self.all:
            site.host.call(time.time)

    @property
    def exposed(self) -> bool:
        """Whether a daemon must listen off loopback."""
        return self.server_address != LOOPBACK
