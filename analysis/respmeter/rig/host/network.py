"""This machine's place in the network."""

import ipaddress
import socket
import statistics
import time
from dataclasses import dataclass

import psutil

from respmeter.errors import RunError, UsageError

ROUND_TRIPS = 5


@dataclass(frozen=True)
class LinkReading:
    sent_bytes: int
    received_bytes: int
    mbps: int | None  # None where the interface does not tell


def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name.strip("[]")).is_loopback
    except ValueError:
        return name == "localhost"


def own_address(name: str) -> str:
    """The IPv4 address of a name that must be this machine's."""
    try:
        with socket.socket() as probe:
            probe.bind((address := socket.gethostbyname(name), 0))
    except (OSError, UnicodeError) as error:
        raise UsageError(
            f"cannot listen on {name} ({error}); give --server-address, an IPv4 address or name of this machine that "
            "the generators can reach"
        ) from error
    if ipaddress.ip_address(address).is_unspecified:
        raise UsageError(f"--server-address: {name} is no address to connect to; give one of this machine's own")
    return address


def address_towards(peer: str) -> str:
    """This machine's address on the way to a peer. Raises OSError if there is no way."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((peer, 1))  # chooses a route, and sends nothing
        return str(probe.getsockname()[0])


def read_link(peer: str) -> LinkReading | None:
    """The counters of the interface that leads to a peer, if there is one other than loopback."""
    try:
        source = address_towards(peer)
        name = next(name for name, found in psutil.net_if_addrs().items() if any(a.address == source for a in found))
        counters, speed = psutil.net_io_counters(pernic=True)[name], psutil.net_if_stats()[name].speed
    except (OSError, StopIteration, KeyError):
        return None
    known = 0 < speed < 0xFFFF  # some drivers say "unknown" with all bits set
    return (
        None if is_loopback(source) else LinkReading(counters.bytes_sent, counters.bytes_recv, speed if known else None)
    )


def time_round_trip(address: str, port: int) -> float:
    """The median milliseconds to open a TCP connection, which the peer's kernel answers by itself."""
    times = []
    try:
        target = socket.getaddrinfo(address, port, type=socket.SOCK_STREAM)[0]
        for _ in range(ROUND_TRIPS):
            with socket.socket(target[0]) as probe:
                probe.settimeout(5)
                began = time.perf_counter()
                probe.connect(target[4])
                times.append(time.perf_counter() - began)
    except OSError as error:
        raise RunError(
            f"cannot reach the server at {address}:{port} ({error}); open its machine's firewall to this one, or give "
            "another --server-address"
        ) from error
    return round(1000 * statistics.median(times), 4)
