"""Progress on standard error: a bar on a terminal, and plain lines anywhere else."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from respmeter.text import clock_time


class Meter:
    def __init__(self, bar: Progress) -> None:
        self._bar = bar
        self._task = bar.add_task("preparing", total=None, left="")

    def show(self, done: int, total: int, seconds_left: float, doing: str) -> None:
        left = f"{clock_time(seconds_left)} left"
        doing = "".join(filter(str.isprintable, " ".join(doing.split())))
        if self._bar.disable:
            self.say(f"[{done + 1}/{total}, {left}] {doing}")
        else:
            self._bar.update(self._task, completed=done, total=total, description=doing, left=left, refresh=True)

    def say(self, text: str) -> None:
        self._bar.console.print(text, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def meter() -> Iterator[Meter]:
    """It redraws only when told to, so that it takes no CPU from a measurement."""
    console = Console(stderr=True)
    columns = (
        BarColumn(24),
        MofNCompleteColumn(),
        TextColumn("{task.fields[left]}"),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(
        *columns, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal
    ) as bar:
        yield Meter(bar)
