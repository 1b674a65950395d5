"""The flags that several commands share. A field of a group is a flag of every command that takes the group."""

import inspect
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

if TYPE_CHECKING:
    from respmeter.live.exporters import Exporters
    from respmeter.rig.host.remote.flags import MachineFlags
    from respmeter.rig.preflight.permissions import Permissions
    from respmeter.scenario.plan import Overrides

OutOption = Annotated[Path | None, Option(metavar="DIR", help="The result folder. Default: a new one under runs/.")]


def _rate(text: str) -> float:
    found = re.fullmatch(r"(\d{1,3}(?:,\d{3}){1,3}|\d{1,12}(?:\.\d+)?)([kM]?)", text.replace("K", "k"))
    rate = float(found[1].replace(",", "")) * {"": 1, "k": 1e3, "M": 1e6}[found[2]] if found else 0
    if not 1 <= rate <= 1e12:
        raise BadParameter(f"expected operations per second, such as 200000 or 200k, not {text!r}")
    return rate


BaselineOption = Annotated[
    str | None, Option(metavar="NAME", help="Compare with this setup or server. Default: the first.")
]
CoresForOption = Annotated[
    float | None,
    Option(metavar="RATE", parser=_rate, help="Report the cores that each variant needs at this rate, as in 200k."),
]


ExplainOption = Annotated[
    bool, Option("--explain", help="Add rounds under perf, and say which functions the difference is in.")
]
KeepDataOption = Annotated[
    bool, Option("--keep-data", help="Copy captures and data sets, which hold users' data, into the result folder.")
]
LabelOption = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="Store this with the result, and show it. May be repeated.")
]


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer each keyword-only parameter that is a dataclass as the flags that are its fields."""
    groups: dict[str, Any] = {}
    flags: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flags += [
                parameter.replace(name=field.name, annotation=field.type, default=field.default)
                for field in fields(parameter.annotation)
            ]
        else:
            flags.append(parameter)

    @wraps(command)
    def call(**given: Any) -> None:
        made = {name: kind(*(given.pop(field.name) for field in fields(kind))) for name, kind in groups.items()}
        command(**given, **made)

    call.__dict__["__signature__"] = inspect.Signature(flags)
    call.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return call


@dataclass(frozen=True)
class ScenarioOptions:
    """What to take of a scenario, for every command that measures one."""

    quick: Annotated[bool, Option("--quick", help="Use the scenario's small size.")] = False
    seed: Annotated[int | None, Option(metavar="N", help="Seed for the order of the runs, and the keys.")] = None
    setup: Annotated[list[str] | None, Option(metavar="CLIENT-SERVER", help="Use this setup. May be repeated.")] = None
    axis: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE,...", help="Give an axis of the scenario these values.")
    ] = None
    cores: Annotated[str | None, Option(metavar="LIST", help="Use only these cores, as in 0-3,8.")] = None
    topology: Annotated[str | None, Option(metavar="NAME", help="For a suite: its topology. Default: the first.")] = (
        None
    )
    workload: Annotated[list[str] | None, Option(metavar="NAME", help="Run only this workload. May be repeated.")] = (
        None
    )
    conf: Annotated[str | None, Option(metavar="FILE", help="Start each server from this redis.conf.")] = None
    rdb: Annotated[str | None, Option(metavar="FILE", help="Start each run from a copy of this snapshot.")] = None
    build: Annotated[
        str | None, Option(metavar="COMMAND", help="For git:REF: the shell command that builds it, such as 'make -j4'.")
    ] = None
    program: Annotated[
        str | None, Option(metavar="PATH", help="For git:REF: the server that it builds, such as src/redis-server.")
    ] = None
    repo: Annotated[str | None, Option(metavar="DIR", help="For git:REF: the repository. Default: this folder.")] = None

    def overrides(self) -> "Overrides":
        from respmeter.scenario.build import parse_build
        from respmeter.scenario.plan import Overrides
        from respmeter.text import user_path

        return Overrides(
            quick=self.quick,
            seed=self.seed,
            setups=self.setup or (),
            workloads=self.workload or (),
            axes=self.axis or (),
            cores=self.cores,
            topology=self.topology,
            conf=self.conf and str(user_path(self.conf).absolute()),
            rdb=self.rdb and str(user_path(self.rdb).absolute()),
            build=parse_build(self.build, self.program, self.repo),
        )


@dataclass(frozen=True)
class RunningServerOptions:
    uri: Annotated[
        list[str] | None,
        Option(
            "--uri",
            metavar="URI",
            help="Use this running server. Give its redis:// and rediss:// URIs to compare them.",
        ),
    ] = None
    cacert: Annotated[str | None, Option(metavar="FILE", help="Trust this CA for --uri.")] = None
    allow_writes: Annotated[
        bool, Option("--allow-writes", help="Write to a running server although it is not empty.")
    ] = False
    allow_admin: Annotated[bool, Option("--allow-admin", help="Send it FLUSHALL, CONFIG, DEBUG and their kin.")] = False

    def permissions(self) -> "Permissions":
        from respmeter.rig.preflight.permissions import Permissions

        return Permissions(self.allow_writes, self.allow_admin)


@dataclass(frozen=True)
class LiveOptions:
    prometheus: Annotated[
        str | None, Option(metavar="[HOST:]PORT", help="Serve live metrics at /metrics. Default host: 127.0.0.1.")
    ] = None
    statsd: Annotated[
        str | None, Option(metavar="HOST[:PORT]", help="Send live metrics to StatsD. Default port: 8125.")
    ] = None

    def exporters(self) -> "Exporters":
        from respmeter.live.exporters import Exporters

        return Exporters.parse(self.prometheus, self.statsd)


@dataclass(frozen=True)
class MachineOptions:
    """Several machines. The fields are named as those of MachineFlags."""

    server_on: Annotated[
        str | None, Option(metavar="MACHINE", help="Start the server on this Dask worker or SSH host.")
    ] = None
    load_from: Annotated[str | None, Option(metavar="MACHINE,...", help="Run a generator on each of these.")] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="The machines are workers of this Dask cluster.")
    ] = None
    ssh: Annotated[
        bool, Option("--ssh", help="The machines are SSH hosts: start a temporary Dask cluster on them.")
    ] = False
    server_address: Annotated[
        str | None, Option(metavar="HOST", help="Where the generators reach the server. Default: its worker's address.")
    ] = None
    link_mbps: Annotated[
        float | None, Option(metavar="N", help="The links' speed, if their interfaces do not tell it.")
    ] = None
    tls_ca_file: Annotated[str | None, Option(metavar="FILE", help="For --scheduler: the Dask cluster's CA.")] = None
    tls_cert: Annotated[str | None, Option(metavar="FILE", help="For --scheduler: your certificate.")] = None
    tls_key: Annotated[str | None, Option(metavar="FILE", help="For --scheduler: its key.")] = None
    allow_unencrypted: Annotated[
        bool, Option("--allow-unencrypted", help="Accept a Dask cluster without TLS off loopback.")
    ] = False
    ssh_config: Annotated[str | None, Option(metavar="FILE", help="For --ssh: use this in place of ~/.ssh/config.")] = (
        None
    )
    remote_python: Annotated[
        str | None,
        Option(metavar="PATH", help="For --ssh: the hosts' Python with respmeter. Default: the same as here."),
    ] = None

    def flags(self) -> "MachineFlags":
        from respmeter.rig.host.remote.flags import MachineFlags

        return MachineFlags(**asdict(self))
