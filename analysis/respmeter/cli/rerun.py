"""`respmeter rerun`."""

from pathlib import Path

from respmeter.cli import gate, study
from respmeter.cli.exits import INTERRUPTED
from respmeter.live.exporters import NO_EXPORTERS, Exporters
from respmeter.report.render import terminal
from respmeter.request import rerun_folder
from respmeter.results.reader import Gate, Study, read_gate, read_study
from respmeter.rig.study import StudyRequest


def run(
    stored: Study | Gate, request: StudyRequest, out: Path | None, resume: bool, exporters: Exporters = NO_EXPORTERS
) -> int:
    """The exit status is that of `run` or `gate`."""
    folder = rerun_folder(stored, out, resume)
    if isinstance(stored, Gate):
        outputs = gate.Outputs(folder, None, None, None)
        status = gate.run(request, stored.manifest.gate, outputs, strict=False, exporters=exporters)
    elif (status := study.run(request, folder, resume, exporters)) == INTERRUPTED:
        return status

    from respmeter.report.compare.rerun import of_gates, of_studies

    print()
    terminal.show(
        of_gates(stored, read_gate(folder)) if isinstance(stored, Gate) else of_studies(stored, read_study(folder))
    )
    return status
