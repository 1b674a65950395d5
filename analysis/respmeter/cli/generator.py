"""`respmeter bench` and `respmeter memtier`."""

import os
import shlex
import sys
from collections.abc import Sequence
from typing import NoReturn

from respmeter.installed import GENERATOR, generator_path
from respmeter.memtier import HELP, translate, wants_help
from respmeter.memtier.settings import read_settings


def bench(arguments: Sequence[str]) -> NoReturn:
    os.execv(generator_path(), [GENERATOR, *arguments])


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
    if translation.runs == 1 and not translation.out_file and not translation.needs_records:
        bench(translation.arguments)
    from respmeter import memtier_runner

    sys.exit(memtier_runner.run(translation, read_settings(arguments)))
