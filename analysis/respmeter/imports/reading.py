"""What a format's reader gives, and how it refuses."""

from dataclasses import dataclass, field

from respmeter.results.imported import Figures


class UnreadableError(Exception):
    """Names the cause and the remedy. The caller adds the file."""


@dataclass(frozen=True)
class Reading:
    figures: list[Figures]
    notes: list[str] = field(default_factory=list)  # on what was left out
