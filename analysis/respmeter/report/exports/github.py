"""github-action-benchmark's custom JSON. It takes one direction for a whole file, so there are two."""

import json
from collections.abc import Callable, Sequence

from respmeter.report import phrases
from respmeter.report.cases import Case, named
from respmeter.results.reader import AnyMeasurement
from respmeter.stats.intervals import Estimate

Figure = tuple[str, str, Callable[[Case], Estimate]]  # name, unit, estimate

_BIGGER: list[Figure] = [("throughput", "ops/s", lambda case: case.mean("ops_per_sec"))]
_SMALLER: list[Figure] = [
    ("CPU", "us/op", lambda case: case.mean("cpu_us_per_op")),
    ("p50", "ms", lambda case: case.percentile(50)),
    ("p99", "ms", lambda case: case.percentile(99)),
]


def _name(case: Case) -> str:
    """The action puts it between backticks, in a Markdown table."""
    return " ".join(case.name.split()).replace("`", "'").replace("|", "¦")


def _render(measurements: Sequence[AnyMeasurement], figures: list[Figure]) -> str:
    entries = []
    for name, case in named(measurements, _name).items():
        for figure, unit, estimate_of in figures:
            if not (estimate := estimate_of(case)).known:
                continue
            entry = {"name": f"{name} {figure}", "unit": unit, "value": estimate.value}
            extra = [phrases.count(len(case.runs), "run")]
            if estimate.bounded:
                entry["range"] = f"± {max(estimate.high - estimate.value, estimate.value - estimate.low):.6g}"
                extra.append(f"95% interval: {phrases.span(estimate, phrases.number)}")
            extra += [f"warning: {warning}" for warning in case.warnings]
            entries.append(entry | {"extra": "\n".join(extra)})
    return json.dumps(entries, indent=1, allow_nan=False) + "\n"


def render(measurements: Sequence[AnyMeasurement]) -> str:
    """For `tool: customBiggerIsBetter`."""
    return _render(measurements, _BIGGER)


def render_smaller(measurements: Sequence[AnyMeasurement]) -> str:
    """For `tool: customSmallerIsBetter`."""
    return _render(measurements, _SMALLER)
