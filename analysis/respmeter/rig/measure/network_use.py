"""What each machine's link and Dask worker did during a window, and whether the network was the limit."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from respmeter.results.generator.records import Start, Summary
from respmeter.results.model import LINK_SATURATED, MachineUse, ResultWarning, Skew
from respmeter.rig.host import network
from respmeter.rig.host.hosts import Hosts
from respmeter.rig.host.network import LinkReading

MOST_SKEW_MS = 10
MOSTLY_TRAVELLING = 0.8
# Below this, opening a connection is mostly the kernels' own work, which overstates the way of a request.
LEAST_DISTANCE_MS = 0.2


@dataclass(frozen=True)
class MachineReading:
    at: float
    worker_seconds: float
    link: LinkReading | None


def read(hosts: Hosts, server_address: str) -> dict[str, MachineReading]:
    """By machine. Empty for a run on this machine alone."""
    return {
        named.name: MachineReading(
            time.monotonic(), named.host.call(time.process_time), named.host.call(network.read_link, server_address)
        )
        for named in hosts.all
        if named.name
    }


def use_between(
    before: MachineReading, after: MachineReading, loaded_seconds: float, link_mbps: float | None
) -> MachineUse:
    worker_cpu = round((after.worker_seconds - before.worker_seconds) / (after.at - before.at), 5)
    if not before.link or not after.link:
        return MachineUse(worker_cpu=worker_cpu)
    scale = 8e-6 / loaded_seconds
    return MachineUse(
        worker_cpu=worker_cpu,
        sent_mbps=round(scale * (after.link.sent_bytes - before.link.sent_bytes), 3),
        received_mbps=round(scale * (after.link.received_bytes - before.link.received_bytes), 3),
        link_mbps=link_mbps or after.link.mbps,
    )


def warnings(
    start: Start,
    summary: Summary,
    machines: Mapping[str, MachineUse],
    round_trip_ms: Mapping[str, float],
    skew: Skew | None,
) -> Iterator[ResultWarning]:
    if skew and skew.ms > MOST_SKEW_MS:
        yield ResultWarning(
            name="start_skew",
            message=f"The generators started {skew.ms:.0f} ms apart, so the load was lighter at the window's edges.",
            remedy="Give them idle machines, or run for longer.",
        )
    if full := [f"{name} ({use.link_share:.0%})" for name, use in machines.items() if use.is_full]:
        yield ResultWarning(
            name=LINK_SATURATED,
            message=f"The link was full at {', '.join(full)}: this may be its limit, not the server's.",
            remedy="Use a faster link or smaller values, or add machines if it is a generator's.",
        )
    nearest = min(round_trip_ms.values(), default=0)
    most = 1000 * start.clients * start.pipeline / nearest if nearest > LEAST_DISTANCE_MS and not start.paced else None
    if most and summary.jobs / summary.seconds > MOSTLY_TRAVELLING * most:
        yield ResultWarning(
            name="round_trip_limit",
            message=f"A round trip of {nearest:.2f} ms allows these clients about {most:,.0f} jobs per second: this is "
            "the network's limit, not the server's.",
            remedy="Raise -c or -P, or bring the machines closer.",
        )
