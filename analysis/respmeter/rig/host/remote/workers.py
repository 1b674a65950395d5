"""Finds the named workers of a Dask cluster, checks them, and makes a NamedHost of each."""

import logging
import re
import socket
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from distributed import Client

from respmeter.errors import UsageError
from respmeter.rig.host import machine, network
from respmeter.rig.host.hosts import Hosts, NamedHost
from respmeter.rig.host.probes import LOOPBACK
from respmeter.rig.host.remote import existing, ssh
from respmeter.rig.host.remote.flags import MachineFlags
from respmeter.rig.host.remote.remote_host import patience, remote_host

MOST_NAMES_SHOWN = 20


def _addresses(client: Client, flags: MachineFlags) -> dict[str, str]:
    workers = client.scheduler_info(n_workers=-1)["workers"]
    known = {str(worker["name"]): address for address, worker in workers.items()}
    for name in flags.names:
        if name not in known and name not in workers:
            names = ", ".join(sorted(known)[:MOST_NAMES_SHOWN]) or "none"
            raise UsageError(
                f"the Dask cluster has no worker {name!r}; it has {names}. Name one with `dask worker --name`"
            )
    return {name: known.get(name, name) for name in flags.names}


def _check_version(client: Client, name: str, address: str) -> None:
    """By a function of Python's own, since another respmeter may not understand ours."""
    found: Any
    try:
        found = client.run(version, "respmeter", workers=[address], on_error="return", callback_timeout=patience())
        found = found[address]
    except OSError as error:
        raise UsageError(f"{name} does not answer; restart its worker") from error
    if found != version("respmeter"):
        has = f"respmeter {found}" if isinstance(found, str) else f"no respmeter that works ({found})"
        raise UsageError(f"{name} has {has}; install respmeter[cluster] {version('respmeter')} there, as it is here")


def _locate_server(server: NamedHost, load_hosts: list[NamedHost], given: str) -> tuple[str, str]:
    """Its address, and its name for the certificate."""
    address = server.host.call(network.own_address, given)
    if network.is_loopback(address):
        if far := [
            named.name for named in load_hosts if named.host.call(machine.boot_id) != server.host.call(machine.boot_id)
        ]:
            raise UsageError(f"{far[0]} cannot reach {server.name} at {address}; give --server-address")
        return LOOPBACK, "localhost"
    names = [given] * (given != address) + [server.host.call(socket.gethostname).lower(), "server.invalid"]
    return address, next(name for name in names if re.fullmatch(r"(\.?[a-z]([a-z0-9]|-(?!-)){0,61}(?<!-))+", name))


@contextmanager
def open_hosts(flags: MachineFlags) -> Iterator[Hosts]:
    with ExitStack() as stack:
        # Whatever goes wrong reaches the user as one of our own errors.
        for logger in map(logging.getLogger, ("distributed", "asyncssh", "asyncio", "tornado")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="distributed")
        client = stack.enter_context((ssh if flags.ssh else existing).connect(flags))
        addresses = _addresses(client, flags)
        for name, address in addresses.items():
            existing.check_encrypted(address, flags)
            _check_version(client, name, address)
        hosts = {
            name: NamedHost(stack.enter_context(remote_host(client, name, at)), name) for name, at in addresses.items()
        }
        load_hosts = [hosts[name] for name in flags.load_from]
        if not flags.server_on:
            yield Hosts(load_hosts[0], load_hosts, link_mbps=flags.link_mbps)
            return
        server = hosts[flags.server_on]
        given = flags.server_address or urlsplit(addresses[flags.server_on]).hostname or ""
        yield Hosts(server, load_hosts, *_locate_server(server, load_hosts, given), flags.link_mbps)
