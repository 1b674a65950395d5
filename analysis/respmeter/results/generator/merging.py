"""Merges the records of generators that ran together into those that one generator would have written."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np

from respmeter.errors import RunError
from respmeter.results.generator.histogram import Histogram
from respmeter.results.generator.records import Counts, Latency, Merge, Mergeable, Slice, Start, Summary, Timing
from respmeter.results.model import ResultWarning

Model = TypeVar("Model", bound=Mergeable)

_PERCENTS = (50, 90, 95, 99, 99.9, 99.99)
ENOUGH_SAMPLES = 1000  # the generator's own limit for few_samples


def _by_name(tables: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    grouped: dict[str, list[Any]] = {}
    for table in tables:
        for name, value in table.items():
            grouped.setdefault(name, []).append(value)
    return grouped


def _latency(parts: Sequence[Latency]) -> dict[str, float]:
    histograms = [Histogram.decode(part.histogram) for part in parts]
    total = Histogram.merge(histograms)
    sampled = [(one.count, part.latency_ms) for one, part in zip(histograms, parts, strict=True) if one.count]
    if not sampled:
        return parts[0].latency_ms
    return {
        "min": min(latency["min"] for _, latency in sampled),
        "mean": sum(count * latency["mean"] for count, latency in sampled) / total.count,
        **{f"p{percent:g}": total.percentile_ms(percent) for percent in _PERCENTS},
        "max": max(latency["max"] for _, latency in sampled),
    }


@cache
def _rules(model: type[Mergeable]) -> dict[str, Any]:
    return {
        name: rule
        for name, field in model.model_fields.items()
        for rule in field.metadata
        if callable(rule) or isinstance(rule, Merge)
    }


def _merge_field(name: str, values: list[Any], parts: Sequence[Any], start: Start, window: float) -> Any:
    model: type = type(parts[0])
    match _rules(model).get(name):
        case None if name in start.counters:
            return sum(values)
        case None if name in start.timings:
            return merge([Timing.model_validate(value) for value in values], start)
        case Merge.FIELDS:
            return merge(values, start, window)
        case Merge.BY_NAME:
            entries = _by_name(values).items()
            return {key: sum(own) if isinstance(own[0], int) else merge(own, start, window) for key, own in entries}
        case Merge.RATE:
            return sum(getattr(part, name.removesuffix("_per_sec")) for part in parts) / window
        case Merge.LATENCY:
            return _latency(parts)
        case rule if callable(rule):
            return rule(values)
    raise ValueError("this respmeter has no rule for it")


def merge(parts: Sequence[Model], start: Start, window: float = 0, **computed: Any) -> Model:
    """Has each field that any part has. Rates are over `window` seconds."""
    tables = [vars(part) | (part.model_extra or {}) for part in parts]
    merged = dict(computed)
    for name in sorted(set().union(*(part.model_fields_set for part in parts)) - computed.keys()):
        values = [value for table in tables if (value := table.get(name)) is not None]
        try:
            merged[name] = _merge_field(name, values, parts, start, window) if values else None
        except ValueError as error:
            remedy = "install the same respmeter on every machine"
            raise RunError(f"cannot merge the generators' {name}: {error}; {remedy}") from error
    return parts[0].model_validate(merged)


def merge_starts(starts: Sequence[Start]) -> Start:
    """Each part of a shared load states the whole load's clients, requests and rate, so only the first one counts."""
    loads = [start for start in starts if start.part == 1]
    return merge(
        loads,
        starts[0],
        test=" + ".join(dict.fromkeys(load.test for load in loads)),
        threads=sum(start.threads for start in starts),
        rps=sum(load.rps for load in loads) if all(load.paced for load in loads) else 0,
        setup=merge([start.setup for start in starts], starts[0]),
    )


def _surplus(counts: Counts) -> int:
    """Of expected messages. A generator also receives what others publish, so only the sum of these is a backlog."""
    return 0 if counts.expected is None else counts.expected - (counts.delivered or 0)


class Timeline:
    """The merged slices of one test, which may come in bursts."""

    def __init__(self, start: Start) -> None:
        self.start = start
        self._ends = [0.0]
        self._totals = [0]
        self._backlog = 0

    @property
    def seconds(self) -> float:
        return self._ends[-1]

    def _ops_last_second(self, row: Sequence[Slice], generators: int) -> float:
        if len(row) == generators and all(abs(one.t - self.seconds) < 1e-6 for one in row):
            return sum(one.ops_last_second for one in row)
        # Some have finished. This is exact too wherever a slice began a second ago.
        before = np.interp(self.seconds - 1, self._ends, self._totals)
        return round((self._totals[-1] - float(before)) / min(self.seconds, 1))

    def _add_backlog(self, row: Sequence[Slice]) -> dict[str, int]:
        self._backlog += sum(map(_surplus, row))
        return {"backlog": max(self._backlog, 0)} if self.start.times_deliveries else {}

    def add_burst(self, slices: Sequence[Sequence[Slice]], seconds: float) -> list[Slice]:
        """`slices` has a list for each generator. `seconds` runs from the first one's start to the last one's end."""
        rows = [[one for one in row if one] for row in zip_longest(*slices)]
        start, end = self.start, self.seconds + seconds
        merged = []
        for row in rows:
            length = max(one.seconds for one in row)
            length = round(max(length, end - self.seconds), 9) if row is rows[-1] else length
            self._ends.append(round(self.seconds + length, 9))
            self._totals.append(self._totals[-1] + sum(one.ops for one in row))
            recent = self._ops_last_second(row, len(slices))
            known = {"t": self.seconds, "seconds": length, "ops_last_second": recent, **self._add_backlog(row)}
            merged.append(merge(row, start, 0, test=start.test, **known))
        return merged


def _warnings(summaries: Sequence[Summary], names: Sequence[str]) -> list[ResultWarning]:
    """One of each kind, with the generators that gave it, unless it is untrue of the whole."""
    untrue = {
        "few_samples": Histogram.decode(*(summary.histogram for summary in summaries)).count >= ENOUGH_SAMPLES,
        "all_misses": any(summary.hits for summary in summaries),
    }
    given = _by_name(
        {warning.name: (name, warning) for warning in summary.warnings}
        for name, summary in zip(names, summaries, strict=True)
    )
    warnings = []
    for kind, ((name, first), *others) in given.items():
        if not untrue.get(kind):
            more = f" Likewise {', '.join(other for other, _ in others)}." if others else ""
            warnings.append(first.model_copy(update={"message": f"From {name}: {first.message}{more}"}))
    return warnings


def _losses(summaries: Sequence[Summary]) -> dict[str, Any]:
    """If one generator could not read its writes back, the whole is unknown."""
    counts = [summary.lost for summary in summaries if summary.acknowledged is not None]
    if None in counts:
        return {"lost": None, "lost_periods": []}
    return {"lost": sum(filter(None, counts))} if counts else {}


def _deliveries(summaries: Sequence[Summary], warnings: list[ResultWarning]) -> dict[str, Any]:
    """The summary's fields that follow from all generators' messages together, with the warnings."""
    found: dict[str, Any] = {"warnings": [warning for warning in warnings if warning.name != "undelivered"]}
    if timings := [summary.delivery for summary in summaries if summary.delivery]:
        found["delivery_ms"] = _latency(timings)
    if expected := [summary.expected for summary in summaries if summary.expected is not None]:
        found["undelivered"] = max(sum(map(_surplus, summaries)), 0)
    if missing := found.get("undelivered"):
        message = (
            f"{missing} of {sum(expected)} messages were never delivered, and the delivery latency leaves them out."
        )
        remedy = "Check for dropped subscribers or slow consumers, or wait longer with --drain."
        found["warnings"].append(ResultWarning(name="undelivered", message=message, remedy=remedy))
    return found


def merge_summaries(summaries: Sequence[Summary], names: Sequence[str], timeline: Timeline) -> Summary:
    start, seconds = timeline.start, timeline.seconds
    computed = _losses(summaries) | _deliveries(summaries, _warnings(summaries, names))
    return merge(summaries, start, seconds, test=start.test, seconds=seconds, **computed)
