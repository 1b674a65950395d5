"""A row per run and test."""

from collections.abc import Sequence

from respmeter.results.frames import runs_frame
from respmeter.results.reader import Measurement

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(name: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{name}" if name.startswith(_FORMULA_STARTS) else name


def render(measurements: Sequence[Measurement]) -> str:
    frame = runs_frame(measurements)
    for column in ("server", "workload", "test"):
        frame[column] = frame[column].map(_as_text)
    return str(frame.to_csv(index=False, lineterminator="\n", float_format="%.10g"))
