"""Tidy JSON: a list with an object per run and test, whose keys are the CSV's columns."""

import json
import math
from collections.abc import Sequence

from respmeter.results.frames import run_row
from respmeter.results.reader import AnyMeasurement


def render(measurements: Sequence[AnyMeasurement]) -> str:
    rows = [
        {name: None if isinstance(value, float) and not math.isfinite(value) else value for name, value in row.items()}
        for row in map(run_row, measurements)
    ]
    return json.dumps(rows, indent=1, allow_nan=False) + "\n"
