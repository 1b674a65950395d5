"""The `respmeter` command: it parses, calls and prints."""

import gc
import os
import sys

from respmeter.cli import exits


def _dispatch(arguments: list[str]) -> None:
    # These two take other tools' flags, which no parser of ours may touch. Imports are late so that --help is quick.
    if arguments[:1] in (["bench"], ["memtier"]):
        from respmeter.cli import generator

        (generator.bench if arguments[0] == "bench" else generator.memtier)(arguments[1:])
    else:
        from respmeter.cli.commands import app

        app(arguments, prog_name="respmeter")


def main() -> None:
    # numpy's idle BLAS threads would spin on the cores that are being measured.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # At its default, the collector takes a tenth of the time that a report does.
    gc.set_threshold(100_000)
    status = exits.status_of(_dispatch, sys.argv[1:])
    gc.freeze()  # or the interpreter would search all that is left for cycles, several times over, only to exit
    sys.exit(status)
