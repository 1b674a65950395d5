"""What a format's reader gives, and how it refuses."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from respmeter.results.imported import Figures


class UnreadableError(Exception):
    """Names the cause and the remedy. The caller adds the file."""


@dataclass(frozen=True)
class Reading:
    figures: list[Figures]
    notes: list[str] = field(default_factory=list)  # on what was left out


def left_out(lines: Sequence[int]) -> list[str]:
    """A note, if there are any. The lines are not quoted: a pasted command line may hold a password."""
    shown = ", ".join(map(str, lines[:10])) + ", ..." * (len(lines) > 10)
    return [f"left out, as not results: line{'s' * (len(lines) > 1)} {shown}"] if lines else []
