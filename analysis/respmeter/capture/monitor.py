"""Writes what MONITOR says to a file."""

import re
import socket
import time
from dataclasses import dataclass, field
from typing import BinaryIO

from respmeter.errors import RunError
from respmeter.rig.host import probes

PATIENCE = 10
_CHUNK_BYTES = 1 << 20
_SCRIPT_CALL = re.compile(rb'\] "evalsha(?:_ro)?" "([0-9a-f]{40})"', re.IGNORECASE)
# Servers redact these, but a proxy or another family of server may not.
_LOGIN = re.compile(rb'^\S+ \[[^"]*\] "(?:auth"|hello" .*"auth").*\n', re.IGNORECASE | re.MULTILINE)


@dataclass
class Traffic:
    commands: int = 0
    size: int = 0  # in bytes
    seconds: float = 0
    scripts: set[str] = field(default_factory=set)  # the SHA1 of each that was called by it
    cut_short: str | None = None  # why


def _await_consent(connection: socket.socket) -> bytes:
    """Returns what came after the reply."""
    connection.sendall(b"*1\r\n$7\r\nMONITOR\r\n")
    received, deadline = b"", time.monotonic() + PATIENCE
    while b"\r\n" not in received and time.monotonic() < deadline and (chunk := connection.recv(4096)):
        received += chunk
    reply, _, rest = received.partition(b"\r\n")
    if reply != b"+OK":
        raise RunError(
            f"the server refused MONITOR ({reply[1:200].decode(errors='replace') or 'it hung up'}); "
            "use a user with +monitor, on the server itself and not a proxy"
        )
    return rest


def _keep(received: bytes, file: BinaryIO, traffic: Traffic) -> bytes:
    """Returns the line that is not yet whole. MONITOR escapes every line break within a command."""
    whole, end, rest = received.rpartition(b"\r\n")
    lines = _LOGIN.sub(b"", (whole + end).removeprefix(b"+").replace(b"\r\n+", b"\n").replace(b"\r\n", b"\n"))
    file.write(lines)
    traffic.commands += lines.count(b"\n")
    traffic.size += len(lines)
    traffic.scripts.update(sha.decode().lower() for sha in set(_SCRIPT_CALL.findall(lines)))
    return rest


def _receive(connection: socket.socket, seconds: float) -> bytes | None:
    """None once the connection is lost."""
    connection.settimeout(seconds)
    try:
        return connection.recv(_CHUNK_BYTES) or None
    except TimeoutError:
        return b""
    except OSError:
        return None


def record(endpoint: probes.Endpoint, file: BinaryIO, seconds: float, most_bytes: int) -> Traffic:
    """Reads in bulk, since the server has to hold in memory whatever a monitor has not yet read."""
    traffic = Traffic()
    with probes.logged_in_socket(endpoint, PATIENCE) as connection:
        try:
            first = _await_consent(connection)
        except OSError as error:
            raise RunError(f"the server did not answer MONITOR: {error}") from error
        began, pending = time.monotonic(), _keep(first, file, traffic)
        try:
            while not traffic.cut_short and (left := began + seconds - time.monotonic()) > 0:
                if (chunk := _receive(connection, left)) is None:
                    traffic.cut_short = "the server closed the connection"
                    break
                pending = _keep(pending + chunk, file, traffic)
                if traffic.size + len(pending) >= most_bytes:
                    traffic.cut_short = "it reached --max-size"
        except KeyboardInterrupt:
            traffic.cut_short = "it was interrupted"
        traffic.seconds = time.monotonic() - began
    return traffic
