"""github-action-benchmark's custom JSON. It takes one direction for a whole file, so there are two."""

import json
from collections.abc import Sequence

from respmeter.metrics import CPU
from respmeter.report import phrases
from respmeter.report.exports.cases import name_of, named, named_ratios, tracked
from respmeter.results.measurement import Measurement
from respmeter.stats.figure import Estimate
from respmeter.stats.judgement import Comparison


def _spell(name: str) -> str:
    """The action puts it between backticks, in a Markdown table."""
    return " ".join(name.split()).replace("`", "'").replace("|", "¦")


def _range(estimate: Estimate) -> str:
    return f"± {max(estimate.high - estimate.value, estimate.value - estimate.low):.6g}"


def _render(measurements: Sequence[Measurement], more_is_better: bool) -> str:
    entries = []
    for name, case in named(measurements, lambda case: _spell(name_of(case))).items():
        for metric in tracked():
            if metric.more_is_better != more_is_better or not (estimate := case.estimate(metric)).known:
                continue
            figure = "CPU" if metric is CPU else metric.name
            entry = {"name": f"{name} {figure}", "unit": metric.unit.replace("µ", "u"), "value": estimate.value}
            extra = [phrases.count(len(case.runs), "run")]
            if estimate.bounded:
                entry["range"] = _range(estimate)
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


def render_ratios(comparisons: Sequence[Comparison], more_is_better: bool) -> str:
    entries = []
    for name, one in named_ratios(comparisons, _spell):
        if one.metric.more_is_better == more_is_better:
            figure = "CPU" if one.metric is CPU else one.metric.name
            entry = {"name": f"{name} {figure} ratio", "unit": "candidate/baseline", "value": one.ratio.value}
            extra = [phrases.count(one.rounds, "round"), one.verdict]
            if one.ratio.bounded:
                entry["range"] = _range(one.ratio)
                extra.append(f"change: {phrases.span(one.change, phrases.change)}")
            entries.append(entry | {"extra": "\n".join(extra)})
    return json.dumps(entries, indent=1, allow_nan=False) + "\n"
