"""Tidy JSON: a list with an object per run and test, whose keys are the CSV's columns."""

import json
from collections.abc import Sequence

from respmeter.results.frames import run_row
from respmeter.results.measurement import Measurement


def render(measurements: Sequence[Measurement]) -> str:
    return json.dumps(list(map(run_row, measurements)), indent=1, allow_nan=False) + "\n"
