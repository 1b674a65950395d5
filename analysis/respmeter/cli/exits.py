"""The one way out of every command: a failure becomes a message and an exit status here, and nowhere else."""

import errno
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from respmeter.cli import streams
from respmeter.errors import RespmeterError, UsageError

TYPE_CHECKING = False  # importing typing would slow every command's start
if TYPE_CHECKING:
    from typing import Any

INTERRUPTED = 130
UNMEASURED = 4
# The status of these is an answer, as 1 is a regression, so a failure of ours is UNMEASURED.
COMMANDS_WITH_VERDICT = ("gate", "bisect")
DEBUG = "RESPMETER_DEBUG"

_REMEDIES = {
    errno.ENOSPC: "free some space",
    errno.EDQUOT: "free some space",
    errno.EACCES: "check the permissions",
    errno.EMFILE: "raise `ulimit -n`",
}


def explain(error: Exception) -> RespmeterError:
    """Any failure, as one that can be shown."""
    if isinstance(error, RespmeterError):
        return error
    if isinstance(error, MemoryError):
        return RespmeterError("out of memory; free some, or ask for less at once")
    if isinstance(error, OSError) and error.strerror and (error.filename or error.errno in _REMEDIES):
        place = f"{error.filename}: " if error.filename else ""
        return RespmeterError(f"{place}{error.strerror}; {_REMEDIES.get(error.errno or 0, 'check the path')}")
    return RespmeterError(
        f"internal error ({type(error).__name__}: {str(error)[:300]}). Please report it, with what the same command "
        f"prints under {DEBUG}=1"
    )


def _say(error: Exception) -> None:
    if os.environ.get(DEBUG):
        import traceback

        traceback.print_exception(error)
    print(f"respmeter: {explain(error)}", file=sys.stderr)


@contextmanager
def each_attempted() -> Iterator["Callable[..., Any]"]:
    """For a command's several outputs. `attempt(function, *arguments)` puts off a failure until the block has ended."""
    failures: list[Exception] = []

    def attempt(function: "Callable[..., Any]", *arguments: object) -> "Any":
        try:
            return function(*arguments)
        except Exception as error:
            failures.append(error)
            return None

    try:
        yield attempt
    except Exception as error:
        failures.append(error)
    for failure in failures[:-1]:
        _say(failure)
    if failures:
        raise failures[-1]


def status_of(command: Callable[[list[str]], None], arguments: list[str]) -> int:
    """Runs the command, which may end by SystemExit, and returns the exit status."""
    failed = UNMEASURED if arguments and arguments[0] in COMMANDS_WITH_VERDICT else 1
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # under nohup it stays ignored
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    status = 0
    with streams.guarded() as output:
        try:
            command(arguments)
        except SystemExit as end:
            status = end.code if isinstance(end.code, int) else failed if end.code else 0
        except KeyboardInterrupt:
            status = INTERRUPTED
        except Exception as error:
            _say(error)
            status = error.exit_status if isinstance(error, UsageError) else failed
        sys.stdout.flush()
        # A reader that leaves, as `head` does, has all that it wants.
        if output.failure and output.failure.errno != errno.EPIPE:
            remedy = _REMEDIES.get(output.failure.errno or 0, "send it elsewhere")
            _say(RespmeterError(f"standard output is incomplete: {output.failure.strerror}; {remedy}"))
            status = status or failed
    return status
