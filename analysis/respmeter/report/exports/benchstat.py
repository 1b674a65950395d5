"""Go's benchmark format, which benchstat reads: a line per run and test."""

import math
import re
from collections.abc import Sequence

from respmeter.report.cases import Case, named
from respmeter.results.frames import Row
from respmeter.results.reader import AnyMeasurement

# By column: the unit, and the factor to it. benchstat scales what it finds in ns.
_UNITS = {
    "ops_per_sec": ("ops/s", 1),
    "cpu_us_per_op": ("cpu-ns/op", 1e3),
    "p50_ms": ("p50-ns", 1e6),
    "p99_ms": ("p99-ns", 1e6),
}


def _word(text: str) -> str:
    """A blank would end the name, a slash or = would add a key, and a closing -8 would be read as GOMAXPROCS."""
    return re.sub(r"[^\w+.@:-]+|-(?=[0-9]+$)", "_", text)


def _name(case: Case) -> str:
    keys = {"workload": case.workload, "setup": case.setup, "server": case.server}
    test = _word(case.test)
    parts = [test[:1].upper() + test[1:], *(f"{key}={_word(value)}" for key, value in keys.items() if value)]
    return "Benchmark" + "/".join(parts)


def _line(name: str, row: Row) -> str:
    values = {unit: row[column] * factor for column, (unit, factor) in _UNITS.items() if row[column] is not None}
    if values.get("ops/s"):
        values = {"ns/op": 1e9 / values["ops/s"]} | values
    figures = [f"{value:.10g} {unit}" for unit, value in values.items() if math.isfinite(value)]
    # The format requires a number of iterations. Where the operations were not counted, the run is the one iteration.
    return "\t".join([name, str(row["ops"] or 1), *figures]) + "\n" if figures else ""


def render(measurements: Sequence[AnyMeasurement]) -> str:
    units = [f"Unit {unit} better={'higher' if unit == 'ops/s' else 'lower'}\n" for unit, _ in _UNITS.values()]
    lines = [_line(name, row) for name, case in named(measurements, _name).items() for row in case.rows]
    return "".join([*units, *lines])
