"""Export formats. Each is a module with a `render` function."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from respmeter.errors import UsageError
from respmeter.report.exports import bencher, benchstat, csv, github, hgrm, hlog, json
from respmeter.results.measurement import Measurement
from respmeter.results.reader import Gate, Imported, Study
from respmeter.stats.judgement import Comparison, judge_stored

FORMATS: dict[str, Callable[[Sequence[Measurement]], str]] = {
    "csv": csv.render,
    "slices": csv.render_slices,
    "json": json.render,
    "hlog": hlog.render,
    "hgrm": hgrm.render,
    "benchstat": benchstat.render,
    "github": github.render,
    "github-smaller": github.render_smaller,
    "bencher": bencher.render,
}
WITH_WARNINGS = ("csv", "json")  # the readers of the others would not show them

RATIO_FORMATS: dict[str, Callable[[Sequence[Comparison]], str]] = {
    "github": partial(github.render_ratios, more_is_better=True),
    "github-smaller": partial(github.render_ratios, more_is_better=False),
    "bencher": bencher.render_ratios,
}


def render_ratios(name: str, result: Study | Gate | Imported, wanted: Mapping[str, str | None]) -> str:
    """A gate's candidate over its baseline, which unlike their own figures survives a change of machine."""
    if name not in RATIO_FORMATS:
        raise UsageError(f"--ratio does not go with {name}; give --format {', '.join(RATIO_FORMATS)}")
    if not isinstance(result, Gate):
        raise UsageError(f"{result.folder} is not the result of a gate, so it has no ratio; drop --ratio")
    if flag := next((flag for flag in ("server", "repeat") if wanted[flag] is not None), None):
        raise UsageError(f"a ratio is of both sides and all rounds; drop --{flag}")
    if (judgement := judge_stored(result)).obstacles:
        raise UsageError(f"{result.folder} has no ratio, since the gate could not measure: {judgement.obstacles[0]}")
    cases = {
        case.name
        for case in result.manifest.gate.cases
        if wanted["workload"] in (None, case.workload) and wanted["setup"] in (None, *case.setups.values())
    }
    chosen = [one for one in judgement.comparisons if one.case in cases and wanted["test"] in (None, one.test)]
    return RATIO_FORMATS[name]([one for one in chosen if one.change.known and not one.is_limit])
