"""`respmeter bisect`."""

import sys
from dataclasses import replace
from pathlib import Path

from respmeter import bisection
from respmeter.cli import progress
from respmeter.cli.exits import INTERRUPTED, UNMEASURED, each_attempted
from respmeter.cli.gate import show_progress
from respmeter.live.exporters import NO_EXPORTERS, Exporters
from respmeter.report.bisection import as_json, step_line, summary
from respmeter.report.render import markdown, terminal
from respmeter.request import bisection_folder
from respmeter.results.model import Commit
from respmeter.results.writer import write_whole
from respmeter.rig.study import StudyRequest
from respmeter.scenario.gate import GatePlan
from respmeter.stats.bisection import Conclusion

EXIT_STATUS = {Conclusion.CULPRIT: 0, Conclusion.NO_REGRESSION: 0, Conclusion.UNMEASURED: UNMEASURED}
CANNOT_TELL = 3


def run(
    request: StudyRequest,
    gate: GatePlan,
    commits: list[Commit],
    out: Path | None,
    json: Path | None,
    exporters: Exporters = NO_EXPORTERS,
) -> int:
    folder = bisection_folder(request, gate, commits, out)
    try:
        with progress.watching(exporters) as (meter, feed):
            observer = bisection.Observer(
                lambda state: show_progress(meter, state, gate.time_budget),
                lambda step: meter.say(step_line(step)),
                lambda older, newer: meter.start_over(f"{newer.short} against {older.short}"),
            )
            found = bisection.run_bisection(replace(request, feed=feed), gate, commits, folder, observer)
    except KeyboardInterrupt:
        print(f"Interrupted. The finished steps are kept in {folder}: repeat the command to go on.", file=sys.stderr)
        return INTERRUPTED

    document = summary(found)
    with each_attempted() as attempt:
        for path in (folder / "bisection.json", *([json] if json else [])):
            attempt(write_whole, path, as_json(found))
        attempt(write_whole, folder / "bisection.md", markdown.render(document))
        terminal.show(document)

        from respmeter.report.publish import publish_gate

        if quoted := (found.confirmation or found.steps[0]).gate:
            subject = "the culprit against its parent" if found.culprit else "the ends"
            print(f"\nReport on {subject}: {publish_gate(quoted)}")
    return EXIT_STATUS.get(found.finding.conclusion, CANNOT_TELL)
