"""A stored result and its data."""

import json
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from matplotlib.figure import Figure

from respmeter.api.arguments import Pairs, Several, StrPath, optional_path, paths, words
from respmeter.api.tables import CASE, CHANGE, of_change, of_estimate, of_metric, table
from respmeter.errors import UsageError
from respmeter.imports import folder as import_folder
from respmeter.metrics import METRICS
from respmeter.report import provenance
from respmeter.report.explanation import section as explanation
from respmeter.report.gate import verdict_files
from respmeter.report.publish import document_of, publish, with_settings
from respmeter.report.render.document import Plot
from respmeter.results.frames import runs_frame, slices_frame
from respmeter.results.reader import Gate, Imported, Study, read_result
from respmeter.results.writer import new_folder
from respmeter.stats.judgement import judge_stored
from respmeter.stats.leading import contests
from respmeter.stats.sample import samples_of
from respmeter.text import parse_labels, user_path


class Result:
    """A study, a gate or imported results, as stored in a folder."""

    def __init__(self, stored: Study | Gate | Imported) -> None:
        self._stored = stored
        self.folder = stored.folder
        self.labels = dict(stored.manifest.labels)

    def __repr__(self) -> str:
        return f"<respmeter {self._stored.manifest.kind} in {self.folder}>"

    def runs(self) -> pd.DataFrame:
        """A row per run and test, with the columns of `respmeter export --format csv`."""
        return runs_frame(self._stored.measurements)

    def slices(self) -> pd.DataFrame:
        """A row per run, test and time slice."""
        return slices_frame(self._stored.measurements)

    def estimates(self) -> pd.DataFrame:
        """A row per case and metric, with the report's figure and its 95% interval."""
        rows = [
            {name: case.first.labels[name] for name in CASE.split()} | of_metric(metric) | of_estimate(found)
            for case in samples_of(self._stored.measurements)
            for metric in METRICS.values()
            if (found := case.estimate(metric)).known
        ]
        return table(rows, f"{CASE} metric unit value low high runs lower_bound void caveats")

    def comparisons(self) -> pd.DataFrame:
        """Each variant of a study against its baseline, by the metrics that the report leads with."""
        stored = self._stored
        rows = [
            {"server": entry.server, "setup": entry.setup, "workload": entry.workload}
            | of_metric(contest.metric)
            | {"baseline": (found := contest.change(entry)).before, "value": found.after}
            | of_change(found)
            for contest in (contests(stored.manifest.plan, stored.measurements) if isinstance(stored, Study) else ())
            for entry in contest.others
        ]
        return table(rows, f"server setup workload metric unit baseline value {CHANGE}")

    def functions(self) -> pd.DataFrame:
        """What `explain` found: the functions that a difference is in."""
        rows = None if isinstance(self._stored, Imported) else explanation.functions(self._stored.explanations)
        if rows is None:  # an empty table would say that none changed
            raise UsageError(f"no function was sampled in {self.folder}; measure with explain=True")
        return table(rows, "name change_ns_per_op low high new callees case test")

    @cached_property
    def warnings(self) -> list[str]:
        """The reasons to doubt its figures, and what an import left out."""
        notes = self._stored.manifest.notes if isinstance(self._stored, Imported) else []
        return [*provenance.warning_lines(self._stored.measurements, lambda run: run.workload), *notes]

    def problems(self) -> list[str]:
        """The runs that have no rows, because they failed or are damaged."""
        stored = self._stored
        failures = [f"run {run.number} failed: {run.failure}" for run in stored.runs if run.failure]
        return failures + [f"damaged and left out: {text}" for text in stored.damaged]

    @cached_property
    def _plots(self) -> dict[str, Plot]:
        return {block.name: block for block in document_of(self._stored).blocks if isinstance(block, Plot)}

    def plots(self) -> list[str]:
        """The names of the report's plots, which are also those of their files."""
        return list(self._plots)

    def plot(self, name: str) -> Figure:
        """Draws one of plots() anew."""
        if name not in self._plots:
            raise UsageError(f"there is no plot {name!r}; this result has {', '.join(self._plots) or 'none'}")
        return self._plots[name].figure()

    def report(self, *, baseline: str | None = None, cores_for: float | None = None) -> Path:
        """Writes the report into the folder, and returns the path of its HTML page."""
        return publish(with_settings(self._stored, baseline, cores_for))


class GateResult(Result):
    """Its verdict and tables are those of verdict.json."""

    def __init__(self, stored: Gate) -> None:
        super().__init__(stored)
        self._gate = stored

    @cached_property
    def _fields(self) -> Any:
        return json.loads(verdict_files.as_json(self._gate, judge_stored(self._gate)))

    @property
    def verdict(self) -> str:
        """PASS, FAIL, INCONCLUSIVE or COULD NOT MEASURE."""
        return str(self._fields["verdict"])

    @property
    def obstacles(self) -> list[str]:
        """Why it could not measure."""
        return list(self._fields["obstacles"])

    @cached_property
    def warnings(self) -> list[str]:
        return list(self._fields["warnings"])

    def comparisons(self) -> pd.DataFrame:
        """A row per case, test and metric: the candidate against the baseline, or against a limit."""
        columns = (
            "case test metric unit baseline limit candidate change low high allowed rounds measurably_worse verdict"
        )
        return table(self._fields["comparisons"], columns)

    def estimates(self) -> pd.DataFrame:
        """Refused, since the stored runs include rounds that the verdict leaves out."""
        raise UsageError("a gate's figures are those of comparisons(), which leaves out its disturbed rounds")


AnyResult = TypeVar("AnyResult", bound=Result)


def warned_of(result: AnyResult, folder: StrPath) -> AnyResult:
    for problem in result.problems():
        warnings.warn(f"{folder}: {problem}", stacklevel=3)
    return result


def load(folder: StrPath) -> Result:
    """Opens a result folder, and warns of each run that it has to leave out. A gate's gives a GateResult."""
    stored = read_result(user_path(folder).absolute())
    return warned_of(GateResult(stored) if isinstance(stored, Gate) else Result(stored), folder)


def import_files(
    files: Several,
    out: StrPath | None = None,
    *,
    server: str | None = None,
    workload: str | None = None,
    labels: Pairs = (),
) -> Result:
    """Does what `respmeter import` does, but writes no report."""
    if not (found := paths(files)):
        raise UsageError("there are no files to import; check the pattern that named them")
    folder = optional_path(out) or new_folder("imported")
    import_folder.import_files(found, folder, server, workload, parse_labels(words(labels)))
    return load(folder)
