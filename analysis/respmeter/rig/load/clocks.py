"""How far another machine's clock is from this one's."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from respmeter.rig.host.interfaces import Functions, Host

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


def error_since(told: Mapping[Host, Offset]) -> float:
    """The most that two of these machines disagree, in seconds, if each corrects its clock by what it was told.

    They are asked again, since clocks drift.
    """
    now = {host: measure(host) for host in told}
    errors = [max(then.error, abs(now[host].ahead - then.ahead) + now[host].error) for host, then in told.items()]
    return sum(sorted(errors)[-2:])
