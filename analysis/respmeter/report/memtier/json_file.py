"""--json-out-file. The generator keeps no bytes or time slices by command, so in a mix only Totals has them."""

import json
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from respmeter.memtier.settings import Settings
from respmeter.report.memtier.configuration import configuration, run_information
from respmeter.report.memtier.hdr_files import TICKS
from respmeter.report.memtier.runs import Run, groups
from respmeter.results.histogram import Histogram, distribution, mean_ms
from respmeter.results.records import Part, Slice

Table = dict[str, Any]

PERCENTILES = (50, 99, 99.9)


def _latency(histogram: Histogram, mean: float) -> Table:
    least, most = histogram.percentiles_ms([0, 100]).tolist() if histogram.count else (0.0, 0.0)
    return {
        "Average Latency": round(mean, 3),
        "Accumulated Latency": int(mean * histogram.count),
        "Min Latency": least,
        "Max Latency": most,
    }


def _percentiles(histogram: Histogram, percents: Sequence[float], decimals: int) -> Table:
    """memtier cuts each key to six characters. Where that makes two alike, the later keeps its digits."""
    table: Table = {}
    for percent in percents:
        key = f"p{percent:.{decimals}f}"[:6]
        table[f"p{percent:g}" if key in table else key] = histogram.percentile_ms(percent) if histogram.count else 0.0
    return table


def _second(piece: Slice, percents: Sequence[float]) -> Table:
    entry = {"Bytes RX": piece.bytes_received, "Bytes TX": piece.bytes_sent, "Count": piece.ops}
    if not (histogram := Histogram.decode(piece.histogram)).count:
        return entry
    return entry | _latency(histogram, mean_ms(histogram)) | _percentiles(histogram, percents, 2)


def _parts(run: Run, commands: list[str] | None) -> list[Part]:
    return [run.total] if commands is None else [part for name, part in run.total.commands.items() if name in commands]


def _traffic(runs: Sequence[Run], share: int | None) -> Table:
    received = fmean(run.total.bytes_received / run.total.seconds for run in runs) / 1024
    sent = fmean(run.total.bytes_sent / run.total.seconds for run in runs) / 1024
    rates = {"KB/sec": received + sent, "KB/sec RX/TX": received + sent, "KB/sec RX": received, "KB/sec TX": sent}
    return {key: None if share is None else round(share * rate, 2) for key, rate in rates.items()}


def _statistics(runs: Sequence[Run], commands: list[str] | None, percents: Sequence[float], cluster: bool) -> Table:
    """Of these commands, or of all. Over several runs, rates are means, counts are sums, and histograms are merged."""

    def rate(field: str) -> float:
        return round(
            fmean(sum(getattr(p, field) for p in _parts(run, commands)) / run.total.seconds for run in runs), 2
        )

    parts = [part for run in runs for part in _parts(run, commands)]
    texts = [part.histogram for part in parts]
    histogram = Histogram.decode(*texts)
    counts = [Histogram.decode(text).count for text in texts]
    mean = fmean([part.latency_ms["mean"] for part in parts], counts) if histogram.count else 0.0
    whole = commands is None or all(set(run.total.commands) <= set(commands) for run in runs)
    lost = [run.total.disconnects if commands is None else 0 for run in runs]
    # MOVED and ASK are counted together, so either is known only if there was neither.
    redirects = None if any(run.total.redirects for run in runs) else 0.0
    slices = runs[0].slices if (whole or not parts) and len(runs) == 1 else []
    idle = {"Bytes RX": 0, "Bytes TX": 0, "Count": 0}
    return {
        "Count": sum(part.ops for part in parts),
        "Ops/sec": rate("ops"),
        "Hits/sec": rate("hits"),
        "Misses/sec": rate("misses"),
        **(dict.fromkeys(("MOVED/sec", "ASK/sec"), redirects) if cluster else {}),
        "Connection Errors/sec": round(fmean(n / run.total.seconds for n, run in zip(lost, runs, strict=True)), 2),
        "Connection Errors": sum(lost),
        "Latency": round(mean, 3),
        **_latency(histogram, mean),
        **_traffic(runs, 1 if whole else None if parts else 0),
        "Time-Serie": {str(at): _second(piece, percents) if parts else idle for at, piece in enumerate(slices)},
        "Percentile Latencies": {
            **_percentiles(histogram, percents, 3),
            "Histogram log format": {"Compressed Histogram": histogram.encode()},
        },
    }


def _runtime(runs: Sequence[Run]) -> Table:
    start, length = round(1000 * runs[0].total.began), round(1000 * sum(run.total.seconds for run in runs))
    return {
        "Start time": start,
        "Finish time": round(1000 * runs[-1].total.began) + round(1000 * runs[-1].total.seconds),
        "Total duration": length,
        "Time unit": "MILLISECONDS",
        "Interrupted": "true" if any(run.total.interrupted for run in runs) else "false",
    }


def _active_clients(given: Table, run: Run) -> Table:
    stairs = (second // given["step_duration"] for second in range(len(run.slices)))
    each = (min(given["clients_start"] + stair * given["clients_step"], given["clients"]) for stair in stairs)
    return {str(at): {"Clients per thread": n, "Total clients": n * given["threads"]} for at, n in enumerate(each)}


def _section(runs: Sequence[Run], settings: Settings, percents: Sequence[float]) -> Table:
    named, cluster = groups(runs, bool(settings.commands)), "--cluster-mode" in settings
    section = {"Runtime": _runtime(runs)}
    section |= {f"{name.capitalize()}s": _statistics(runs, group, percents, cluster) for name, group in named.items()}
    section["Totals"] = _statistics(runs, None, percents, cluster)
    if "--clients-start" in settings:
        section["Active Clients"] = _active_clients(configuration(settings), runs[0]) if len(runs) == 1 else {}
    distributions = {}
    for name, group in () if "--hide-histogram" in settings else named.items():
        histogram = Histogram.decode(*(part.histogram for run in runs for part in _parts(run, group)))
        steps = distribution(histogram, TICKS)
        distributions[name] = [{"<=msec": value, "percent": round(percent, 3)} for value, percent, _ in steps]
    return section | distributions


def _titled(runs: Sequence[Run], settings: Settings) -> Iterator[tuple[str, Sequence[Run]]]:
    if settings.count("--run-count", 1) == 1:
        yield "ALL STATS", runs
        return
    if "--print-all-runs" in settings:
        yield from ((f"RUN #{number} RESULTS", [run]) for number, run in enumerate(runs, 1))
    ranked = sorted(runs, key=lambda run: run.total.ops_per_sec)
    yield from (("BEST RUN RESULTS", ranked[-1:]), ("WORST RUN RESULTS", ranked[:1]))
    yield f"AGGREGATED AVERAGE RESULTS ({len(runs)} runs)", runs


def render(settings: Settings, percents: Sequence[float], runs: Sequence[Run]) -> str:
    document: Table = {"configuration": (given := configuration(settings))}
    if runs:
        document["run information"] = run_information(given)
        document |= {
            title: _section(some, settings, percents or PERCENTILES) for title, some in _titled(runs, settings)
        }
        # Not memtier's, but a warning travels with its result.
        warnings = {warning.name: warning for run in runs for warning in run.total.warnings}
        if warnings:
            document["respmeter_warnings"] = [warning.model_dump() for warning in warnings.values()]
    return json.dumps(document, indent="\t", allow_nan=False) + "\n"
