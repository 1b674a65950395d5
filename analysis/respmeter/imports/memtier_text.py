"""The tables that memtier_benchmark prints. They are put in the shape of its JSON, and read as that is."""

import math
import re
from collections.abc import Iterator, Sequence

from respmeter.imports import memtier_json, numbers, pasted
from respmeter.imports.memtier_json import Table
from respmeter.imports.pasted import PastedFlag
from respmeter.imports.reading import Reading, UnreadableError

TOOL = memtier_json.TOOL

Line = tuple[int, str]

_FLAGS = {
    "pipeline": PastedFlag("--pipeline", "1"),
    "ratio": PastedFlag("--ratio", "1:10"),
    "data_size": PastedFlag("-d|--data-size", "32"),
    "data_size_range": PastedFlag("--data-size-range"),
    "key_pattern": PastedFlag("--key-pattern", "R:R"),
    "key_maximum": PastedFlag("--key-maximum", "10000000"),
    "rate_limit": PastedFlag("--rate-limiting"),
}
_SETTINGS = {
    "Threads": "threads",
    "Connections per thread": "clients",
    "Requests per client": "requests",
    "Requests per thread": "requests",
    "Seconds": "test_time",
}
_SETTING = re.compile(rf"(\d{{1,15}}) ({'|'.join(_SETTINGS)})")
_TITLE = re.compile(
    r"ALL STATS|(?:BEST|WORST) RUN RESULTS|RUN #\d+ RESULTS|AGGREGATED AVERAGE RESULTS(?: \((\d+) runs)?"
)
_COLUMN = re.compile(r"(?:Avg\.?|Average|Min\.?|Max\.?|p[\d.]+) Latency|\S+ (?:Errors|Ratio|Rate)\S*|\S+")
_CELL = re.compile(r"[-\u2013\u2014]+|-?nan|-?inf|[\d.,]*\d%?")
_ROUNDING = 0.02  # of memtier's histograms, and of rates whose clients end at different times


def _lines(text: str) -> list[Line]:
    """Without rules, and without the bars of a Markdown table."""
    found = [(number, " ".join(line.replace("|", " ").split())) for number, line in pasted.lines(text)]
    return [(number, line) for number, line in found if re.search(r"\w", line)]


def _columns(line: str) -> list[str]:
    """Those after Type. Empty unless the line is a header."""
    return _COLUMN.findall(line)[1:] if line.startswith("Type ") and "Ops/sec" in line.split() else []


def recognises(text: str) -> bool:
    return "Ops/sec" in text and any(_columns(line) for _, line in _lines(text))


def _key(column: str) -> str:
    """As in the JSON."""
    if percentile := re.fullmatch(r"(p\d+(?:\.\d+)?) Latency", column):
        return percentile[1]
    return re.sub(r"^Avg", "Average", column.replace(". ", " "))


def _rows(columns: Sequence[str], lines: Sequence[Line]) -> Iterator[tuple[str, Table]]:
    for number, line in lines:
        name, *cells = line.split()
        if not (cells and re.fullmatch(r"[A-Za-z][\w.:-]*s", name) and _CELL.fullmatch(cells[0])):
            return
        if len(cells) != len(columns):
            raise UnreadableError(
                f"line {number} has {len(cells)} figures for {len(columns)} columns; if it was cut or wrapped, mend it"
            )
        told = {_key(column): cell for column, cell in zip(columns, cells, strict=True) if cell.strip("-\u2013\u2014")}
        values = numbers.parse_all([(number, cell.removesuffix("%")) for cell in told.values()])
        yield name, {key: value for key, value in zip(told, values, strict=True) if math.isfinite(value)}


def _without_impossible(totals: Table, parts: Sequence[Table]) -> Table:
    """A percentile of the whole lies between those of its parts. In an average, some versions print another."""
    kept = dict(totals)
    for key in filter(re.compile(r"p\d").match, totals):
        own = [part[key] for part in parts if key in part]
        if own and not min(own) * (1 - _ROUNDING) - 0.01 <= totals[key] <= max(own) * (1 + _ROUNDING) + 0.01:
            kept[key] = own[0] if len(parts) == 1 else None
    return kept


def _section(header: Line, lines: Sequence[Line]) -> Table:
    rows = list(_rows(_columns(header[1]), lines))
    totals = [row for name, row in rows if name == "Totals" and "Ops/sec" in row]
    if len(totals) != 1:
        raise UnreadableError(f"the table in line {header[0]} needs one row of Totals; give the whole table")
    parts = [row for name, row in rows if name != "Totals" and row.get("Ops/sec")]
    if parts and not math.isclose(sum(row["Ops/sec"] for row in parts), totals[0]["Ops/sec"], rel_tol=_ROUNDING):
        raise UnreadableError(f"the rows of the table in line {header[0]} do not add up to its Totals; give them all")
    return memtier_json.keep_twins(rows) | {"Totals": _without_impossible(totals[0], parts)}


def _documents(lines: Sequence[Line]) -> list[Table]:
    """One for each time that memtier was started."""
    commands = pasted.CommandLines("memtier_benchmark|respmeter memtier", _FLAGS)
    documents: list[Table] = []
    told: dict[str, int] = {}
    title = None
    for at, (_, line) in enumerate(lines):
        commands.see(line)
        title = _TITLE.match(line) or title
        if setting := _SETTING.fullmatch(line):
            told[_SETTINGS[setting[2]]] = int(setting[1])
        if not _columns(line):
            continue
        name = title[0].partition(" (")[0] if title else "ALL STATS"
        if told or not documents or {name, "ALL STATS"} & documents[-1].keys() or name == "ALL STATS":
            flags = {key: int(text) if text.isdecimal() else text for key, text in commands.of_result().items()}
            documents.append({"configuration": flags | told})
        documents[-1][name] = _section(lines[at], lines[at + 1 :])
        if title and title[1]:
            documents[-1]["configuration"]["run_count"] = int(title[1])
        told, title = {}, None
    return documents


def read(text: str) -> Reading:
    documents = _documents(_lines(text))
    if any(document.keys() <= {"configuration", "BEST RUN RESULTS", "WORST RUN RESULTS"} for document in documents):
        raise UnreadableError("a best or worst run is no fair sample; add its table of AGGREGATED AVERAGE RESULTS")
    runs = [memtier_json.runs_of(document) for document in documents]
    return Reading([run for some in runs for run in some], pasted.repeats_note([some[0] for some in runs]))
