"""Makes measurements of what is stored: the generator's records, or the figures of another tool."""

import gzip
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from pydantic_core import from_json

from respmeter.results.consistency import LARGEST, check_range, check_summary
from respmeter.results.generator.histogram import unpack
from respmeter.results.generator.records import Start, Summary
from respmeter.results.imported import Figures, Rate
from respmeter.results.measurement import LATENCY, SLICE_FIELDS, Measurement, Offered, Slices
from respmeter.results.model import SATURATED, SERVER_SIDE, RunRecord, Window

Fields = Mapping[str, Any]


def open_stored(path: Path) -> TextIO:
    """A file that is absent may have been compressed."""
    packed = path.with_name(f"{path.name}.gz")
    is_packed = not path.exists() and packed.exists()
    return gzip.open(packed, "rt", encoding="utf-8-sig") if is_packed else path.open(encoding="utf-8-sig")


def read_records(path: Path) -> Iterator[dict[str, Any]]:
    with open_stored(path) as file:
        # Parsing is much of the time that a long study takes to open, and this parser is the faster one.
        yield from (from_json(line) for line in file if not line.isspace())


def tests_in(records: Iterable[Fields]) -> Iterator[tuple[Fields, list[Fields], Fields]]:
    """The start, slices and summary of each test that ended."""
    start: Fields | None = None
    slices: list[Fields] = []
    for record in records:
        if record["type"] == "start":
            start, slices = record, []
        elif record["type"] == "slice":
            slices.append(record)
        elif record["type"] == "summary" and start:
            yield start, slices, record
            start = None


def _slice_histograms(path: Path, index: int) -> list[str]:
    for at, (_, slices, _) in enumerate(tests_in(read_records(path))):
        if at == index:
            return [piece["histogram"] for piece in slices]
    return []


def _tally(part: Fields) -> dict[str, Any]:
    """Counters and timings are taken by their shape, so a new one of the generator needs no edit here."""
    timings = {name: value for name, value in part.items() if isinstance(value, dict) and "latency_ms" in value}
    encoded = {name: timing["histogram"] for name, timing in {**timings, LATENCY: part}.items()}
    for text in encoded.values():
        unpack(text)
    latency = part["latency_ms"] if (part["ops"] and "wait" not in part) or any(part["latency_ms"].values()) else {}
    return {
        "counts": {name: value for name, value in part.items() if type(value) is int},
        "stated": {"ops_per_sec": float(part["ops_per_sec"])} | {name: float(ms) for name, ms in latency.items()},
        "encoded": encoded,
    }


def _are_possible(figures: list[Any]) -> bool:
    if not set(map(type, figures)) <= {int, float}:
        return False
    return min(figures, default=0) >= 0 and max(figures, default=0) <= LARGEST and not math.isnan(sum(figures))


def from_records(
    run: RunRecord, window: Window, test: tuple[Fields, list[Fields], Fields], path: Path, index: int
) -> Measurement:
    """`test` is the one with this index in the file. Raises ValueError if it is damaged."""
    start, summary = Start.model_validate(test[0]), Summary.model_validate(test[2])
    check_range(test[0])
    check_summary(test[2])
    figures = list(chain.from_iterable(map(itemgetter(*SLICE_FIELDS), test[1])))
    if not _are_possible(figures):
        raise ValueError(f"a slice of {summary.test} has an impossible figure")
    table = np.array(figures, dtype=float)
    slices = Slices(table.reshape(-1, len(SLICE_FIELDS)), start.slice, partial(_slice_histograms, path, index))
    if start.times_deliveries and summary.undelivered is not None:
        slices = replace(slices, backlog=[int(piece["backlog"]) for piece in test[1]])
    if summary.acknowledged is not None and "WAIT" in summary.commands:
        slices = replace(slices, jobs=[int(piece["jobs"]) for piece in test[1]])
    if slices.column("ops").sum() != summary.ops or slices.column("errors").sum() != summary.errors:
        raise ValueError(f"the slices of {summary.test} do not add up to its total")
    slices = replace(slices, kept=[unpack(piece["histogram"]) for piece in test[1]])
    if window.instructions is not None:  # a run under Valgrind has counts, and no time that means anything
        counts = _tally(test[2])["counts"]
        return Measurement(run, window, began=summary.began, counts=counts, warnings=window.warnings)
    # The generator knows only its own load, and the rig that of every process.
    own = [one for one in summary.warnings if one.name != SATURATED or window.limit not in SERVER_SIDE]
    shared = partial(
        Measurement,
        run,
        window,
        Offered(start.paced, start.rps, start.clients, start.pipeline),
        summary.began,
        summary.seconds,
        warnings=[*own, *window.warnings, *window.machine_warnings],
        is_lower_bound=summary.latency_is_lower_bound,
    )
    commands = {name: shared(**_tally(part)) for name, part in test[2]["commands"].items()}
    return shared(
        **_tally(test[2]),
        slices=slices,
        commands=commands,
        errors_by_kind=summary.errors_by_kind,
        gaps=summary.gaps,
        failovers=[failover.t for failover in summary.failovers],
        lost_periods=summary.lost_periods,
        drops=summary.drops,
    )


def _told(part: Rate, **more: float | None) -> dict[str, Any]:
    stated = {"ops_per_sec": part.ops_per_sec, **part.latency_ms, **more}
    return {
        "counts": {} if part.ops is None else {"ops": part.ops},
        "stated": {name: value for name, value in stated.items() if value is not None},
    }


def from_figures(run: RunRecord, figures: Figures) -> Measurement:
    check_range(figures.model_dump())
    threads, clients, pipeline = (figures.settings.get(name, "") for name in ("threads", "clients", "pipeline"))
    known = all(text.isdecimal() for text in (threads, clients, pipeline))
    connections, depth = (int(threads) * int(clients), int(pipeline)) if known else (None, None)
    rows = [[getattr(second, name, None) for name in SLICE_FIELDS] for second in figures.series]
    table = np.array(rows, dtype=float).reshape(-1, len(SLICE_FIELDS))
    shared = partial(
        Measurement,
        run,
        Window(test=figures.test, usage={}),
        Offered(False, figures.asked_rps or 0, connections, depth, figures.settings),
        figures.began or 0,
        figures.seconds or math.nan,
        warnings=figures.warnings,
    )
    return shared(
        **_told(figures, hit_ratio=figures.hit_ratio),
        encoded={LATENCY: figures.histogram} if figures.histogram else {},
        slices=Slices(table, 1, stated_ms=[second.latency_ms for second in figures.series]),
        commands={name: shared(**_told(part)) for name, part in figures.commands.items()},
    )
