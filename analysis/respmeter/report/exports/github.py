"""github-action-benchmark's custom JSON. It takes one direction for a whole file, so there are two."""

import json
from collections.abc import Sequence

from respmeter.metrics import CPU
from respmeter.report import phrases
from respmeter.report.exports.cases import name_of, named, tracked
from respmeter.results.measurement import Measurement
from respmeter.stats.sample import Sample


def _name(case: Sample) -> str:
    """The action puts it between backticks, in a Markdown table."""
    return " ".join(name_of(case).split()).replace("`", "'").replace("|", "¦")


def _render(measurements: Sequence[Measurement], more_is_better: bool) -> str:
    entries = []
    for name, case in named(measurements, _name).items():
        for metric in tracked():
            if metric.more_is_better != more_is_better or not (estimate := case.estimate(metric)).known:
                continue
            figure = "CPU" if metric is CPU else metric.name
            entry = {"name": f"{name} {figure}", "unit": metric.unit.replace("µ", "u"), "value": estimate.value}
            extra = [phrases.count(len(case.runs), "run")]
            if estimate.bounded:
                entry["range"] = f"± {max(estimate.high - estimate.value, estimate.value - estimate.low):.6g}"
                extra.append(f"95% interval: {phrases.span(estimate, phrases.number)}")
            extra += [f"warning: {warning}" for warning in case.warnings]
            entries.append(entry | {"extra": "\n".join(extra)})
    return json.dumps(entries, indent=1, allow_nan=False) + "\n"


def render(measurements: Sequence[Measurement]) -> str:
    """For `tool: customBiggerIsBetter`."""
    return _render(measurements, more_is_better=True)


def render_smaller(measurements: Sequence[Measurement]) -> str:
    """For `tool: customSmallerIsBetter`."""
    return _render(measurements, more_is_better=False)
