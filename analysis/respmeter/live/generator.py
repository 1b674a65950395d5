"""Runs a respmeter-bench that holds its own clock and prints for itself, and follows a copy of its records."""

import json
import os
import signal
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from respmeter.installed import generator_path
from respmeter.live.feed import Feed, Output, Source
from respmeter.results.generator.records import Slice, Start


@contextmanager
def _started(arguments: Sequence[str], stdout: TextIO | None) -> Iterator["subprocess.Popen[bytes]"]:
    """Signals go to the generator. It writes what it has measured, and its exit status then ends us."""
    # As after exec, it has all that we inherited, such as the descriptor behind a shell's <(...).
    with subprocess.Popen([generator_path(), *arguments], stdout=stdout, close_fds=False) as generator:
        before = {
            number: signal.signal(number, lambda received, _frame: generator.send_signal(received))
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
        }
        try:
            yield generator
        except BaseException:
            generator.kill()
            raise
    for number, handler in before.items():
        signal.signal(number, handler)


def _follow(lines: Iterable[bytes], feed: Feed) -> None:
    # A generator that is killed may leave half a line.
    for record in (json.loads(line) for line in lines if line.endswith(b"\n")):
        if record["type"] == "start":
            start = Start.model_validate(record)
            source = Source(start.address or "", "native" if start.tls_version else "plain", "bench", start.test)
            feed.begin(source)
        elif record["type"] == "slice":
            feed.add(source, [[Slice.model_validate(record)]])
        elif record["type"] == "summary":
            feed.flush()
    feed.flush()


def run(arguments: Sequence[str], outputs: Sequence[Output], stdout: TextIO | None = None) -> int:
    """Returns the exit status."""
    if outputs:
        reading, writing = os.pipe()
        os.set_inheritable(writing, True)
        with os.fdopen(reading, "rb") as lines, _started(["--json-fd", str(writing), *arguments], stdout) as generator:
            os.close(writing)
            _follow(lines, Feed(outputs))
    else:
        with _started(arguments, stdout) as generator:
            pass
    return generator.returncode if generator.returncode >= 0 else 1
