"""Short questions to a daemon on this machine."""

import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from respmeter.errors import RunError

LOOPBACK = "127.0.0.1"


class CommandRefusedError(RunError):
    """The server is there, and answered with an error."""


class LoadingError(CommandRefusedError):
    """The server will answer when it has read its snapshot or AOF."""


@dataclass(frozen=True)
class Endpoint:
    port: int
    password: str | None = None
    host: str = LOOPBACK
    user: str | None = None
    database: int = 0
    tls: bool = False
    cacert: str | None = None
    server_name: str | None = None  # in its certificate, where that is not `host`


@cache
def _tls_context(cacert: str | None, _system_cas: ssl.DefaultVerifyPaths) -> ssl.SSLContext:
    """Kept, since reading the system's CAs takes far longer than a question, and a step's time would include it."""
    context = ssl.create_default_context(cafile=cacert)
    context.check_hostname = not cacert  # as in the generator, a wrong name is forgiven under the user's own CA
    return context


class _TlsConnection(redis.SSLConnection):
    """redis-py has no setting for a context, nor for a certificate's name other than the host's."""

    def __init__(self, endpoint: Endpoint, **settings: Any) -> None:
        super().__init__(**settings)
        self._endpoint = endpoint

    def _wrap_socket_with_ssl(self, sock: socket.socket) -> ssl.SSLSocket:
        context = _tls_context(self._endpoint.cacert, ssl.get_default_verify_paths())
        return context.wrap_socket(sock, server_hostname=self._endpoint.server_name or self._endpoint.host)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))  # free on every address; it never listens
        return int(probe.getsockname()[1])


def free_node_port() -> int:
    """For a node of a cluster, whose bus takes the port 10,000 above. Before Redis 7 it can take no other."""
    for _ in range(1000):
        port = free_port()
        with socket.socket() as probe, suppress(OSError, OverflowError):
            probe.bind(("", port + 10_000))
            return port
    raise RunError("no free port has a free one 10,000 above it; check net.ipv4.ip_local_port_range")


def is_listening(port: int, address: str) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((address, port)) == 0 and probe.getsockname()[1] != port


def _connection(endpoint: Endpoint, timeout: float) -> Any:
    connect: Any = partial(_TlsConnection, endpoint) if endpoint.tls else redis.Connection
    return connect(
        host=endpoint.host,
        username=endpoint.user,
        db=endpoint.database,
        port=endpoint.port,
        password=endpoint.password,
        socket_timeout=timeout,
        socket_connect_timeout=timeout,
        decode_responses=True,
        encoding_errors="replace",
        retry=Retry(NoBackoff(), 0),
        protocol=2,
        driver_info=None,
    )


@contextmanager
def logged_in_socket(endpoint: Endpoint, timeout: float) -> Iterator[socket.socket]:
    """For a stream that comes faster than redis-py can parse it."""
    connection = _connection(endpoint, timeout)
    try:
        connection.connect()
    except redis.RedisError as error:
        raise RunError(f"cannot connect to the server: {error}") from error
    try:
        yield connection._sock
    finally:
        connection.disconnect()


def ask(endpoint: Endpoint, command: Sequence[str], timeout: float) -> Any:
    """The reply, undigested, with strings as text."""
    connection, connected = _connection(endpoint, timeout), False
    try:
        connection.connect()
        connected = True
        connection.send_command(*command)
        return connection.read_response()
    except redis.BusyLoadingError as error:
        raise LoadingError("the server is still loading its data") from error
    except redis.ResponseError as error:
        raise CommandRefusedError(f"the server refused {command[0]}: {error}") from error
    except redis.RedisError as error:
        # A proxy such as twemproxy refuses a command that it does not know by hanging up.
        hung_up = connected and type(error) is redis.ConnectionError
        if hung_up and command[0] != "PING" and _answers(endpoint, timeout):
            raise CommandRefusedError(f"the server hung up on {command[0]}") from error
        raise RunError(f"the server did not answer {command[0]}: {error}") from error
    finally:
        connection.disconnect()


def _answers(endpoint: Endpoint, timeout: float) -> bool:
    try:
        ask(endpoint, ["PING"], timeout)
    except RunError:
        return False
    return True
