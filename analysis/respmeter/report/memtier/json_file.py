"""--json-out-file. It needs records that were made with --by-command."""

import json
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from respmeter.memtier.settings import Settings
from respmeter.report.memtier.configuration import configuration, run_information
from respmeter.report.memtier.hdr_files import TICKS
from respmeter.report.memtier.runs import Run, groups
from respmeter.results.generator.histogram import Histogram, distribution, mean_ms
from respmeter.results.generator.records import CommandSlice, Part, Slice
from respmeter.text import as_typed

Table = dict[str, Any]

PERCENTILES = (50, 99, 99.9)
# These can miss, but the generator does not count that, and a 0 would say that they never did.
_UNCOUNTED = {"EXISTS", "HEXISTS", "SISMEMBER", "SMISMEMBER", "LPOP", "RPOP", "SPOP", "ZPOPMIN", "ZPOPMAX"}


def _latency(histogram: Histogram, mean: float) -> Table:
    least, most = histogram.percentiles_ms([0, 100]).tolist() if histogram.count else (0.0, 0.0)
    return {
        "Average Latency": round(mean, 3),
        "Accumulated Latency": int(mean * histogram.count),
        "Min Latency": least,
        "Max Latency": most,
    }


def _percentiles(histogram: Histogram, percents: Sequence[float], decimals: int) -> Table:
    """memtier cuts each key to six characters. Where that would name another percentile, it keeps its digits."""
    table: Table = {}
    for percent in percents:
        key = f"p{percent:.{decimals}f}"[:6]
        table[key if float(key[1:]) == percent else f"p{as_typed(percent)}"] = (
            histogram.percentile_ms(percent) if histogram.count else 0.0
        )
    return table


def _second(pieces: Sequence[Slice | CommandSlice], percents: Sequence[float]) -> Table:
    fields = {"Bytes RX": "bytes_received", "Bytes TX": "bytes_sent", "Count": "ops"}
    entry = {key: sum(getattr(piece, field) for piece in pieces) for key, field in fields.items()}
    if not (histogram := Histogram.decode(*(piece.histogram for piece in pieces))).count:
        return entry
    return entry | _latency(histogram, mean_ms(histogram)) | _percentiles(histogram, percents, 2)


def _series(run: Run, commands: list[str] | None, percents: Sequence[float]) -> Table:
    def pieces(whole: Slice) -> Sequence[Slice | CommandSlice]:
        if commands is None or set(run.total.commands) <= set(commands):
            return [whole]
        return [piece for name, piece in (whole.commands or {}).items() if name in commands]

    return {str(at): _second(pieces(whole), percents) for at, whole in enumerate(run.slices)}


def _parts(run: Run, commands: list[str] | None) -> list[Part]:
    return [run.total] if commands is None else [part for name, part in run.total.commands.items() if name in commands]


def latency_of(runs: Sequence[Run], commands: list[str] | None) -> tuple[Histogram, float]:
    """With its exact mean."""
    parts = [part for run in runs for part in _parts(run, commands)]
    histogram = Histogram.decode(*(part.histogram for part in parts))
    counts = [Histogram.decode(part.histogram).count for part in parts]
    return histogram, fmean([part.latency_ms["mean"] for part in parts], counts) if histogram.count else 0.0


def tracks_misses(settings: Settings) -> bool:
    return not settings.commands or settings.text("--command-miss-tracking") != "off"


def row_name(command: str) -> str:
    """A command's second line, GET#2, is Gets#2."""
    name, mark, number = command.partition("#")
    return f"{name.capitalize()}s{mark}{number}"


def statistics(runs: Sequence[Run], commands: list[str] | None, percents: Sequence[float], settings: Settings) -> Table:
    """Of these commands, or of all. Over several runs, rates are means, counts are sums, and histograms are merged."""

    def rate(*fields: str, unit: int = 1) -> float:
        sums = [sum(getattr(part, field) for part in _parts(run, commands) for field in fields) for run in runs]
        return round(fmean(total / run.total.seconds for total, run in zip(sums, runs, strict=True)) / unit, 2)

    histogram, mean = latency_of(runs, commands)
    cluster, retries = "--cluster-mode" in settings, "--retry-on-error" in settings and commands is None
    failures = {"Errors": "errors", "Retry Attempts": "retries", "Retried Ops": "retried"} if retries else {}
    lost = [run.total.disconnects if commands is None else 0 for run in runs]
    redirects = {"MOVED/sec": round(rate("redirects") - rate("asks"), 2), "ASK/sec": rate("asks")}
    lookups: Table = {"Hits/sec": rate("hits"), "Misses/sec": rate("misses")}
    if commands and all(name.partition("#")[0] in _UNCOUNTED for name in commands):
        lookups = dict.fromkeys(lookups)
    return {
        "Count": sum(part.ops for run in runs for part in _parts(run, commands)),
        "Ops/sec": rate("ops"),
        **(lookups if tracks_misses(settings) else {}),
        **(redirects if cluster else {}),
        "Connection Errors/sec": round(fmean(n / run.total.seconds for n, run in zip(lost, runs, strict=True)), 2),
        "Connection Errors": sum(lost),
        "Latency": round(mean, 3),
        **_latency(histogram, mean),
        **{key: sum(getattr(run.total, field) for run in runs) for key, field in failures.items()},
        **dict.fromkeys(("KB/sec", "KB/sec RX/TX"), rate("bytes_received", "bytes_sent", unit=1024)),
        "KB/sec RX": rate("bytes_received", unit=1024),
        "KB/sec TX": rate("bytes_sent", unit=1024),
        "Time-Serie": _series(runs[0], commands, percents) if len(runs) == 1 else {},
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
    named = groups(runs, bool(settings.commands))
    section = {"Runtime": _runtime(runs)}
    section |= {row_name(name): statistics(runs, group, percents, settings) for name, group in named.items()}
    section["Totals"] = statistics(runs, None, percents, settings)
    if "--clients-start" in settings:
        section["Active Clients"] = _active_clients(configuration(settings), runs[0]) if len(runs) == 1 else {}
    distributions = {}
    for name, group in () if "--hide-histogram" in settings else named.items():
        histogram = Histogram.decode(*(part.histogram for run in runs for part in _parts(run, group)))
        steps = distribution(histogram, TICKS)
        distributions[name] = [{"<=msec": value, "percent": round(percent, 3)} for value, percent, _ in steps]
    return section | distributions


def titled(runs: Sequence[Run], settings: Settings) -> Iterator[tuple[str, Sequence[Run]]]:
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
        document |= {title: _section(some, settings, percents or PERCENTILES) for title, some in titled(runs, settings)}
        # Not memtier's, but a warning travels with its result.
        warnings = {warning.name: warning for run in runs for warning in run.total.warnings}
        if warnings:
            document["respmeter_warnings"] = [warning.model_dump() for warning in warnings.values()]
    return json.dumps(document, indent="\t", allow_nan=False) + "\n"
