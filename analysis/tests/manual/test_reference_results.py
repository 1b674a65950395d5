"""The reports under results/ say what their stored data says."""

import shutil

import pytest

from paths import ROOT

REPORTS = sorted(ROOT.glob("results/**/report.md"))


def test_there_are_some():
    assert REPORTS


@pytest.mark.parametrize("report", REPORTS, ids=lambda report: report.parent.name)
def test_a_report_rebuilt_from_its_data_is_the_committed_one(report, in_process, tmp_path):
    folder = shutil.copytree(report.parent, tmp_path / "copy", ignore=shutil.ignore_patterns("report.*", "plots"))
    assert not in_process("report", folder).err
    assert (folder / "report.md").read_text() == report.read_text(), "if the change is meant, run `make reports`"
    for plot in folder.glob("plots/*.png"):
        assert (report.parent / "plots" / plot.name).stat().st_size
