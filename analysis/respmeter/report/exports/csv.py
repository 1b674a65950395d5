"""A row per run and test, or per time slice."""

from collections.abc import Sequence

import pandas as pd

from respmeter.errors import UsageError
from respmeter.results.frames import runs_frame, slices_frame
from respmeter.results.measurement import Measurement

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(name: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    # Python before 3.13 does not quote a lone carriage return, which readers take for the end of the row.
    return (f"'{name}" if name.startswith(_FORMULA_STARTS) else name).replace("\r\n", "\r").replace("\r", "\r\n")


def _text(frame: pd.DataFrame) -> str:
    for column in ("server", "workload", "test"):
        frame[column] = frame[column].map(_as_text)
    return str(frame.to_csv(index=False, lineterminator="\n", float_format="%.10g"))


def render(measurements: Sequence[Measurement]) -> str:
    return _text(runs_frame(measurements))


def render_slices(measurements: Sequence[Measurement]) -> str:
    frame = slices_frame(measurements)
    if measurements and frame.empty:
        raise UsageError("this result has no time slices, since its files had none; use --format csv")
    return _text(frame)
