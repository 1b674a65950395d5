"""Export formats. Each is a module with a `render` function."""

from collections.abc import Callable, Sequence

from respmeter.report.exports import bencher, benchstat, csv, github, hgrm, hlog, json
from respmeter.results.measurement import Measurement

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
