"""Numbers as a spreadsheet of any locale saves them. One file has one decimal mark, and its cells must show which."""

import math
import re
from collections.abc import Sequence

from respmeter.imports.reading import UnreadableError
from respmeter.text import as_typed

_MISSING = re.compile(r"[-+]?(nan|inf)|-?nan\(ind\)|n/?a|#n/a|null|none|[-–]|", re.IGNORECASE)


def _spelling(mark: str, other: str) -> re.Pattern[str]:
    gap = rf"[{other}'\u2019 \u00a0\u202f]"
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+|[1-9][0-9]?(?:{gap}[0-9]{{2}})+{gap}[0-9]{{3}}"
    return re.compile(rf"\+?(?=[{mark}]?[0-9])({whole})?(?:[{mark}]([0-9]*))?([eE][-+]?[0-9]{{1,2}})?")


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def _parse(text: str, mark: str) -> float | None:
    """NaN for a cell that says that it has no number; None for one that makes no sense with this decimal mark."""
    if _MISSING.fullmatch(text):
        return math.nan
    match = _SPELLINGS[mark].fullmatch(text)
    return float(f"0{re.sub(r'[^0-9]', '', match[1] or '')}.{match[2] or 0}{match[3] or ''}") if match else None


def is_number(text: str) -> bool:
    return any(spelling.fullmatch(text) for spelling in _SPELLINGS.values())


def parse_all(cells: Sequence[tuple[int, str]]) -> list[float]:
    """Takes each cell with its line number."""
    readings = [[_parse(text, mark) for _, text in cells] for mark in _SPELLINGS]
    whole = [[value for value in values if value is not None] for values in readings if None not in values]
    if not whole:
        line, text = cells[min(readings, key=lambda values: values.count(None)).index(None)]
        cause = "has another decimal mark than the rest of the file" if is_number(text) else "is not a measurement"
        raise UnreadableError(f"line {line}: {text[:40]!r} {cause}; correct it, or import the original file")
    for (line, text), first, last in zip(cells, whole[0], whole[-1], strict=True):
        if first != last and not math.isnan(first):
            raise UnreadableError(
                f"line {line}: {text!r} could be {as_typed(first)} or {as_typed(last)}, and no other number "
                "shows which; save the file without thousands separators and with two decimals, or "
                "import the original"
            )
    return whole[0]
