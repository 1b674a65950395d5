"""Runs the generator as memtier_benchmark would run: several times, or with memtier's files."""

import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TextIO

from respmeter.errors import UsageError
from respmeter.live import generator
from respmeter.live.feed import Output
from respmeter.live.memtier import open_outputs
from respmeter.memtier import Translation
from respmeter.memtier.settings import Settings
from respmeter.report.memtier.runs import Run, read_runs
from respmeter.results.generator.histogram import Histogram
from respmeter.results.writer import write_whole, writing
from respmeter.text import as_typed


def _print_percentiles(runs: Sequence[Run], percents: Sequence[float], output: TextIO) -> None:
    for summary in (one.total for one in runs):
        for name, part in ({"Totals": summary} | (summary.commands if len(summary.commands) > 1 else {})).items():
            values = Histogram.decode(part.histogram).percentiles_ms(percents)
            figures = "  ".join(
                f"p{as_typed(percent)} {value:.3f}" for percent, value in zip(percents, values, strict=True)
            )
            print(f"{name} latency (msec): {figures}", file=output, flush=True)


def _run_once(translation: Translation, output: TextIO, live: Sequence[Output], records: Path | None) -> int:
    # A slice of the generator is then an entry of memtier's time series.
    extra = ["--json", str(records), "--slice", "1"] if records else []
    extra += ["--by-command"] * bool(translation.json_out_file or translation.out_file or translation.print_table)
    return generator.run([*extra, *translation.arguments], live, output)


def _create(flag: str, path: str) -> TextIO:
    try:
        return Path(path).open("w", encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{flag}: cannot write {path}: {error.strerror}") from error


def _run_with_files(translation: Translation, settings: Settings, output: TextIO, live: Sequence[Output]) -> int:
    """What was measured is written even if a run fails or is interrupted."""
    from respmeter.report.memtier import hdr_files, json_file, table  # slow to import, which other runs are spared

    prefix, json_path = translation.hdr_file_prefix, translation.json_out_file
    if prefix and not os.access(Path(f"{prefix}_").parent, os.W_OK | os.X_OK):
        raise UsageError(f"--hdr-file-prefix: cannot write in {Path(f'{prefix}_').parent}; make that folder first")
    has_table = translation.out_file or translation.print_table
    if json_path or has_table:
        json_file.render(settings, (), [])  # a malformed flag that only these read must not cost a run
    runs: list[Run] = []
    status = 0
    with _create("--json-out-file", json_path or os.devnull) as json_output:
        for number in range(1, translation.runs + 1):
            with tempfile.NamedTemporaryFile() as records:
                status = _run_once(translation, output, live, Path(records.name))
                runs += (measured := read_runs(Path(records.name)))
            if translation.percentiles and not has_table:
                _print_percentiles(measured, translation.percentiles, output)
            if prefix and measured:
                for ending, text in hdr_files.render(measured[0], number, bool(settings.commands)).items():
                    write_whole(Path(f"{prefix}{ending}"), text)
            if status:
                break
        if json_path:
            with writing(Path(json_path)), json_output:
                json_output.write(json_file.render(settings, translation.percentiles, runs))
    text = table.render(settings, translation.percentiles, runs) if has_table else ""
    if translation.out_file:
        with writing(Path(translation.out_file)), output:
            output.write(text)
    if translation.print_table:
        print(text, end="")
    return status


def _measure(translation: Translation, settings: Settings, output: TextIO, live: Sequence[Output]) -> int:
    if translation.needs_records and translation.runs:
        return _run_with_files(translation, settings, output, live)
    for _ in range(translation.runs):
        if status := _run_once(translation, output, live, None):
            return status
    return 0


def run(translation: Translation, settings: Settings) -> int:
    """Returns the exit status."""
    path = translation.out_file or (os.devnull if translation.print_table else None)
    with (
        open_outputs(translation.live, translation.percentiles) as live,
        _create("--out-file", path) if path else nullcontext(sys.stdout) as output,
    ):
        if (status := _measure(translation, settings, output, live)) or not translation.verification:
            return status
    sys.stdout.flush()
    return generator.run(translation.verification, (), sys.stdout)
