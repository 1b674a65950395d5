"""Progress on standard error: a live view on a terminal, and a line now and then anywhere else."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live

from respmeter.cli.live_view import EstimateRow, View
from respmeter.live.exporters import NO_EXPORTERS, Exporters
from respmeter.live.feed import Feed, Source, Update

LOG_SECONDS = 30  # between lines
# A drawing may take its core from the measurement, so the next one waits this many times as long as it took.
DRAWING_REST = 250
# Estimates are made between runs, where they only make the study longer.
ESTIMATING_REST = 50


class Meter:
    """It draws only when it is told something, and never from a thread."""

    def __init__(self, console: Console, live: Live | None) -> None:
        self._console = console
        self._live = live
        self._view = View()
        self._next_output = self._next_estimate = -math.inf

    def show(self, done: int, total: int, seconds_left: float, doing: str) -> None:
        """Between runs."""
        self._view.advance(done, total, seconds_left, doing)
        if self._live:
            self._draw(self._live)
        else:
            self._log()

    def estimate(self, make: Callable[[], Sequence[EstimateRow]]) -> None:
        """The next `show` has them."""
        if (began := time.monotonic()) >= self._next_estimate:
            self._view.set_estimates(make())
            took = time.monotonic() - began
            self._next_estimate = began + ESTIMATING_REST * took if took > 0.1 else began

    def start_over(self, subject: str) -> None:
        """The same names are about to mean other things."""
        self._view = View(subject)
        self._next_estimate = -math.inf
        if self._live:
            self._draw(self._live)

    def say(self, text: str) -> None:
        self._console.print(text, markup=False, emoji=False, highlight=False)

    def begin(self, source: Source) -> None:
        self._view.begin(source)

    def take(self, updates: Sequence[Update]) -> None:
        self._view.take(updates)
        if not self._live:
            self._log()
        elif time.monotonic() >= self._next_output:
            began = time.thread_time()
            self._draw(self._live)
            self._next_output = time.monotonic() + DRAWING_REST * (time.thread_time() - began)

    def _draw(self, live: Live) -> None:
        live.update(self._view.draw(self._console.options), refresh=True)

    def _log(self) -> None:
        if time.monotonic() >= self._next_output:
            self._next_output = time.monotonic() + LOG_SECONDS
            self.say(self._view.line())


@contextmanager
def watching(exporters: Exporters = NO_EXPORTERS) -> Iterator[tuple[Meter, Feed]]:
    """The feed is for the rig. It serves the meter and the exporters."""
    console = Console(stderr=True, soft_wrap=True)  # a path that is printed above the view stays whole
    with exporters.open() as outputs:
        # Rich takes a CI log under FORCE_COLOR for a terminal.
        if console.is_interactive and sys.stderr.isatty():
            with Live("Preparing", console=console, auto_refresh=False, transient=True) as live:
                live.refresh()
                yield (meter := Meter(console, live)), Feed([*outputs, meter])
        else:
            yield (meter := Meter(console, None)), Feed([*outputs, meter])
