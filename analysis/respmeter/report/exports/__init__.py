"""Export formats. Each is a module with a `render` function."""

from collections.abc import Callable, Sequence

from respmeter.report.exports import csv
from respmeter.results.reader import Measurement

FORMATS: dict[str, Callable[[Sequence[Measurement]], str]] = {"csv": csv.render}
