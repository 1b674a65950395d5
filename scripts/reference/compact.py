"""Copies a result folder in a form small enough to commit."""

import gzip
import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from respmeter.results.generator.histogram import Histogram
from respmeter.results.generator.merging import merge
from respmeter.results.generator.records import Slice, Start
from respmeter.results.model import RunRecord
from respmeter.results.sources import read_records, tests_in
from respmeter.results.writer import MANIFEST, RECORDS, RUN, RUNS, SCENARIO

SLICE_BITS = 5  # so a latency grows by a sixteenth at most
PART_BITS = 8  # by 0.8% at most, since the report's tables give the percentiles of each command


def coarsen(text: str, kept_bits: int) -> str:
    """Moves each sample up to the end of a wider bucket."""
    counts = Histogram.decode(text).counts
    index = np.arange(len(counts))
    # Past 2048, every 1024 buckets span a doubling, as those from 1024 do.
    spare_bits = np.maximum(np.log2(np.clip(index, 1, 2047)).astype(int) + 1 - kept_bits, 0)
    targets = np.minimum(index | ((1 << spare_bits) - 1), len(counts) - 1)
    return Histogram(np.bincount(targets, counts).astype(np.int64)).encode()


def _without(record: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name not in names}


def _coarse(part: dict[str, Any], kept_bits: int) -> dict[str, Any]:
    return part | {"histogram": coarsen(part["histogram"], kept_bits)}


def _slim(record: dict[str, Any]) -> dict[str, Any]:
    """Every count and each test's own histograms stay exact."""
    if record["type"] == "slice":
        return _coarse(_without(record, "time", "latency_ms"), SLICE_BITS)
    if record["type"] == "start":
        return record | {"setup": {"seconds": record["setup"]["seconds"]}}
    # A single part has its test's histogram, which packs into nothing as it is.
    split = [kind for kind in ("commands", "nodes") if len(record.get(kind, ())) > 1]
    parts = {kind: {name: _coarse(part, PART_BITS) for name, part in record[kind].items()} for kind in split}
    return _without(record, "send_delay", "connect", "handshake", "job") | parts


def _join_turns(records: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """No plot shows a run in turns over time, so each of its tests keeps one slice."""
    for start, slices, summary in tests_in(records):
        last = slices[-1]
        span = {"test": last["test"], "t": last["t"], "seconds": last["t"], "ops_last_second": last["ops_last_second"]}
        joined = merge([Slice.model_validate(one) for one in slices], Start.model_validate(start), **span)
        yield from (dict(start), joined.model_dump(mode="json", exclude_unset=True), dict(summary))


def _write_packed(path: Path, lines: Iterable[str]) -> None:
    text = "".join(f"{line}\n" for line in lines)
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def compact(source: Path, target: Path) -> None:
    """Leaves out the daemons' configs and logs."""
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for name in (MANIFEST, SCENARIO):
        shutil.copyfile(source / name, target / name)
    for run in sorted((source / RUNS).iterdir()):
        (copy := target / RUNS / run.name).mkdir(parents=True)
        record = RunRecord.model_validate_json((run / RUN).read_bytes())
        _write_packed(copy / RUN, [record.model_dump_json(exclude_defaults=True)])
        records = read_records(run / RECORDS)
        kept = map(_slim, _join_turns(records) if record.turns else records)
        _write_packed(copy / RECORDS, (json.dumps(one, separators=(",", ":")) for one in kept))
