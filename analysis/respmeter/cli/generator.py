"""`respmeter bench` and `respmeter memtier`."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn, TextIO

from respmeter.errors import UsageError
from respmeter.installed import GENERATOR, generator_path
from respmeter.memtier import HELP, Translation, translate, wants_help


def bench(arguments: Sequence[str]) -> NoReturn:
    os.execv(generator_path(), [GENERATOR, *arguments])


def _print_percentiles(records: Path, percents: Sequence[float], output: TextIO) -> None:
    from respmeter.results.histogram import Histogram
    from respmeter.results.reader import read_summaries

    for summary in read_summaries(records):
        for name, part in ({"Totals": summary} | (summary.commands if len(summary.commands) > 1 else {})).items():
            values = Histogram.decode(part.histogram).percentiles_ms(percents)
            figures = "  ".join(f"p{percent:g} {value:.3f}" for percent, value in zip(percents, values, strict=True))
            print(f"{name} latency (msec): {figures}", file=output, flush=True)


def _run_once(translation: Translation, output: TextIO) -> int:
    with tempfile.NamedTemporaryFile() as records:
        extra = ["--json", records.name] if translation.percentiles else []
        with subprocess.Popen([generator_path(), *extra, *translation.arguments], stdout=output) as generator:
            # The generator writes what it has measured, and its exit status then ends us.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda received, _frame: generator.send_signal(received))
        if translation.percentiles:
            _print_percentiles(Path(records.name), translation.percentiles, output)
    return generator.returncode if generator.returncode >= 0 else 1


def memtier(arguments: Sequence[str]) -> None:
    if wants_help(arguments):
        print(HELP)
        return
    translation = translate(arguments)
    for note in translation.notes:
        print(f"note: {note}", file=sys.stderr)
    if translation.print_only:
        print(shlex.join([GENERATOR, *translation.arguments]))
        return
    if translation.runs == 1 and not translation.out_file and not translation.percentiles:
        bench(translation.arguments)
    with ExitStack() as stack:
        try:
            output = stack.enter_context(Path(translation.out_file).open("w")) if translation.out_file else sys.stdout
        except OSError as error:
            raise UsageError(f"--out-file: cannot write {translation.out_file}: {error.strerror}") from error
        for _ in range(translation.runs):
            if status := _run_once(translation, output):
                sys.exit(status)
