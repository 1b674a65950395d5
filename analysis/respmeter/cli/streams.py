"""Standard output and error that never raise, so that a command finishes its files whatever becomes of them."""

import io
import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

TYPE_CHECKING = False  # importing typing would slow every command's start
if TYPE_CHECKING:
    from typing import Any, TextIO


class Descriptor(io.FileIO):
    """Keeps its first failure, and from then on drops what is written."""

    failure: OSError | None = None

    def write(self, data: "Any") -> int:
        try:
            while not self.failure:
                if (written := super().write(data)) is not None:
                    return written
                select.select([], [self], [])  # another program left it non-blocking, and it is full
        except OSError as error:
            self.failure = error
        return len(data)


def _fill_closed_descriptors() -> None:
    """Or the next file to be opened would take such a number, and with it all that is printed."""
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(number, True)
    os.close(number)


def _guard(stream: "TextIO | None", number: int) -> tuple[Descriptor, io.TextIOWrapper]:
    descriptor = Descriptor(stream.fileno() if stream else number, "w", closefd=False)
    encoding = stream.encoding if stream else "utf-8"
    # An ASCII locale lacks µ. Whole lines keep their order when both streams go to one log.
    return descriptor, io.TextIOWrapper(io.BufferedWriter(descriptor), encoding, "replace", line_buffering=True)


@contextmanager
def guarded() -> Iterator[Descriptor]:
    """Yields the descriptor of standard output."""
    _fill_closed_descriptors()
    output, text = _guard(sys.stdout, 1)
    _, errors = _guard(sys.stderr, 2)
    with redirect_stdout(text), redirect_stderr(errors):
        try:
            yield output
        finally:
            text.flush()
            errors.flush()
