"""`respmeter bench` and `respmeter memtier`."""

import os
import shlex
import sys
from collections.abc import Sequence
from typing import NoReturn

from respmeter.installed import GENERATOR, generator_path
from respmeter.memtier import HELP, translate, wants_help
from respmeter.memtier.settings import read_settings

LIVE_FLAGS = ("--prometheus", "--statsd")


def _bench_watched(arguments: Sequence[str]) -> None:
    """Returns if the live flags turn out to be values or words of a command."""
    import json
    import subprocess

    from respmeter.live import generator
    from respmeter.live.exporters import Exporters

    split = subprocess.run([generator_path(), "--split", *arguments], capture_output=True, check=False)
    if split.returncode:
        sys.stderr.write(split.stderr.decode(errors="replace"))
        sys.exit(split.returncode)
    live, others, rest = {}, [], list(arguments)
    for flag in json.loads(split.stdout):
        words, rest = rest[: flag["words"]], rest[flag["words"] :]
        if flag["name"] in LIVE_FLAGS:
            live[flag["name"]] = flag["value"]
        else:
            others += words
    if live:
        with Exporters.parse(*map(live.get, LIVE_FLAGS)).open() as outputs:
            sys.exit(generator.run([*others, *rest], outputs))


def bench(arguments: Sequence[str]) -> NoReturn:
    if any(word.startswith(LIVE_FLAGS) for word in arguments):
        _bench_watched(arguments)
    os.execv(generator_path(), [GENERATOR, *arguments])


def memtier(arguments: Sequence[str]) -> None:
    if wants_help(arguments):
        print(HELP)
        return
    translation = translate(arguments)
    for note in translation.notes:
        print(f"note: {note}", file=sys.stderr)
    if "--show-config" in (settings := read_settings(arguments)):
        from respmeter.report.memtier.configuration import configuration

        for name, value in configuration(settings).items():
            print(f"{name} = {'' if value is None else value}", file=sys.stderr)
    if translation.print_only:
        for line in (translation.arguments if translation.runs else (), translation.verification):
            if line:
                print(shlex.join([GENERATOR, *line]))
        return
    if translation.runs == 1 and not (translation.needs_records or translation.live or translation.verification):
        bench(translation.arguments)
    from respmeter import memtier_runner

    sys.exit(memtier_runner.run(translation, settings))
