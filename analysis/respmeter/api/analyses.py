"""What is found among several results. Where a command writes JSON, the tables are made of that."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from respmeter.api.arguments import StrPath, paths
from respmeter.api.results import Result
from respmeter.api.tables import CASE, CHANGE, Row, of_change, of_metric, table
from respmeter.errors import UsageError
from respmeter.report import bisection as bisection_report
from respmeter.report.compare import page as compare_page
from respmeter.report.history import folders as history_folders
from respmeter.report.history import page as history_page
from respmeter.report.history import series
from respmeter.report.render import markdown
from respmeter.results.reader import Study
from respmeter.stats.replication import findings
from respmeter.text import user_path


def _folder(given: Result | StrPath) -> Path:
    return given.folder if isinstance(given, Result) else user_path(given)


class Comparison:
    """Result B against result A. Their runs are not paired, so this is weaker evidence than a gate."""

    def __init__(self, matched: compare_page.Matched) -> None:
        self._matched = matched
        self.warnings = matched.warnings

    def __repr__(self) -> str:
        return f"<respmeter comparison of {self._matched.b.folder} against {self._matched.a.folder}>"

    def changes(self) -> pd.DataFrame:
        """A row per case and metric."""
        rows = [
            {"case": pair.name, **of_metric(metric), "a": found.before, "b": found.after, **of_change(found)}
            for pair in self._matched.pairs
            for metric, found in compare_page.changes(pair)
        ]
        return table(rows, f"case metric unit a b {CHANGE}")

    def findings(self) -> pd.DataFrame:
        """Of a study and its repeat: each variant's change from the baseline in both, and whether it held."""
        a, b = self._matched.a, self._matched.b
        if not (isinstance(a, Study) and isinstance(b, Study)):
            raise UsageError("imported results have no baseline, and so no findings; see changes()")
        rows: list[Row] = [
            {"server": one.entry.server, "setup": one.entry.setup, "workload": one.entry.workload}
            | {"metric": one.contest.metric.name, "a": one.before.value, "b": one.after.value, "fate": one.fate.value}
            for one in findings(a.manifest.plan, a.measurements, b.measurements)
        ]
        return table(rows, "server setup workload metric a b fate")

    def markdown(self) -> str:
        """What `respmeter compare` prints."""
        return markdown.render(compare_page.document(self._matched))


def compare(a: Result | StrPath, b: Result | StrPath) -> Comparison:
    """Does what `respmeter compare` does. `a` is the earlier result."""
    return Comparison(compare_page.match(*(compare_page.read_comparable(_folder(one)) for one in (a, b))))


class History:
    """Many results over time."""

    def __init__(self, found: series.History) -> None:
        self._found = found
        self._fields = json.loads(history_page.as_json(found))

    def __repr__(self) -> str:
        return f"<respmeter history of {len(self._found.entries)} results>"

    def _points(self) -> Iterator[Row]:
        for one in self._found.series:
            levels = {at: value for places, value in one.levels for at in places}
            for at, point in one.points.items():
                entry = self._found.entries[at]
                yield {
                    "place": at,
                    "result": entry.name,
                    "folder": str(entry.folder),
                    "date": entry.date,
                    "commit": entry.commits.get(point.server),
                    "case": one.track.name,
                    **point.model_dump(exclude={"beyond_tolerance"}),
                    "unit": "ratio" if one.track.is_gate else one.metric.unit,
                    "level": levels.get(at),
                    "outlier": at in one.outliers,
                }

    def points(self) -> pd.DataFrame:
        """A row per result, case and metric. A gate's value is its candidate over its baseline."""
        columns = f"place result folder commit date case {CASE} metric unit value low high level outlier caveats"
        return table(self._points(), columns)

    def changes(self) -> pd.DataFrame:
        """A row per change of level."""
        columns = "result folder case metric change low high worse commit_before commit_after bisect cautions"
        return table(self._fields["changes"], columns)

    def marks(self) -> pd.DataFrame:
        """Where the machine, workload, baseline or configuration changed."""
        return table(self._fields["marks"], "result kind text")

    def gaps(self) -> pd.DataFrame:
        """The results that have no points."""
        return table(self._fields["gaps"], "result reason")

    def report(self, out: StrPath) -> Path:
        """Writes report.html and history.json into that folder, and returns the path of the page."""
        return history_folders.publish(self._found, user_path(out))


def history(results: StrPath | Iterable[Result | StrPath]) -> History:
    """Does what `respmeter history` does, but writes nothing. Results without a commit's date keep their order."""
    folders = paths(results) if isinstance(results, str | os.PathLike) else list(map(_folder, results))
    return History(history_folders.history_of(folders))


class Bisection:
    """The answer of bisect(). Commits are given by their hashes."""

    def __init__(self, found: bisection_report.Bisection, folder: Path) -> None:
        self._found = found
        self._fields = json.loads(bisection_report.as_json(found))
        self.folder = folder.absolute()
        self.conclusion: str = self._fields["conclusion"]
        self.culprit: str | None = self._fields["culprit"]
        self.suspects: list[str] = self._fields["suspects"]
        self.warnings: list[str] = self._fields["warnings"]

    def __repr__(self) -> str:
        return f"<respmeter bisection in {self.folder}: {self.conclusion}>"

    def steps(self) -> pd.DataFrame:
        """A row per comparison. Each is a gate in a folder within `folder`, which load() opens."""
        return table(
            self._fields["steps"], "purpose commit against result folder case test metric change low high rounds"
        )

    def markdown(self) -> str:
        """What `respmeter bisect` prints."""
        return markdown.render(bisection_report.summary(self._found))
