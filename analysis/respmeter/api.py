"""The API for notebooks and scripts. Failures are respmeter.errors.RespmeterError, with the commands' messages."""

import os
import warnings
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from respmeter.errors import UsageError
from respmeter.report.publish import document_of, publish
from respmeter.report.render.document import Plot
from respmeter.results.frames import runs_frame, slices_frame
from respmeter.results.reader import Gate, Imported, Study, read_result
from respmeter.text import user_path

StrPath = str | os.PathLike[str]


class Result:
    """A study, a gate or imported results, as stored in a folder."""

    def __init__(self, stored: Study | Gate | Imported) -> None:
        self._stored = stored
        self.folder = stored.folder

    def __repr__(self) -> str:
        return f"<respmeter {self._stored.manifest.kind} in {self.folder}>"

    def runs(self) -> pd.DataFrame:
        """A row per run and test, with the columns of `respmeter export --format csv`."""
        return runs_frame(self._stored.measurements)

    def slices(self) -> pd.DataFrame:
        """A row per run, test and time slice."""
        return slices_frame(self._stored.measurements)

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

    def report(self) -> Path:
        """Writes the report into the folder, and returns the path of its HTML page."""
        return publish(self._stored)


def load(folder: StrPath) -> Result:
    """Opens a result folder, and warns of each run that it has to leave out."""
    result = Result(read_result(user_path(folder).absolute()))
    for problem in result.problems():
        warnings.warn(f"{folder}: {problem}", stacklevel=2)
    return result


def _names(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def run(
    scenario: StrPath,
    out: StrPath,
    *,
    quick: bool = False,
    repeats: int | None = None,
    seed: int | None = None,
    setups: str | Sequence[str] = (),
    workloads: str | Sequence[str] = (),
    servers: str | Sequence[str] = (),
    axes: str | Sequence[str] = (),
    topology: str | None = None,
    cores: str | None = None,
    resume: bool = False,
    profile: bool = False,
    explain: bool = False,
    turns: bool | None = None,
    precision: str | None = None,
    time_budget: str | float | None = None,
    build: str | None = None,
    program: str | None = None,
    repo: StrPath | None = None,
) -> Result:
    """Does what `respmeter run` does with the flags of these names, but prints nothing and writes no report."""
    from respmeter.rig.study import StudyRequest, run_study
    from respmeter.scenario import files
    from respmeter.scenario.build import parse_build
    from respmeter.scenario.plan import Overrides, make_plan
    from respmeter.stats.stopping import needs_more_repeats

    overrides = Overrides(
        quick=quick,
        repeats=repeats,
        seed=seed,
        setups=_names(setups),
        workloads=_names(workloads),
        programs=_names(servers),
        axes=_names(axes),
        topology=topology,
        cores=cores,
        turns=turns,
        precision=precision,
        time_budget=time_budget,
        build=parse_build(build, program, None if repo is None else os.fspath(repo)),
    )
    file = files.load(str(user_path(scenario)))
    flags = [*overrides.as_flags(), *["--profile"] * profile]
    request = StudyRequest(file, make_plan(file, overrides).reporting(), flags, profile=profile)
    request = request.explained() if explain else request
    run_study(request, folder := user_path(out), resume, lambda _progress: None, needs_more_repeats)
    return load(folder)
