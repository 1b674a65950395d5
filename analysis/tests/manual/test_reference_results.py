"""The reports under results/ say what their stored data says."""

import shutil

import numpy as np
import pytest
from PIL import Image

from paths import ROOT

REPORTS = sorted(ROOT.glob("results/**/report.md"))
every_report = pytest.mark.parametrize("report", REPORTS, ids=lambda report: report.parent.name)


def data_of(report, tmp_path):
    return shutil.copytree(report.parent, tmp_path / "copy", ignore=shutil.ignore_patterns("report.*", "plots"))


def plots_in(folder):
    return sorted(plot.name for plot in folder.glob("plots/*.png"))


def blurred(plot):
    """Another version of matplotlib or FreeType moves single pixels."""
    with Image.open(plot) as picture:
        return np.asarray(picture.convert("RGB").reduce(6), dtype=int)


def test_there_are_some():
    assert REPORTS


@every_report
def test_none_is_partial(report):
    assert "This report is partial" not in report.read_text()


@every_report
def test_a_report_rebuilt_from_its_data_is_the_committed_one(report, in_process, tmp_path):
    folder = data_of(report, tmp_path)
    assert not in_process("report", folder).err
    assert (folder / "report.md").read_text() == report.read_text(), "if the change is meant, run `make reports`"
    assert plots_in(folder) == plots_in(report.parent)


@pytest.mark.long
@every_report
def test_plots_drawn_again_from_the_data_look_like_the_committed_ones(report, respmeter, tmp_path):
    folder = data_of(report, tmp_path)
    respmeter("report", folder)
    assert plots_in(folder) == plots_in(report.parent)
    for name in plots_in(folder):
        drawn, committed = (blurred(place / "plots" / name) for place in (folder, report.parent))
        assert drawn.shape == committed.shape, name
        assert (abs(drawn - committed).max(axis=2) > 40).mean() < 0.002, f"{name}: if that is meant, run `make reports`"
