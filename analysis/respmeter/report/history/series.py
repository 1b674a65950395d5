"""Follows each metric of each case through the results, and finds where it changed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from respmeter.metrics import METRICS, Metric
from respmeter.report.history.entries import Entry, Facts, in_order, with_builds
from respmeter.report.history.points import Point
from respmeter.scenario.gate import BASELINE, CANDIDATE
from respmeter.stats.figure import Estimate
from respmeter.stats.levels import SHORTEST_LEVEL, fit_levels


@dataclass(frozen=True)
class Track:
    """A case, as it is recognised from one result to the next."""

    is_gate: bool
    workload: str
    test: str
    server: str  # empty for a lone one, which is matched whatever its name
    setup: str

    @property
    def name(self) -> str:
        words = (self.workload, self.test, self.server, self.setup.replace("plain-plain", "plain"))
        return ", ".join(word for word in words if word) + " (gates)" * self.is_gate


@dataclass(frozen=True)
class TrackSeries:
    track: Track
    metric: Metric
    points: dict[int, Point]  # by place among the results
    levels: list[tuple[list[int], float]] = field(default_factory=list)  # the places of each, and its value
    outliers: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class LevelChange:
    series: TrackSeries
    at: int  # the first result after it
    good: int | None  # the last result that is surely before it; None where one gate shows it against its own baseline
    bad: int  # the first that is surely after it
    change: Estimate

    @property
    def is_worse(self) -> bool:
        return (self.change.value < 0) == self.series.metric.more_is_better


@dataclass(frozen=True)
class Mark:
    at: int
    kind: str  # machine, workload, baseline or configuration
    text: str
    tracks: set[Track]


@dataclass(frozen=True)
class History:
    entries: list[Entry]
    series: list[TrackSeries]
    changes: list[LevelChange]
    marks: list[Mark]

    def commits(self, found: LevelChange) -> tuple[str | None, str | None]:
        """On each side of a change."""

        def commit(at: int) -> str | None:
            return self.entries[at].commits.get(found.series.points[at].server)

        good = self.entries[found.bad].commits.get(BASELINE) if found.good is None else commit(found.good)
        return good, commit(found.bad)


def _series(entries: Sequence[Entry]) -> list[TrackSeries]:
    found: dict[tuple[Track, str], dict[int, Point]] = defaultdict(dict)
    for at, entry in enumerate(entries):
        lone = len(entry.configs or {point.server for point in entry.points}) == 1 or entry.is_gate
        for point in entry.points:
            track = Track(entry.is_gate, point.workload, point.test, "" if lone else point.server, point.setup)
            found[track, point.metric][at] = point
    return [TrackSeries(track, METRICS[metric], points) for (track, metric), points in found.items()]


def _conditions(entry: Entry, point: Point) -> dict[str, Facts]:
    return {
        "machine": entry.machine,
        "workload": entry.workloads.get(point.workload, {}),
        "baseline": entry.baseline,
        "configuration": entry.configs.get(point.server, {}),
    }


def _comparable(series: TrackSeries, entries: Sequence[Entry]) -> list[list[int]]:
    """The places, grouped by what must be equal. A group need not be unbroken: a pool's machines may take turns."""
    kinds = ("workload", "baseline" if series.track.is_gate else "machine")
    groups: dict[object, list[int]] = defaultdict(list)
    for at, point in series.points.items():
        conditions = _conditions(entries[at], point)
        groups[tuple(frozenset(conditions[kind].items()) for kind in kinds)].append(at)
    return list(groups.values())


def _changes(series: TrackSeries, places: list[int], among: int) -> Iterator[LevelChange]:
    """Also notes the levels and the outliers in the series."""
    fit = fit_levels([series.points[at].value for at in places], among)
    if len(places) >= SHORTEST_LEVEL:
        series.levels.extend((places[level.start : level.end], level.value) for level in fit.levels)
    series.outliers.update(places[index] for index in fit.outliers)
    for shift in fit.shifts:
        yield LevelChange(series, places[shift.at], places[shift.earliest - 1], places[shift.latest], shift.change)


def _against_moving_baseline(series: TrackSeries, groups: list[list[int]]) -> Iterator[LevelChange]:
    """Where each commit is gated against the one before, a regression is one low ratio, and no new level."""
    if 2 * len(groups) <= len(series.points):
        return
    for places in groups:
        at = next((at for at in places if series.points[at].beyond_tolerance), None)
        if at is not None and len(places) < 2 * SHORTEST_LEVEL:
            point = series.points[at]
            ratio = Estimate(point.value, point.low or math.nan, point.high or math.nan)
            series.outliers.discard(at)
            yield LevelChange(series, at, None, at, ratio.map(lambda value: value - 1))


def _difference(before: Facts, after: Facts) -> str:
    return "; ".join(
        f"{key}: {before.get(key, 'unset'):.200} → {after.get(key, 'unset'):.200}"
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    )


def _follows(gate: Entry, last: Entry) -> bool:
    """Whether its baseline is the last one's candidate, which is no news."""
    names = (gate.commits, last.commits), (gate.digests, last.digests)
    return any(ours.get(BASELINE) and ours[BASELINE] == theirs.get(CANDIDATE) for ours, theirs in names)


def _marks(all_series: Sequence[TrackSeries], entries: Sequence[Entry]) -> list[Mark]:
    tracks: dict[Track, dict[int, Point]] = defaultdict(dict)
    for series in all_series:
        tracks[series.track] |= series.points
    marks: dict[tuple[int, str, str], set[Track]] = defaultdict(set)
    for track, points in tracks.items():
        conditions = [(at, _conditions(entries[at], points[at])) for at in sorted(points)]
        for (last, before), (at, after) in pairwise(conditions):
            for kind in (kind for kind in after if before[kind] != after[kind]):
                if kind != "baseline" or not _follows(entries[at], entries[last]):
                    marks[at, kind, _difference(before[kind], after[kind])].add(track)
    return [Mark(*key, tracks) for key, tracks in sorted(marks.items(), key=lambda item: item[0])]


def follow(given: Sequence[Entry]) -> History:
    entries = with_builds(in_order(given))
    all_series = _series(entries)
    groups = [_comparable(series, entries) for series in all_series]
    searched = max(sum(len(places) >= 2 * SHORTEST_LEVEL for its in groups for places in its), 1)
    changes: list[LevelChange] = []
    for series, its in zip(all_series, groups, strict=True):
        for places in its:
            changes += _changes(series, places, searched)
        if series.track.is_gate and len({frozenset(entries[at].baseline.items()) for at in series.points}) > 1:
            changes += _against_moving_baseline(series, its)
    return History(entries, all_series, sorted(changes, key=lambda found: found.at), _marks(all_series, entries))
