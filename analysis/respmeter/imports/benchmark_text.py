"""What redis-benchmark and valkey-benchmark print for a terminal: a line per test under -q, and otherwise a block.

Before Redis 6.2 latency was told only in steps as wide as a millisecond, which give no percentile.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from respmeter.imports import benchmark_csv, benchmark_rows, numbers, pasted
from respmeter.imports.pasted import PastedFlag
from respmeter.imports.reading import Reading, UnreadableError, left_out

TOOL = benchmark_rows.TOOL

_FLAGS = {
    "connections": PastedFlag("-c", "50"),
    "requests": PastedFlag("-n", "100000"),
    "data_size": PastedFlag("-d", "3"),
    "keep_alive": PastedFlag("-k", "1"),
    "threads": PastedFlag("--threads", "0"),
    "pipeline": PastedFlag("-P", "1"),
    "keys": PastedFlag("-r"),
    "rps": PastedFlag("--rps", "0"),
}
_SETTINGS = {
    "connections": r"(\d+) parallel clients",
    "data_size": r"(\d+) bytes payload",
    "keep_alive": r"keep alive: (\d)",
    "threads": r"\bthreads: (\d+)",
}
_NUMBER = r"(?:\d[\d.,]*|-?inf|-?nan|1\.\#\w+)"
_TITLE = re.compile(r"={4,} ([^=].*?) ={4,}")
_COMPLETED = re.compile(r"\b(\d{1,15}) requests completed in (\d{1,9}\.\d+) seconds")
_RATE = re.compile(rf"(?:^|(?<= ))({_NUMBER}) requests per second(?:[ ,;\"]+p50=({_NUMBER}) msec)?", re.IGNORECASE)
# Where carriage returns were lost, progress stands before the result, on its line.
_PROGRESS = re.compile(r"^.*avg_msec=\S+ \(overall: [^()]*\)(?: \d+ requests| [\d.]+ seconds)? ?")
_OLD_PROGRESS = re.compile(rf"^(?:(.{{1,200}}?): {_NUMBER} ?(?=\1: ))+")
_LATENCY_NAMES = re.compile(r"(?:\b(?:avg|min|p50|p95|p99|max)\b[ |]*){6}")


@dataclass
class _Test:
    line: int
    name: str
    settings: dict[str, str]
    cells: dict[str, tuple[int, str]] = field(default_factory=dict)  # named as the CSV's columns, with their lines
    completed: tuple[int, float] | None = None  # requests and seconds
    awaited: list[str] = field(default_factory=list)  # the names of the latencies on the next line


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """A title and a rate each end a piece, since Markdown joins lines that are outside a code block."""
    for number, line in pasted.lines(text):
        ends = sorted(found.end() for pattern in (_TITLE, _RATE) for found in pattern.finditer(line))
        for start, end in zip([0, *ends], [*ends, len(line)], strict=True):
            if piece := line[start:end].strip():
                yield number, piece


def _quiet_name(piece: str, rate: re.Match[str]) -> str | None:
    """None for prose, which seldom gives a rate with the tools' two decimals."""
    before = _OLD_PROGRESS.sub("", _PROGRESS.sub("", piece[: rate.start()])).lstrip('| "')
    name = before.removesuffix(": ")
    as_printed = re.search(r"\.\d\d$|inf|nan", rate[1]) or rate[2] or benchmark_rows.BUILT_IN.match(name)
    return name if name != before and name != "throughput summary" and as_printed else None


def recognises(text: str) -> bool:
    if not re.search(r"requests\W+(per|completed)", text, re.IGNORECASE) or benchmark_csv.has_own_rows(text):
        return False
    return any(
        _COMPLETED.search(piece) or ((rate := _RATE.search(piece)) and _quiet_name(piece, rate))
        for _, piece in _pieces(text)
    )


def _add_to_block(test: _Test, number: int, piece: str) -> None:
    if done := _COMPLETED.search(piece):
        if test.completed:
            raise UnreadableError(f"line {number} begins a result with no title; put `====== NAME ======` above it")
        test.completed = int(done[1]), float(done[2])
        test.settings["requests"] = done[1]
    if "rps" not in test.cells:
        test.settings |= {name: found[1] for name, words in _SETTINGS.items() if (found := re.search(words, piece))}
    elif names := _LATENCY_NAMES.search(piece):
        test.awaited, piece = re.findall(r"\w+", names[0]), piece[names.end() :]
    if test.awaited and re.search(r"\w", piece):
        cells = piece.replace("|", " ").split()[: len(test.awaited)]
        if len(cells) < len(test.awaited) or not re.search(r"[.,]\d{3}$", cells[-1]):
            raise UnreadableError(f"line {number} should hold six latencies; complete it, or delete their header")
        test.cells |= {f"{name}_latency_ms": (number, cell) for name, cell in zip(test.awaited, cells, strict=True)}
        test.awaited = []


def _tests(text: str, others: list[int]) -> list[_Test]:
    """Adds the numbers of the lines whose rate belongs to no test to `others`."""
    commands = pasted.CommandLines("(?:redis|valkey|keydb)-benchmark", _FLAGS)
    tests: list[_Test] = []
    block: _Test | None = None
    for number, piece in _pieces(text):
        commands.see(piece)
        if title := _TITLE.search(piece):
            tests.append(block := _Test(number, title[1], commands.of_result()))
            continue
        if block:
            _add_to_block(block, number, piece)
        if not (rate := _RATE.search(piece)):
            continue
        cells = {name: (number, cell) for name, cell in (("rps", rate[1]), ("p50_latency_ms", rate[2])) if cell}
        ends_block = re.search(r"(^|summary: |milliseconds )$", piece[: rate.start()])
        if block and ends_block and "rps" not in block.cells:
            block.cells |= cells
        elif name := _quiet_name(piece, rate):
            tests.append(_Test(number, name, commands.of_result(), cells))
            block = None
        else:
            others.append(number)
    return tests


def read(text: str) -> Reading:
    others: list[int] = []
    tests = _tests(text, others)
    cut = [test for test in tests if test.completed and "rps" not in test.cells]
    if not (tests := [test for test in tests if "rps" in test.cells]):
        raise UnreadableError(
            "it holds no whole result; give each from `====== NAME ======` down to its `requests per second`"
        )
    values = iter(numbers.parse_all([cell for test in tests for cell in test.cells.values()]))
    errors = any(benchmark_rows.ERROR.match(line) for _, line in pasted.lines(text))
    figures = []
    for test in tests:
        found = benchmark_rows.figures_of(test.line, test.name, {name: next(values) for name in test.cells}, errors)
        ops, seconds = test.completed or (None, None)
        settings = dict(sorted(test.settings.items()))
        figures.append(found.model_copy(update={"ops": ops, "seconds": seconds or None, "settings": settings}))
    notes = [f"left out, as cut short: the test in line {test.line}" for test in cut]
    return Reading(benchmark_rows.in_order(figures), [*notes, *left_out(others), *pasted.repeats_note(figures)])
