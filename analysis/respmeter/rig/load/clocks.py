"""How far another machine's clock is from this one's."""

import time
from dataclasses import dataclass

from respmeter.rig.host.interfaces import Functions

PROBES = 5


@dataclass(frozen=True)
class Offset:
    ahead: float  # seconds
    error: float  # at most: half of the question's round trip


def _probe(host: Functions) -> Offset:
    asked, began = time.time(), time.monotonic()
    told = host.call(time.time)
    half = (time.monotonic() - began) / 2
    return Offset(told - asked - half, half)


def measure(host: Functions) -> Offset:
    """As NTP does, it trusts the quickest answer."""
    return min((_probe(host) for _ in range(PROBES)), key=lambda offset: offset.error)
