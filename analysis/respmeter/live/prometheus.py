"""Serves the totals so far to Prometheus."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, fields
from itertools import starmap
from operator import add

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from respmeter.errors import UsageError
from respmeter.live.address import Address
from respmeter.live.feed import COUNTERS, Source, Update


@dataclass(frozen=True)
class _Totals:
    counts: dict[str, int]
    buckets: list[int]  # cumulative; the last has no bound
    latency_sum: float

    def plus(self, update: Update, bounds: Sequence[float]) -> "_Totals":
        buckets = zip(self.buckets, [*update.at_most(bounds), update.latency.count], strict=True)
        return _Totals(
            {name: count + update.counts[name] for name, count in self.counts.items()},
            list(starmap(add, buckets)),
            self.latency_sum + update.latency_sum,
        )


class Exporter(Collector):
    """A collector of our own, since the library's histogram takes its samples only one by one."""

    def __init__(self, labels: Mapping[str, str], bounds: Sequence[float]) -> None:
        self._labels = labels
        self._bounds = bounds
        self._totals: dict[Source, _Totals] = {}

    def begin(self, source: Source) -> None:
        """A series starts at zero, or Prometheus's increase() would miss its first value."""
        self._totals.setdefault(source, _Totals(dict.fromkeys(COUNTERS, 0), [0] * (len(self._bounds) + 1), 0))

    def take(self, updates: Sequence[Update]) -> None:
        for update in updates:
            self._totals[update.source] = self._totals[update.source].plus(update, self._bounds)

    def collect(self) -> Iterator[Metric]:
        """Runs on the server's thread, and so reads a copy."""
        names = [*(field.name for field in fields(Source)), *self._labels]
        series = [([*astuple(source), *self._labels.values()], own) for source, own in self._totals.copy().items()]
        for name, (_, meaning) in COUNTERS.items():
            counter = CounterMetricFamily(f"respmeter_{name}", meaning, labels=names)
            for values, totals in series:
                counter.add_metric(values, totals.counts[name])
            yield counter
        latency = HistogramMetricFamily("respmeter_latency_seconds", "Latency of requests", labels=names)
        bounds = [*map(floatToGoString, self._bounds), "+Inf"]
        for values, totals in series:
            latency.add_metric(values, list(zip(bounds, totals.buckets, strict=True)), totals.latency_sum)
        yield latency


@contextmanager
def serving(address: Address, labels: Mapping[str, str], bounds: Sequence[float]) -> Iterator[Exporter]:
    registry = CollectorRegistry()
    registry.register(exporter := Exporter(labels, bounds))
    try:
        server, _ = start_http_server(address.port, address.host, registry)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "that is no host name")
        remedy = "give a free port, and an address of this machine"
        raise UsageError(f"cannot serve Prometheus metrics on {address}: {cause}; {remedy}") from error
    try:
        print(f"Prometheus metrics: http://{Address(address.host, server.server_port)}/metrics", file=sys.stderr)
        yield exporter
    finally:
        server.shutdown()
        server.server_close()
