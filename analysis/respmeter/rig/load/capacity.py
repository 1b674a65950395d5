"""Searches for the highest rate at which a latency target is kept."""

from collections.abc import Callable, Sequence

from respmeter.errors import RunError
from respmeter.results.generator.histogram import Histogram
from respmeter.results.generator.records import Summary
from respmeter.results.model import ResultWarning, Trial
from respmeter.rig.load.launcher import Launcher
from respmeter.rig.preflight.command_line import CommandLine
from respmeter.scenario.tables.actions import Capacity

# Shares of the peak that are always tried, so that the curve has a start.
LOW_SHARES = (0.1, 0.25)
_MISSED = {"rate_not_reached", "latency_lower_bound", "clients_waiting"}


def search(try_rate: Callable[[float], Trial], peak: float, halvings: int) -> list[Trial]:
    """Bisects up to the closed loop's peak. A miss is tried twice, so that one hiccup does not halve the answer."""
    trials = [try_rate(share * peak) for share in LOW_SHARES]
    low, high = max((trial.rps for trial in trials if trial.held), default=0.0), peak
    for _ in range(halvings):
        rate = (low + high) / 2
        trials.append(try_rate(rate))
        if not trials[-1].held:
            trials.append(try_rate(rate))
        low, high = (rate, high) if trials[-1].held else (low, rate)
    return trials


def warnings(trials: Sequence[Trial]) -> list[ResultWarning]:
    """The answer is the server's only if the server itself missed the next rate above it."""
    best = max((trial.rps for trial in trials if trial.held), default=0)
    above = min((trial.rps for trial in trials if trial.rps > best), default=None)
    if above is None or not all(trial.generator_limited for trial in trials if trial.rps == above):
        return []
    return [
        ResultWarning(
            name="capacity_limited",
            message=f"The generator could not offer {above:,.0f} requests/s on time, so the server may hold more.",
            remedy="Use a quieter machine, or give the generator more --threads, cores or clients.",
        )
    ]


def find(launcher: Launcher, line: CommandLine, target: Capacity, peak: Summary) -> list[Trial]:
    """`peak` is from a run of the line at full speed."""
    if peak.ops and not Histogram.decode(peak.histogram).count:
        raise RunError("blocking reads have no latency to hold to a target; add other commands, or drop capacity")
    summary = peak

    def try_rate(rate: float) -> Trial:
        nonlocal summary
        rate = max(round(rate), 1)
        launcher.refresh_path(after=summary)
        summary = launcher.run_aside([line.after("--rps", str(rate))])
        latency = Histogram.decode(summary.histogram).percentile_ms(target.percentile)
        warnings = {warning.name for warning in summary.warnings}
        held = latency <= 1000 * target.latency and not warnings & _MISSED
        limited = not held and bool(warnings & {"generator_saturated", "generator_late", "clients_waiting"})
        return Trial(rps=rate, latency_ms=latency, held=held, generator_limited=limited)

    return search(try_rate, line.tests[0].request_rate(peak), target.halvings)
