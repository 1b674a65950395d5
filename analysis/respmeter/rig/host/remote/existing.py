"""Connects to a Dask cluster that is already running."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from distributed import Client, Security

from respmeter.errors import UsageError
from respmeter.rig.host import network
from respmeter.rig.host.remote.flags import MachineFlags

CONNECT_SECONDS = 10


def check_encrypted(address: str, flags: MachineFlags) -> None:
    parts = urlsplit(address)
    if (
        parts.scheme not in ("tls", "wss")
        and not network.is_loopback(parts.hostname or "")
        and not flags.allow_unencrypted
    ):
        raise UsageError(
            f"{address} is not encrypted, and a Dask cluster runs whatever it is sent; use a tls:// scheduler with "
            "--tls-ca-file, --tls-cert and --tls-key, or accept the risk with --allow-unencrypted"
        )


def _open(flags: MachineFlags) -> Client:
    given = {"tls_ca_file": flags.tls_ca_file, "tls_client_cert": flags.tls_cert, "tls_client_key": flags.tls_key}
    security: Any = Security(**{name: path for name, path in given.items() if path})
    address = str(flags.scheduler)
    if "://" not in address:
        address = f"{'tls' if security.tls_ca_file else 'tcp'}://{address}"
    check_encrypted(address, flags)
    return Client(address, security=security, timeout=CONNECT_SECONDS, name="respmeter")


@contextmanager
def connect(flags: MachineFlags) -> Iterator[Client]:
    try:
        client = _open(flags)
    except UsageError:
        raise
    except Exception as error:  # a bad address, file or certificate each fails in a way of its own
        cause = " ".join(str(error.__cause__ or error).split())[:200]
        raise UsageError(
            f"cannot connect to the Dask scheduler at {flags.scheduler}: {cause}; check the address and, for TLS, "
            "--tls-ca-file, --tls-cert and --tls-key"
        ) from error
    try:
        yield client
    finally:
        client.close(timeout=CONNECT_SECONDS)
