"""The `respmeter` command: it parses, calls and prints."""

import errno
import io
import os
import signal
import sys

from respmeter.errors import RespmeterError

INTERRUPTED = 130
UNMEASURED = 4  # for the gate, whose 1 means a regression


def _dispatch(arguments: list[str]) -> None:
    # These two take other tools' flags, which no parser of ours may touch. Imports are late so that --help is quick.
    if arguments[:1] in (["bench"], ["memtier"]):
        from respmeter.cli import generator

        (generator.bench if arguments[0] == "bench" else generator.memtier)(arguments[1:])
    else:
        from respmeter.cli.commands import app

        app(arguments, prog_name="respmeter")


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # numpy's idle BLAS threads would spin on the cores that are being measured.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an ASCII locale lacks µ
    try:
        try:
            _dispatch(sys.argv[1:])
        finally:
            sys.stdout.flush()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EPIPE):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
        if error.errno != errno.EPIPE:
            print(f"respmeter: {error.strerror}; free some space", file=sys.stderr)
        sys.exit(UNMEASURED if sys.argv[1:2] == ["gate"] else 1)
    except RespmeterError as error:
        print(f"respmeter: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
