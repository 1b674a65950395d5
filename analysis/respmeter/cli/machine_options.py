"""The flags for several machines, which `run` and `gate` share."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Annotated, Any

from typer import Option

from respmeter.rig.host.remote.flags import MachineFlags

ServerOn = Annotated[str | None, Option(metavar="MACHINE", help="Start the server on this Dask worker or SSH host.")]
LoadFrom = Annotated[str | None, Option(metavar="MACHINE,...", help="Run a generator on each of these.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="The machines are workers of this Dask cluster.")]
Ssh = Annotated[bool, Option("--ssh", help="The machines are SSH hosts: start a temporary cluster on them.")]
ServerAddress = Annotated[
    str | None, Option(metavar="HOST", help="Where the generators reach the server. Default: its worker's address.")
]
LinkMbps = Annotated[float | None, Option(metavar="N", help="The links' speed, if their interfaces do not tell it.")]
TlsCaFile = Annotated[str | None, Option(metavar="FILE", help="For --scheduler: the cluster's CA.")]
TlsCert = Annotated[str | None, Option(metavar="FILE", help="For --scheduler: your certificate.")]
TlsKey = Annotated[str | None, Option(metavar="FILE", help="For --scheduler: its key.")]
AllowUnencrypted = Annotated[bool, Option("--allow-unencrypted", help="Accept a cluster without TLS off loopback.")]
SshConfig = Annotated[str | None, Option(metavar="FILE", help="For --ssh: use this in place of ~/.ssh/config.")]
RemotePython = Annotated[
    str | None, Option(metavar="PATH", help="For --ssh: the hosts' Python with respmeter. Default: the same as here.")
]


def machine_flags(given: Mapping[str, Any]) -> MachineFlags:
    """From a command's arguments, which are named as the fields are."""
    names = tuple(name.strip() for name in (given["load_from"] or "").split(",") if name.strip())
    return replace(MachineFlags(**{field.name: given[field.name] for field in fields(MachineFlags)}), load_from=names)
