"""Merges the records of generators that ran together into those that one generator would have written."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from respmeter.results.histogram import Histogram

Fields = dict[str, Any]

_COUNTS = (
    *("ops", "errors", "hits", "misses", "jobs", "bytes_sent", "bytes_received", "redirects", "unanswered", "unsent"),
    *("timed_out", "connects", "disconnects", "full_handshakes", "resumed_handshakes", "count"),
)
_TIMINGS = ("from_write", "send_delay", "job", "connect", "handshake")
_PERCENTS = (50, 90, 95, 99, 99.9, 99.99)
ENOUGH_SAMPLES = 1000  # the generator's own limit for few_samples


def _by_name(tables: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    grouped: dict[str, list[Any]] = {}
    for table in tables:
        for name, value in table.items():
            grouped.setdefault(name, []).append(value)
    return grouped


def _counts(parts: Sequence[Fields]) -> Fields:
    return {name: sum(part[name] for part in parts) for name in _COUNTS if name in parts[0]}


def _latency(parts: Sequence[Fields]) -> Fields:
    histograms = [Histogram.decode(part["histogram"]) for part in parts]
    total = Histogram.merge(histograms)
    sampled = [(one.count, part["latency_ms"]) for one, part in zip(histograms, parts, strict=True) if one.count]
    figures = parts[0]["latency_ms"]
    if sampled:
        figures = {
            "min": min(latency["min"] for _, latency in sampled),
            "mean": sum(count * latency["mean"] for count, latency in sampled) / total.count,
            **{f"p{percent:g}": total.percentile_ms(percent) for percent in _PERCENTS},
            "max": max(latency["max"] for _, latency in sampled),
        }
    return {"latency_ms": figures, "histogram": total.encode()}


def _tally(parts: Sequence[Fields], seconds: float) -> Fields:
    """The counts, rates, latency and timings of whichever kind of object this is."""
    merged = _counts(parts) | (_latency(parts) if "histogram" in parts[0] else {})
    merged |= {f"{name}_per_sec": merged[name] / seconds for name in ("ops", "jobs") if f"{name}_per_sec" in parts[0]}
    found = _by_name(parts)
    return merged | {name: _tally(found[name], seconds) for name in _TIMINGS if name in found}


def _phase(parts: Sequence[Fields]) -> Fields:
    """Set-up or warm-up."""
    return {"seconds": max(part["seconds"] for part in parts)} | _tally(parts, 1)


def merge_starts(starts: Sequence[Fields]) -> Fields:
    """Each part of a shared load states the whole load's clients, requests and rate, so only the first one counts."""
    loads = [start for start in starts if start["part"] == 1]
    merged = starts[0] | {
        "test": " + ".join(dict.fromkeys(load["test"] for load in loads)),
        "threads": sum(start["threads"] for start in starts),
        "commands": list(dict.fromkeys(name for load in loads for name in load["commands"])),
        "value_min": min(load["value_min"] for load in loads),
        "paced": all(load["paced"] for load in loads),
        "setup": _phase([start["setup"] for start in starts]),
    }
    found = _by_name(loads)
    merged |= {name: sum(found[name]) for name in ("clients", "requests") if name in found}
    merged |= {name: max(found[name]) for name in ("pipeline", "keys", "value_max", "duration") if name in found}
    return merged | {"rps": sum(found["rps"]) if merged["paced"] else 0, "allow_errors": any(found["allow_errors"])}


class Timeline:
    """The merged slices of one test, which may come in bursts."""

    def __init__(self, test: str) -> None:
        self._test = test
        self._ends = [0.0]
        self._totals = [0]

    @property
    def seconds(self) -> float:
        return self._ends[-1]

    def _ops_last_second(self, row: Sequence[Fields], generators: int) -> float:
        if len(row) == generators and all(abs(one["t"] - self.seconds) < 1e-6 for one in row):
            return float(sum(one["ops_last_second"] for one in row))
        # Some have finished. This is exact too wherever a slice began a second ago.
        before = np.interp(self.seconds - 1, self._ends, self._totals)
        return round((self._totals[-1] - float(before)) / min(self.seconds, 1))

    def add_burst(self, slices: Sequence[Sequence[Fields]], seconds: float) -> list[Fields]:
        """`slices` has a list for each generator. `seconds` runs from the first one's start to the last one's end."""
        rows = [[one for one in row if one] for row in zip_longest(*slices)]
        end = self.seconds + seconds
        merged = []
        for row in rows:
            length = max(one["seconds"] for one in row)
            length = round(max(length, end - self.seconds), 9) if row is rows[-1] else length
            counts = _counts(row)
            self._ends.append(round(self.seconds + length, 9))
            self._totals.append(self._totals[-1] + counts["ops"])
            merged.append(
                {"type": "slice", "test": self._test, "t": self.seconds, "seconds": length, **counts}
                | {"ops_last_second": self._ops_last_second(row, len(slices))}
                | {"histogram": Histogram.decode(*(one["histogram"] for one in row)).encode()}
            )
        return merged


def _warnings(summaries: Sequence[Fields], names: Sequence[str], merged: Fields) -> list[Fields]:
    """One of each kind, with the generators that gave it, unless it is untrue of the whole."""
    untrue = {
        "few_samples": Histogram.decode(merged["histogram"]).count >= ENOUGH_SAMPLES,
        "all_misses": merged["hits"] > 0,
    }
    given = _by_name(
        {warning["name"]: (name, warning) for warning in summary["warnings"]}
        for name, summary in zip(names, summaries, strict=True)
    )
    warnings = []
    for kind, ((name, first), *others) in given.items():
        if not untrue.get(kind):
            more = f" Likewise {', '.join(other for other, _ in others)}." if others else ""
            warnings.append(first | {"message": f"From {name}: {first['message']}{more}"})
    return warnings


def merge_summaries(summaries: Sequence[Fields], names: Sequence[str], test: str, seconds: float) -> Fields:
    found = _by_name(summaries)
    costs = _by_name(found["generator"])
    merged = summaries[0] | _tally(summaries, seconds)
    for key in ("commands", "nodes"):
        merged[key] = {name: _tally(parts, seconds) for name, parts in _by_name(found[key]).items()}
    return merged | {
        "test": test,
        "seconds": seconds,
        "latency_is_lower_bound": any(found["latency_is_lower_bound"]),
        "warmup": _phase(found["warmup"]),
        "generator": {name: (max if name == "busy" else sum)(values) for name, values in costs.items()},
        "errors_by_kind": {kind: sum(counts) for kind, counts in _by_name(found["errors_by_kind"]).items()},
        "gaps": max(found["gaps"], key=lambda gaps: sum(gap["seconds"] for gap in gaps)),
        "interrupted": any(found["interrupted"]),
        "failure": next(filter(None, found["failure"]), None),
        "warnings": _warnings(summaries, names, merged),
    }
