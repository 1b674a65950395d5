"""The --json output of respmeter-bench. Its records are kept as they are, and read as those of a study are."""

import json
import re
from pathlib import Path

from respmeter.imports.reading import Reading, UnreadableError
from respmeter.results.imported import Figures
from respmeter.results.model import ResultWarning, RunRecord, Window
from respmeter.results.sources import Fields, from_records, tests_in

TOOL = "respmeter-bench"

_SETTINGS = ("clients", "threads", "pipeline", "keys", "value_min", "value_max", "rps", "resp", "cluster", "tls_cipher")
_RECORD = re.compile(r'^\s*\{.*"type"\s*:\s*"(start|slice|summary|plan)"', re.MULTILINE)


def recognises(text: str) -> bool:
    return bool(_RECORD.search(text))


def _figures(test: tuple[Fields, list[Fields], Fields]) -> Figures:
    start, slices, summary = test
    slices = sorted(slices, key=lambda piece: piece["t"])
    summary = {**summary, "commands": dict(sorted(summary["commands"].items()))}
    nameless = RunRecord(number=0, server="", setup="", workload="", repeat=1)
    from_records(nameless, Window(test=summary["test"], usage={}), test, Path(), 0)  # refuses what is damaged
    cut = summary.get("failure") or "it was interrupted" * bool(summary.get("interrupted"))
    return Figures(
        test=summary["test"],
        ops_per_sec=summary["ops_per_sec"],
        settings={name: str(start[name]) for name in _SETTINGS if start.get(name)},
        address=start.get("address"),
        warnings=[ResultWarning(name="interrupted", message=f"It ended early: {cut}.", remedy="Measure again.")]
        * bool(cut),
        records="".join(json.dumps(record, separators=(",", ":")) + "\n" for record in (start, *slices, summary)),
    )


def read(text: str) -> Reading:
    """What the generator printed for people may stand between its records, and a kill may have cut the last short."""
    lines = text.rstrip().split("\n")
    records = []
    for number, line in enumerate(lines, 1):
        try:
            records += [json.loads(line)] if _RECORD.match(line) else []
        except (ValueError, RecursionError) as error:
            if number < len(lines):
                raise UnreadableError(f"line {number} is not valid JSON; import the original file") from error
    try:
        figures = list(map(_figures, tests_in(records)))
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).splitlines()[:2])
        raise UnreadableError(f"its records are damaged ({cause}); import the original file") from error
    if not figures:
        raise UnreadableError("it holds no test that ended; run respmeter-bench again, without --check")
    unended = sum(record["type"] == "start" for record in records) - len(figures)
    return Reading(figures, [f"left out, as cut short: {unended} of its tests"] * bool(unended))
