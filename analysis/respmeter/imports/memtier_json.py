"""The --json-out-file of memtier_benchmark. Older versions have no counts, percentiles, histogram or time series."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from respmeter.imports.reading import Reading, UnreadableError
from respmeter.results.generator.histogram import Histogram, adopt
from respmeter.results.imported import Figures, Rate, Second
from respmeter.results.model import ResultWarning
from respmeter.text import as_typed

TOOL = "memtier_benchmark"

Table = dict[str, Any]

# C's printf writes these, and JSON has no word for them. Strings are matched only to be passed over.
_NOT_FINITE = re.compile(r'("(?:[^"\\\n]|\\.)*")|-?\b(?:nan|inf)\b(?:\(ind\))?')
_OPENING = re.compile(r"^[ \t]*\{", re.MULTILINE)
_LATENCIES = {"Latency": "mean", "Average Latency": "mean", "Min Latency": "min", "Max Latency": "max"}
_PERCENTS = {"min": 0, **{f"p{percent}": percent for percent in (50, 90, 95, 99, 99.9, 99.99)}, "max": 100}
# Only these are stored: others hold passwords and paths.
_SETTINGS = (
    *("protocol", "tls", "threads", "clients", "pipeline", "rate_limit", "requests", "test_time", "ratio"),
    *("data_size", "data_size_range", "data_size_list", "data_offset", "random_data", "expiry_range", "multi_key_get"),
    *("key_pattern", "key_minimum", "key_maximum", "key_stddev", "key_median", "key_zipf_exp"),
    *("reconnect_interval", "wait-ratio", "clients_start", "clients_step", "step_duration"),
)
_FIRST = {"Sets": 0, "Gets": 1, "Waits": 2}
_UNSET = re.compile(r"[0.:]*|false|\(null\)")


def recognises(text: str) -> bool:
    return bool(_OPENING.search(text) and re.search(r'"(configuration|ALL STATS|run information|Totals)"\s*:', text))


def keep_twins(pairs: list[tuple[str, Any]]) -> Table:
    """Two --commands of one name get one key, and so do p99.99 and p99.999."""
    table: Table = {}
    for key, value in pairs:
        while key in table:
            key += " "
        table[key] = value
    return table


def _documents(text: str) -> Iterator[Table]:
    """Messages may stand around them, and several files may have been joined."""
    text = _NOT_FINITE.sub(lambda match: match[1] or "null", text)
    decoder, end = json.JSONDecoder(object_pairs_hook=keep_twins, strict=False), 0
    while opening := _OPENING.search(text[end:]):
        try:
            document, end = decoder.raw_decode(text, end + opening.end() - 1)
        except json.JSONDecodeError as error:
            if not text[error.pos :].strip() or not text.rstrip().endswith("}"):
                raise UnreadableError("it is cut short, as when memtier_benchmark is killed; run it again") from error
            raise UnreadableError(f"line {error.lineno} is not valid JSON ({error.msg}); correct it") from error
        yield document


def _number(table: Table, key: str) -> float | None:
    value = table.get(key)
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or value < 0:
        raise UnreadableError(f"{key!r} is {value!r:.40}, not a measurement; import the original file")
    return float(value)


def _latency(part: Table) -> dict[str, float]:
    """Where there are no samples, memtier prints zeros and the bounds of its lowest bucket."""
    if not (_number(part, "Ops/sec") or _number(part, "Count")) or _number(part, "Max Latency") == 0:
        return {}
    printed = part.get("Percentile Latencies") or part
    found = {ours: _number(part, key) for key, ours in _LATENCIES.items() if key in part}
    told = [(float(key[1:]), _number(printed, key)) for key in printed if re.fullmatch(r"p\d+(\.\d+)? *", key)]
    # Of two percentiles that were rounded to one key, the lower is the one of that name.
    for percent, value in sorted((percent, value) for percent, value in told if value is not None):
        found.setdefault(f"p{as_typed(percent)}", value)
    return {name: value for name, value in found.items() if value is not None}


def _series(totals: Table) -> list[Second]:
    """Each entry is a second from the start, but for the last, which ends at an untold time with the slowest client."""
    entries = sorted((int(key), entry) for key, entry in (totals.get("Time-Serie") or {}).items())
    return [
        Second(
            t=start + 1, seconds=1 if start < entries[-1][0] else None, ops=entry["Count"], latency_ms=_latency(entry)
        )
        for start, entry in entries
        if "Count" in entry
    ]


def _histogram(section: Table) -> Histogram:
    """Totals has an empty one in an average of runs, so the commands' are merged where there are any."""

    def of(part: Table) -> str | None:
        return ((part.get("Percentile Latencies") or {}).get("Histogram log format") or {}).get("Compressed Histogram")

    texts = [of(part) for _, part in _sent(section)] or [of(section["Totals"])]
    return Histogram.merge(map(adopt, filter(None, texts)) if all(texts) else ())


def _overall_latency(totals: Table, commands: Sequence[Rate], histogram: Histogram) -> dict[str, float]:
    latency = _latency(totals)
    if histogram.count:
        latency = {name: histogram.percentile_ms(percent) for name, percent in _PERCENTS.items()} | latency
    if commands and all("mean" in part.latency_ms for part in commands):
        # Some versions print a mean of 0 for Totals. Each command's is right.
        means, rates = [part.latency_ms["mean"] for part in commands], [part.ops_per_sec or 0 for part in commands]
        latency["mean"] = round(fmean(means, rates), 3)
    return latency


def _warnings(section: Table, averaged: bool) -> Iterator[ResultWarning]:
    if averaged:
        yield ResultWarning(
            name="runs_averaged",
            message="The file holds only the best, the worst and the average of its runs, and counts as one run.",
            remedy="Add --print-all-runs to memtier_benchmark to get an interval.",
        )
    if str((section.get("Runtime") or {}).get("Interrupted")).lower() == "true":
        yield ResultWarning(name="interrupted", message="The run was interrupted.", remedy="Measure again.")
    if lost := _number(section["Totals"], "Connection Errors"):
        yield ResultWarning(
            name="connection_errors", message=f"The run had {lost:.0f} connection errors.", remedy="Check the server."
        )


def _sent_as(settings: dict[str, str]) -> dict[str, str]:
    """Without --command, every write is under Sets and every read under Gets."""
    names = {"SET": "SETEX"} if "expiry_range" in settings else {}
    names |= {"SET": "SETRANGE", "GET": "GETRANGE"} if "data_offset" in settings else {}
    return names | ({"GET": "MGET"} if "multi_key_get" in settings else {})


def _sent(section: Table) -> list[tuple[str, Table]]:
    """In an order of their own, since it names the test and a tool such as jq may have sorted the keys."""
    parts = [(key.rstrip(), part) for key, part in section.items() if key != "Totals" and isinstance(part, dict)]
    return sorted(
        ((key, part) for key, part in parts if _number(part, "Ops/sec")),
        key=lambda one: (_FIRST.get(one[0], len(_FIRST)), one[0], -one[1]["Ops/sec"], sorted(_latency(one[1]).items())),
    )


def _commands(section: Table, settings: dict[str, str], counted: bool) -> dict[str, Rate]:
    """Sets becomes SET."""
    commands: dict[str, Rate] = {}
    for key, part in _sent(section):
        name = key.removesuffix("s").upper()
        name = _sent_as(settings).get(name, name) if "Waits" in section else name
        twins = sum(other.split(" ")[0] == name for other in commands)
        commands[f"{name} ({twins + 1})" if twins else name] = Rate(
            ops_per_sec=_number(part, "Ops/sec"), ops=part.get("Count") if counted else None, latency_ms=_latency(part)
        )
    return commands


def _figures(section: Table, configuration: Table, averaged: bool, warnings: list[ResultWarning]) -> Figures:
    totals, runtime = section["Totals"], {} if averaged else section.get("Runtime") or {}
    if "Ops/sec" not in totals:
        raise KeyError("Ops/sec")
    texts = {name: str(configuration.get(name) or "").strip() for name in _SETTINGS}
    settings = {name: text for name, text in texts.items() if not _UNSET.fullmatch(text)}
    commands, histogram = _commands(section, settings, not averaged), _histogram(section)
    if not commands and not _number(totals, "Ops/sec"):
        raise UnreadableError("it records no requests; memtier_benchmark may not have connected, so run it again")
    began, seconds = ((_number(runtime, key) or 0) / 1000 or None for key in ("Start time", "Total duration"))
    hits, misses = (_number(totals, key) or 0 for key in ("Hits/sec", "Misses/sec"))
    asked = math.prod(_number(configuration, name) or 0 for name in ("rate_limit", "clients", "threads"))
    return Figures(
        test="+".join(dict.fromkeys(name.split(" ")[0] for name in commands)) or "Totals",
        ops_per_sec=_number(totals, "Ops/sec"),
        ops=None if averaged else totals.get("Count"),
        latency_ms=_overall_latency(totals, list(commands.values()), histogram),
        began=began,
        seconds=seconds,
        hit_ratio=hits / (hits + misses) if hits + misses else None,
        asked_rps=asked or None,
        histogram=histogram.encode() if histogram.count else None,
        series=_series(totals),
        commands=commands,
        settings=settings,
        address=f"{configuration['server']}:{configuration.get('port')}" if configuration.get("server") else None,
        warnings=[*_warnings(section, averaged), *warnings],
    )


def runs_of(document: Table) -> list[Figures]:
    """The best and the worst of more than two runs are no sample of them, so they are never taken as repeats."""
    configuration = document.get("configuration") or {}
    keys = sorted(document, key=lambda key: (len(key), key))  # RUN #9 before RUN #10
    single = [document[key] for key in keys if re.fullmatch(r"ALL STATS|RUN #\d+ RESULTS", key)]
    average = [document[key] for key in document if key.startswith("AGGREGATED AVERAGE RESULTS")]
    extremes = [document.get(f"{which} RUN RESULTS") for which in ("BEST", "WORST")]
    # Some versions write one run as both.
    if not single and configuration.get("run_count") == 2 and all(extremes) and extremes[0] != extremes[1]:
        single = extremes
    if not single and not average:
        raise UnreadableError("it holds settings but no results; memtier_benchmark may have failed, so run it again")
    ours = [ResultWarning.model_validate(warning) for warning in document.get("respmeter_warnings", ())]
    return [_figures(section, configuration, not single, ours) for section in single or average]


def read(text: str) -> Reading:
    try:
        return Reading([run for document in _documents(text) for run in runs_of(document)])
    except KeyError as error:
        raise UnreadableError(f"its results lack {error}; import the original file") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        cause = str(error).splitlines()[0]
        raise UnreadableError(f"it is not in memtier_benchmark's layout ({cause}); import the original file") from error
