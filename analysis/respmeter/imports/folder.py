"""Recognises each file's format, sorts its tests into workloads and repeats, and writes the result folder."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.imports import benchmark_csv, benchmark_text, generator_records, memtier_json, memtier_text
from respmeter.imports.reading import Reading, UnreadableError
from respmeter.results import writer
from respmeter.results.imported import Figures, ImportedRun, ImportManifest
from respmeter.text import read_text

# The first that recognises a file reads it: a tool's text may stand around its fuller records.
FORMATS = (generator_records, memtier_json, memtier_text, benchmark_text, benchmark_csv)
LARGEST_FILE = 256 << 20
UNNAMED = "imported"

_EXPECTED = "give the output of redis-benchmark, valkey-benchmark, memtier_benchmark or respmeter-bench --json"
_MISTAKES = (
    (r"\A\s*\Z", "it is empty; the benchmark may have failed, so run it again"),
    (r"\APK\x03\x04", "it is a workbook or an archive; save the sheet as CSV, or unpack it"),
    (r"\x00", f"it is not text; unpack it if it is compressed, or {_EXPECTED}"),
    (r"requests per second", "no rate in it has a test's name; give the whole output of redis-benchmark"),
    (r"rps=|\[RUN #\d", "it holds progress and no result; the benchmark may have been stopped, so run it again"),
    (r"(?m)^Totals +\d", "its table has no header; give it from the line `Type Ops/sec ...` on"),
)


def _text(path: Path) -> str:
    """Joined files have several byte order marks, and logs have colours."""
    return re.sub(r"\ufeff|\x1b\[[0-9;]*[A-Za-z]", "", read_text(path, LARGEST_FILE, "result"))


def _read(path: Path, text: str) -> tuple[str, Reading]:
    for layout in FORMATS:
        if layout.recognises(text):
            if layout is memtier_text and (benchmark_text.recognises(text) or benchmark_csv.has_own_rows(text)):
                raise UsageError(f"{path}: it holds results of two tools; put each tool's in a file of its own")
            try:
                return layout.TOOL, layout.read(text)
            except UnreadableError as error:
                raise UsageError(f"{path}: {error}") from error
    causes = (cause for pattern, cause in _MISTAKES if re.search(pattern, text))
    raise UsageError(f"{path}: {next(causes, f'it holds no results that respmeter knows; {_EXPECTED}')}")


def _workload(figures: Figures, all_figures: Sequence[Figures], given: str | None) -> str:
    """Runs of one test with other settings are no repeats, so the settings that differ name their workloads."""
    rivals = [other.settings for other in all_figures if other.test == figures.test]
    rivals.sort(key=lambda settings: (-len(settings), list(settings)))  # or the order of the files would name them
    names = dict.fromkeys(name for settings in rivals for name in settings)
    differing = [name for name in names if len({settings.get(name) for settings in rivals}) > 1]
    words = [given, *(f"{name}={figures.settings[name]}" for name in differing if name in figures.settings)]
    return " ".join(filter(None, words)) or UNNAMED


def import_files(
    paths: Sequence[Path],
    folder: Path,
    server: str | None = None,
    workload: str | None = None,
    labels: Mapping[str, str] | None = None,
) -> None:
    """Writes nothing unless every file can be read."""
    if (folder / writer.MANIFEST).exists():
        raise UsageError(f"{folder} already holds results; choose another --out")
    writer.refuse_if_used(folder)
    tools: dict[str, str] = {}
    notes: list[str] = []
    found: list[tuple[str, Figures]] = []
    seen: dict[str, Path] = {}
    for path in paths:
        if (text := _text(path)) in seen:
            notes.append(f"{path}: left out, as a copy of {seen[text]} and so no repeat")
            continue
        seen[text] = path
        tools[str(path)], reading = _read(path, text)
        notes += [f"{path}: {note}" for note in reading.notes]
        found += [(str(path), figures) for figures in reading.figures]
    if len(set(tools.values())) > 1:
        raise UsageError(
            f"the files come from {' and '.join(sorted(set(tools.values())))}, whose runs are no repeats of each "
            "other; import each tool's into a folder of its own"
        )
    if len(addresses := sorted({figures.address for _, figures in found if figures.address})) > 1:
        notes.append(f"the files name {', '.join(addresses)}; if those are different servers, import each apart")
    kinds = list({(figures.test, str(figures.settings)): figures for _, figures in found}.values())
    repeats: Counter[tuple[str, str]] = Counter()
    runs: list[ImportedRun] = []
    for file, figures in found:
        key = _workload(figures, kinds, workload), figures.test
        repeats[key] += 1
        names = {"server": server or UNNAMED, "workload": key[0], "repeat": repeats[key]}
        records = f"{writer.RUNS}/{len(runs) + 1:04}/{writer.RECORDS}" if figures.records else None
        runs.append(ImportedRun.model_validate(names | {"file": file, "figures": figures, "records": records}))
    manifest = ImportManifest(
        created=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        labels=dict(labels or {}),
        tools=tools,
        notes=notes,
        runs=runs,
    )
    with writer.claim(folder):
        for run in runs:
            if run.records:
                writer.write_whole(folder / run.records, run.figures.records)
        # pydantic's own writer fails on a name that is not UTF-8, as a file's may be.
        text = json.dumps(manifest.model_dump(), indent=1, ensure_ascii=False)
        writer.write_whole(folder / writer.MANIFEST, text + "\n")
