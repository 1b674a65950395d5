"""Sends each update to StatsD. It has no labels, so those are parts of the names."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple

from statsd import StatsClient

from respmeter.errors import UsageError
from respmeter.live.address import Address
from respmeter.live.feed import Source, Update

PERCENTS = {"p50": 50, "p99": 99, "p99_9": 99.9, "max": 100}


def _name(*parts: str) -> str:
    return ".".join(re.sub(r"[^A-Za-z0-9_-]+", "_", part) or "_" for part in parts)


class Sender:
    def __init__(self, client: StatsClient, prefix: Sequence[str], bounds: Sequence[float]) -> None:
        self._client = client
        self._prefix = prefix
        self._bounds = bounds
        self._bucket_names = [*(_name(f"le_{1e6 * bound:.10g}") for bound in bounds), "le_inf"]

    def begin(self, source: Source) -> None:
        pass

    def take(self, updates: Sequence[Update]) -> None:
        with self._client.pipeline() as packets:
            for update in updates:
                stem = _name(*self._prefix, *astuple(update.source))
                for name, count in update.counts.items():
                    packets.incr(f"{stem}.{name}", count)
                counts = [*update.at_most(self._bounds), update.latency.count]
                for name, count in zip(self._bucket_names, counts, strict=True):
                    if count:
                        packets.incr(f"{stem}.latency_us.{name}", count)
                if update.is_remnant:
                    continue
                packets.gauge(f"{stem}.ops_per_sec", round(update.rate, 1))
                if not update.latency.count:
                    continue
                # A StatsD timer would take a packet for each request, and its percentiles would be of samples.
                for name, value in zip(PERCENTS, update.latency.percentiles_ms([*PERCENTS.values()]), strict=True):
                    packets.gauge(f"{stem}.latency_ms.{name}", float(value))


@contextmanager
def sending(address: Address, prefix: Sequence[str], bounds: Sequence[float]) -> Iterator[Sender]:
    try:
        client = StatsClient(address.host, address.port, ipv6=address.is_ipv6)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "that is no host name")
        raise UsageError(f"cannot send to StatsD at {address}: {cause}; check the host's name") from error
    with closing(client):
        yield Sender(client, prefix, bounds)
