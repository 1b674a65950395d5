"""The --csv output of redis-benchmark and valkey-benchmark. Before Redis 6.2 it had two columns and no header."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from respmeter.imports import benchmark_rows, numbers
from respmeter.imports.benchmark_rows import BUILT_IN, LATENCIES
from respmeter.imports.reading import Reading, UnreadableError, left_out

TOOL = benchmark_rows.TOOL

Layout = tuple[str, list[str]]  # the delimiter, and the names of the columns

_COLUMNS = ("test", "rps", *LATENCIES)
_DELIMITERS = ",;\t|"
_SUMS = ("total", "totals", "grand total", "sum", "average", "mean")
_MOST_LINES_IN_A_ROW = 200
# The tools double no quotes in a test's name, so their own rows are not always CSV.
_OWN_ROW = re.compile(r'"(.*?)"((?:,"(?:[0-9]+\.[0-9]+|-?inf|-?nan)")+)', re.DOTALL)


@dataclass(frozen=True)
class _Row:
    line: int
    cells: dict[str, str]  # by column


def _split(record: str, delimiter: str) -> list[str] | None:
    """None while a quote is open."""
    unpadded = re.sub(rf'" +(?=[{delimiter}])', '"', record.strip(" "))
    try:
        cells = next(csv.reader([unpadded], delimiter=delimiter, skipinitialspace=True, strict=True), [])
    except csv.Error:
        if delimiter != "," or not (own := _OWN_ROW.fullmatch(record.strip())):
            return None
        cells = [own[1], *own[2].replace('"', "").split(",")[1:]]
    return [cell.strip() for cell in cells]


def _header(line: str) -> Layout | None:
    for delimiter in _DELIMITERS:
        names = [re.sub(r"\W+", "_", name.lower()).strip("_") for name in _split(line, delimiter) or ()]
        if len(set(names) & set(_COLUMNS)) > 1:
            return delimiter, names
    return None


def _bare_row(line: str) -> Layout | None:
    """The layout that a row implies without a header. Not every name with a number is one of these tools' rows."""
    for delimiter in reversed(_DELIMITERS):
        cells = _split(line, delimiter) or []
        filled = [cell for cell in cells if cell]
        fits = len(filled) in (2, len(_COLUMNS)) and all(map(numbers.is_number, filled[1:]))
        if fits and (_OWN_ROW.fullmatch(line) or BUILT_IN.match(filled[0])):
            names = iter(_COLUMNS)
            return delimiter, [next(names) if cell else "" for cell in cells]
    return None


def has_own_rows(text: str) -> bool:
    """As the tools write them, which a table that someone typed into a page does not."""
    return any(map(_OWN_ROW.fullmatch, text.split("\n", 1000)[:1000]))


def recognises(text: str) -> bool:
    return any(_header(line) or _bare_row(line) for line in text.split("\n", 1000)[:1000])


def _record(lines: Sequence[str], at: int, delimiter: str) -> tuple[list[str], int]:
    """The cells of the row that starts at this line, and how many lines it takes: a script's name can take many."""
    for length, line in enumerate(lines[at : at + _MOST_LINES_IN_A_ROW], 1):
        if length > 1 and _OWN_ROW.fullmatch(line):
            break
        if (cells := _split("\n".join(lines[at : at + length]), delimiter)) is not None:
            return cells, length
    raise UnreadableError(f"line {at + 1} opens a quote that never closes; if the file is cut short, delete that line")


def _row(line: int, cells: list[str], columns: list[str]) -> _Row:
    if any(name in _COLUMNS for name in columns[len(cells) :]):
        raise UnreadableError(f"line {line} has {len(cells)} of {len(columns)} columns; complete it or delete it")
    if any(cells[len(columns) :]):
        raise UnreadableError(
            f"line {line} has {len(cells)} columns, not {len(columns)}; if its numbers have decimal commas, save the "
            "file with semicolons between the columns"
        )
    row = _Row(line, {name: cell for name, cell in zip(columns, cells, strict=False) if name in _COLUMNS})
    if not row.cells["test"]:
        raise UnreadableError(f"line {line} names no test; name it or delete it")
    return row


def _check_header(line: int, columns: list[str]) -> None:
    for name in _COLUMNS:
        if columns.count(name) > 1:
            raise UnreadableError(f"line {line} has the column {name} twice; keep one table in a file")
        if name in ("test", "rps") and name not in columns:
            raise UnreadableError(f"the header in line {line} has no column {name}; import the original file")


def _is_row(line: str, cells: list[str], columns: list[str]) -> bool:
    """Rather than a title or a message. A row that is damaged must be refused, not passed over."""
    if any(map(numbers.is_number, cells)):
        return True
    filled = [cell for cell in cells if re.search(r"\w", cell)]
    if len(cells) < len(columns) or len(filled) < 2:
        return False
    return len(columns) > 2 or line.startswith('"') or bool(BUILT_IN.match(filled[0]))


def _rows(lines: Sequence[str], others: list[int]) -> Iterator[_Row]:
    """Adds the numbers of the lines that are neither rows nor headers to `others`."""
    layout = None if any(map(_header, lines)) else next(filter(None, map(_bare_row, lines)), None)
    at = 0
    while at < len(lines):
        line, length = lines[at], 1
        layout = layout or _bare_row(line)
        if header := _header(line):
            _check_header(at + 1, (layout := header)[1])
        elif layout and re.search(r"\w", line) and not line.startswith("#"):
            delimiter, columns = layout
            cells, length = _record(lines, at, delimiter)
            row = _row(at + 1, cells, columns) if _is_row(line, cells, columns) else None
            if row and row.cells["test"].lower().rstrip(":") not in _SUMS:
                yield row
            elif not row and _bare_row(line):
                raise UnreadableError(f"line {at + 1} has another separator than the other lines; make them agree")
            else:
                others.append(at + 1)
        elif re.search(r"\w", line):
            others.append(at + 1)
        at += length


def read(text: str) -> Reading:
    lines = text.split("\n")
    others: list[int] = []
    rows = list(_rows(lines, others))
    if not rows:
        raise UnreadableError("it has a header and no results; the benchmark may have failed, so run it again")
    values = iter(
        numbers.parse_all([(row.line, cell) for row in rows for name, cell in row.cells.items() if name != "test"])
    )
    errors = any(benchmark_rows.ERROR.match(lines[at - 1]) for at in others)
    figures = []
    for row in rows:
        found = {name: next(values) for name in row.cells if name != "test"}
        figures.append(benchmark_rows.figures_of(row.line, row.cells["test"], found, errors))
    return Reading(benchmark_rows.in_order(figures), left_out(others))
