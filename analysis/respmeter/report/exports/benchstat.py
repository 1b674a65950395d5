"""Go's benchmark format, which benchstat reads: a line per run and test."""

import math
import re
from collections.abc import Sequence

from respmeter.metrics import INSTRUCTIONS, THROUGHPUT
from respmeter.report.exports.cases import in_nanoseconds, named, tracked
from respmeter.results.measurement import Measurement
from respmeter.stats.sample import Sample


def _word(text: str) -> str:
    """A blank would end the name, a slash or = would add a key, and a closing -8 would be read as GOMAXPROCS."""
    return re.sub(r"[^\w+.@:-]+|-(?=[0-9]+$)", "_", text)


def _name(case: Sample) -> str:
    keys = {key: str(case.first.labels[key] or "") for key in ("workload", "setup", "server")}
    test = _word(case.first.test)
    parts = [test[:1].upper() + test[1:], *(f"{key}={_word(value)}" for key, value in keys.items() if value)]
    return "Benchmark" + "/".join(parts)


def _line(name: str, run: Measurement) -> str:
    values = {"ns/op": 1e9 / (THROUGHPUT.value(run) or math.nan)}
    for metric in tracked():
        unit, factor = in_nanoseconds(metric)
        values[unit] = factor * metric.value(run)
    figures = [f"{value:.10g} {unit}" for unit, value in values.items() if math.isfinite(value)]
    # The format requires a number of iterations. Where the operations were not counted, the run is the one iteration.
    return "\t".join([name, str(run.counts.get("ops") or 1), *figures]) + "\n" if figures else ""


def render(measurements: Sequence[Measurement]) -> str:
    counted = any(run.window.instructions for run in measurements)
    metrics = [metric for metric in tracked() if counted or metric != INSTRUCTIONS]
    units = [f"Unit {in_nanoseconds(m)[0]} better={'higher' if m.more_is_better else 'lower'}\n" for m in metrics]
    lines = [_line(name, run) for name, case in named(measurements, _name).items() for run in case.runs]
    return "".join([*units, *lines])
