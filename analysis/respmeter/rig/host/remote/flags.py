"""What the user says about the machines to run on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from respmeter.errors import UsageError
from respmeter.text import as_typed


@dataclass(frozen=True)
class MachineFlags:
    server_on: str | None = None
    load_from: Sequence[str] = ()
    server_address: str | None = None
    link_mbps: float | None = None
    scheduler: str | None = None
    tls_ca_file: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    allow_unencrypted: bool = False
    ssh: bool = False
    ssh_config: str | None = None
    remote_python: str | None = None

    def __post_init__(self) -> None:
        """`load_from` may be given as A,B, and a file as a Path."""
        names = self.load_from.split(",") if isinstance(self.load_from, str) else self.load_from or ()
        object.__setattr__(self, "load_from", tuple(name.strip() for name in names if name.strip()))
        for name, value in vars(self).items():
            if isinstance(value, os.PathLike):
                object.__setattr__(self, name, os.fspath(value))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.server_on, *self.load_from])))

    def check(self) -> bool:
        """Returns whether other machines are wanted."""
        if self == HERE:
            return False
        tls_files = self.tls_ca_file or self.tls_cert or self.tls_key
        problems = {
            "give either --scheduler ADDRESS, for a running Dask cluster, or --ssh": bool(self.scheduler) == self.ssh,
            "name the generators' machines with --load-from A,B, and the server's with --server-on": not self.load_from,
            "--ssh-config and --remote-python go with --ssh": not self.ssh and (self.ssh_config or self.remote_python),
            "--ssh makes its own certificates; drop --tls-ca-file, --tls-cert, --tls-key and --allow-unencrypted": (
                self.ssh and (tls_files or self.allow_unencrypted)
            ),
            "--link-mbps: expected a speed above 0": self.link_mbps is not None and not self.link_mbps > 0,
        }
        for problem, found in problems.items():
            if found:
                raise UsageError(problem)
        return True

    def as_flags(self) -> list[str]:
        """Those that bear on the result. The files of a login are each user's own."""
        values = {
            "--scheduler": self.scheduler,
            "--server-on": self.server_on,
            "--load-from": ",".join(self.load_from),
            "--server-address": self.server_address,
            "--link-mbps": self.link_mbps and as_typed(self.link_mbps),
        }
        return ["--ssh"] * self.ssh + [word for flag, value in values.items() if value for word in (flag, str(value))]


HERE = MachineFlags()
