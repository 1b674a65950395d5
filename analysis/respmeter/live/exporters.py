"""Where live metrics go, as the flags say. The client libraries are imported only if they are needed."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from respmeter.errors import UsageError
from respmeter.live.address import Address
from respmeter.live.feed import Output

LOOPBACK = "127.0.0.1"
STATSD_PORT = 8125
# In seconds, from 10 µs to 70 s. A percentile that is read from them is off by less than a step.
BUCKETS = tuple(float(f"{step}e{power}") for power in range(-5, 2) for step in (1, 1.5, 2, 3, 5, 7))

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^]]+)\]|(?P<host>[^][:/\s]*))(?::(?P<port>[0-9]{1,5}))?")


def _parse(flag: str, text: str, default_port: int | None, expected: str) -> Address:
    found = _ADDRESS.fullmatch(f":{text}" if text.isdigit() else text) if text else None
    port = int(found["port"]) if found and found["port"] else default_port
    # Only a listener can have the system choose its port.
    if not found or port is None or not (1 if default_port else 0) <= port <= 65535:
        raise UsageError(f"{flag}: expected {expected}, not {text!r}")
    return Address(found["ipv6"] or found["host"] or LOOPBACK, port)


@dataclass(frozen=True)
class Exporters:
    prometheus: Address | None = None
    statsd: Address | None = None
    labels: Mapping[str, str] = field(default_factory=dict)  # further ones, for Prometheus
    buckets: tuple[float, ...] = BUCKETS
    prefix: tuple[str, ...] = ("respmeter",)  # the first parts of StatsD's names

    @classmethod
    def parse(cls, prometheus: str | None, statsd: str | None) -> "Exporters":
        listen, send = "[HOST:]PORT, such as 9100 or 0.0.0.0:9100", "HOST[:PORT] or PORT, such as localhost:8125"
        return cls(
            None if prometheus is None else _parse("--prometheus", prometheus, None, listen),
            None if statsd is None else _parse("--statsd", statsd, STATSD_PORT, send),
        )

    @contextmanager
    def open(self) -> Iterator[list[Output]]:
        outputs: list[Output] = []
        with ExitStack() as stack:
            if self.statsd:
                from respmeter.live import statsd

                outputs.append(stack.enter_context(statsd.sending(self.statsd, self.prefix, self.buckets)))
            if self.prometheus:
                from respmeter.live import prometheus

                outputs.append(stack.enter_context(prometheus.serving(self.prometheus, self.labels, self.buckets)))
            yield outputs


NO_EXPORTERS = Exporters()
