"""The machines of a run on several: what each did, and whether a generator or a link was the limit."""

from collections.abc import Iterator, Sequence

from respmeter.metrics import Combine, Metric, of_runs
from respmeter.report import phrases
from respmeter.report.phrases import MISSING, number
from respmeter.report.render.document import Block, Cell, Heading, Paragraph, Table, text_table
from respmeter.results.measurement import Measurement
from respmeter.results.model import GENERATOR, ROLES, SATURATED, Environment, HostRecord
from respmeter.stats.sample import Sample


def _description(host: HostRecord) -> list[str]:
    machine = host.machine
    return [
        host.name,
        phrases.listing(host.roles),
        f"{machine.cpu}, {phrases.count(machine.cores, 'core')}, {phrases.size(machine.memory_bytes)}",
        f"{machine.system}, kernel {machine.kernel}",
        "; ".join(f"{role.replace('_', ' ')} on {','.join(map(str, used))}" for role, used in host.cores.items()),
    ]


def _load(name: str, measurements: Sequence[Measurement]) -> list[Cell]:
    uses = [one.window.machines[name] for one in measurements if name in one.window.machines]
    sample = Sample(one for one in measurements if name in one.window.machines)
    trip = sample.estimate(of_runs(lambda one: one.run.round_trip_ms.get(name), Combine.MEDIAN))
    worker = sample.estimate(of_runs(lambda one: one.window.machines[name].worker_cpu, Combine.MEDIAN))
    busy = [share.busy for one in measurements for share in one.window.shares if share.machine == name]
    busiest = max(uses, key=lambda use: use.peak_mbps or 0, default=None)
    traffic = Cell(MISSING)
    if busiest and busiest.peak_mbps is not None:
        link = f"{busiest.link_share:.0%} of {number(busiest.link_mbps)}" if busiest.link_mbps else "of unknown speed"
        traffic = Cell(number(busiest.peak_mbps), link)
    return [
        Cell(name),
        Cell(number(trip.value)),
        traffic,
        Cell(f"{max(busy):.0%}" if busy else MISSING),
        Cell(f"{worker.value:.1%}" if uses else MISSING),
    ]


def _busy(role: str) -> Metric:
    return of_runs(lambda run: run.window.loads[role].busy)


def limits(measurements: Sequence[Measurement]) -> Iterator[str]:
    """Sentences for the findings."""
    tests = phrases.count(len(measurements), "test")
    for role in ROLES:
        if limited := [one for one in measurements if one.window.limit == role]:
            own, generator = (Sample(limited).estimate(_busy(whose)).value for whose in (role, GENERATOR))
            beside = f", and the generator {generator:.0%}" * (role != GENERATOR)
            yield (
                f"The {role.replace('_', ' ')} was the limit in {len(limited)} of {tests}: it worked or waited for a "
                f"core {own:.0%} of the time{beside}."
            )
    saturated = [
        [share.generator for share in one.window.shares if SATURATED in share.warnings and one.warns(SATURATED)]
        for one in measurements
    ]
    full = [[name for name, use in one.window.machines.items() if use.is_full] for one in measurements]
    for what, found in (("generator on", saturated), ("link of", full)):
        for name in sorted({name for names in found for name in names}):
            yield f"The {what} {name} was at its limit in {sum(name in names for names in found)} of {tests}."
    if distant := sum(one.warns("round_trip_limit") for one in measurements):
        yield f"The round trip, not the server, set the throughput in {distant} of {tests}."


def details(found: Environment, measurements: Sequence[Measurement]) -> list[Block]:
    if not found.stations:
        return []
    headers = ["Machine", "Round trip to the server, ms", "Most traffic, Mbit/s", "Busiest generator", "Dask's CPU"]
    blocks: list[Block] = [
        Heading("Machines"),
        text_table(["Machine", "Runs", "Hardware", "System", "Cores"], [_description(one) for one in found.stations]),
        Table(headers, [_load(host.name, measurements) for host in found.stations]),
    ]
    note = "Traffic is in the busier direction. Dask's CPU is the worker's median share of one core during a test."
    if skews := [one.window.skew for one in measurements if one.window.skew]:
        worst = max(skews, key=lambda skew: skew.ms)
        note += (
            f" The generators started within {number(worst.ms)} ms of each other, by clocks that were compared to "
            f"within {number(worst.error_ms)} ms."
        )
    return [*blocks, Paragraph(note, minor=True)]
