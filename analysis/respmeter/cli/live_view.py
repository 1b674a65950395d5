"""What is being measured now, and the estimates so far: as a screen, or as one line of a log."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len, set_cell_size
from rich.console import ConsoleOptions
from rich.text import Text

from respmeter.live.feed import Source, Update
from respmeter.report import phrases
from respmeter.report.render.document import Cell
from respmeter.text import clock_time

LONGEST_GRAPH = 30
SHORTEST_GRAPH = 5
SHORTEST_NAME = 16
GAP = "  "

Piece = tuple[str, str]  # text and style
Line = list[Piece]


@dataclass(frozen=True)
class EstimateRow:
    name: str
    figure: Cell
    width: float  # of its interval; NaN without one
    verdict: str = ""


def _points() -> deque[float]:
    return deque(maxlen=LONGEST_GRAPH)


@dataclass
class _Trace:
    rates: deque[float] = field(default_factory=_points)
    p99s: deque[float] = field(default_factory=_points)
    errors: int = 0  # in this run


def _plain(text: str) -> str:
    """Users' names are not escape codes."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def _fit(text: str, width: int) -> str:
    """Names tend to differ at their ends, so a long one loses its middle."""
    if cell_len(text) > width:
        text = f"{text[: max(width - 2, 0) // 2]}..{text[len(text) - (width - 1) // 2 :]}"
    return set_cell_size(text, width)


def _graph(values: Sequence[float], top: float, length: int, levels: str) -> str:
    """From zero, so that a steady figure looks steady. A gap is a time without one."""
    marks = [
        levels[round((len(levels) - 1) * min(value / top, 1)) if top else 0] if math.isfinite(value) else " "
        for value in values
    ]
    return "".join(marks[max(len(marks) - length, 0) :]).rjust(length)


def _top(series: Sequence[Sequence[float]]) -> float:
    return max((value for values in series for value in values if math.isfinite(value)), default=0)


def _share_out(room: int, names: Sequence[str], graphs: int) -> tuple[int, int]:
    """The widths of the name and of each graph. Where there is too little room, the graphs go."""
    longest = max(map(cell_len, names))
    graph = min(max((room - longest) // graphs - 1, SHORTEST_GRAPH), LONGEST_GRAPH)
    if room - graphs * (graph + 1) < min(longest, SHORTEST_NAME):
        return max(min(longest, room), 4), 0
    return min(longest, room - graphs * (graph + 1)), graph


def _first(lines: list[Line], most: int) -> list[Line]:
    """`lines` begin with a heading."""
    return lines if len(lines) <= most else [*lines[: most - 1], [(f"and {len(lines) - most + 1} more", "dim")]]


class View:
    def __init__(self, subject: str = "") -> None:
        self._subject = subject
        self._done, self._total, self._doing = 0, 0, "preparing"
        self._ends = time.monotonic()
        self._traces: dict[Source, _Trace] = defaultdict(_Trace)
        self._current: list[Source] = []
        self._ended = False  # those have had their load, and stay only until others begin
        self._estimates: Sequence[EstimateRow] = ()
        self._widths: dict[str, deque[float]] = defaultdict(_points)

    def advance(self, done: int, total: int, seconds_left: float, doing: str) -> None:
        self._done, self._total, self._doing = done, total, _plain(doing)
        self._ends = time.monotonic() + seconds_left

    def set_estimates(self, rows: Sequence[EstimateRow]) -> None:
        self._estimates = rows
        for row in rows:
            widths = self._widths[row.name]
            if math.isfinite(row.width) and (not widths or widths[-1] != row.width):
                widths.append(row.width)

    def begin(self, source: Source) -> None:
        self._current = [source] if self._ended else [*self._current, source]
        self._ended = False
        self._traces[source].errors = 0

    def take(self, updates: Sequence[Update]) -> None:
        self._ended = True
        for update in updates:
            trace = self._traces[update.source]
            trace.errors += update.counts["errors"]
            if not update.is_remnant:
                trace.rates.append(update.rate)
                trace.p99s.append(update.latency.percentile_ms(99))

    def _now(self) -> dict[str, _Trace]:
        """In an order of their own, since runs start in a random one."""
        traces = {_plain(f"{one.server}, {one.setup}"): self._traces[one] for one in self._current}
        return {name: trace for name, trace in sorted(traces.items()) if trace.rates}

    def _left(self) -> str:
        return f"{clock_time(max(self._ends - time.monotonic(), 0))} left"

    def line(self) -> str:
        parts = [f"[{min(self._done + 1, self._total)}/{self._total}, {self._left()}] {self._doing}"]
        parts += [self._subject] * bool(self._subject)
        for name, trace in list(self._now().items())[:2]:
            errors = f", {phrases.count(trace.errors, 'error')}" * bool(trace.errors)
            rate, p99 = phrases.number(trace.rates[-1]), phrases.number(trace.p99s[-1])
            parts.append(f"{name}: {rate} ops/s, p99 {p99} ms{errors}")
        if bounded := [row for row in self._estimates if math.isfinite(row.width)]:
            row = max(bounded, key=lambda row: row.width)
            parts.append(_plain(f"least sure: {row.name} {row.figure.text} ({row.figure.detail})"))
        return " | ".join(parts)

    def _load_lines(self, width: int, levels: str) -> list[Line]:
        """The rows' graphs share a scale."""
        if not (traces := self._now()):
            return []
        title = _plain(f"Now: {self._current[0].workload}, {self._current[0].test}")
        name_width, length = _share_out(width - 27, [title, *traces], 2)
        top_rate, top_p99 = _top([one.rates for one in traces.values()]), _top([one.p99s for one in traces.values()])
        space, blank = " " * bool(length), " " * (length + bool(length))
        lines = [[(f"{_fit(title, name_width)}{blank}{'ops/s':>11}{blank}{'p99 ms':>8}{'errors':>8}", "bold")]]
        for name, trace in traces.items():
            lines.append(
                [
                    (_fit(name, name_width), ""),
                    (space + _graph(trace.rates, top_rate, length, levels), "cyan"),
                    (f"{phrases.number(trace.rates[-1]):>11}", ""),
                    (space + _graph(trace.p99s, top_p99, length, levels), "magenta"),
                    (f"{phrases.number(trace.p99s[-1]):>8}", ""),
                    (f" {trace.errors:>7,}", "bold red" if trace.errors else "dim"),
                ]
            )
        return lines

    def _estimate_lines(self, width: int, levels: str) -> list[Line]:
        """Those of the workload that is running come first, in case not all fit."""
        if not self._estimates:
            return []
        running = f"{self._current[0].workload}," if self._current else ""
        rows = list(self._estimates)
        if len(rows) > LONGEST_GRAPH // 3:
            rows.sort(key=lambda row: not row.name.startswith(running))
        names = [_plain(row.name) for row in rows]
        value = max(len(row.figure.text) for row in rows)
        room = width - value - max(len(row.verdict) for row in rows) - 3 * len(GAP)
        spare = room - max(map(cell_len, names)) - SHORTEST_GRAPH - 1
        detail = min(max(len("interval"), *(len(row.figure.detail) for row in rows)), max(width // 3, 18, spare))
        name_width, length = _share_out(room - detail, ["So far", *names], 1)
        length = min(length, LONGEST_GRAPH // 2)
        heading = f"{_fit('So far', name_width + value + len(GAP))}{GAP}{'interval':{detail}}"
        lines = [[(heading + f" {'width':>{length}}" * bool(length), "bold")]]
        for name, row in zip(names, rows, strict=True):
            widths = self._widths[row.name]
            said = row.figure.detail if len(row.figure.detail) <= detail else f"{row.figure.detail[: detail - 2]}.."
            lines.append(
                [
                    (f"{_fit(name, name_width)}{GAP}{row.figure.text:>{value}}{GAP}", ""),
                    (f"{said:{detail}}", "dim"),
                    (" " * bool(length) + _graph(widths, _top([widths]), length, levels), "yellow"),
                    (GAP + row.verdict, ""),
                ]
            )
        return lines

    def draw(self, options: ConsoleOptions) -> Text:
        """Padded by hand, since a Rich table takes several times as long, and this runs beside the measurement."""
        width, height = options.max_width, options.size.height - 1
        levels, full, empty = ("_.:-=+*#", "#", "-") if options.ascii_only else ("▁▂▃▄▅▆▇█", "━", "─")
        length = min(width // 5, 24)
        filled = min(length * self._done // max(self._total, 1), length)
        counts = f" {self._done}/{self._total}{GAP}{self._left()}{GAP}{self._doing}"
        bar = [(full * filled, "green"), (empty * (length - filled), "dim"), (counts, "")]
        lines = [[(self._subject, "bold")]] * bool(self._subject) + [bar if self._total else [(self._doing, "")]]
        if loads := self._load_lines(width, levels):
            lines += [[], *_first(loads, max(height // 2, 3))]
        if (room := height - len(lines) - 1) > 2 and (estimates := self._estimate_lines(width, levels)):
            lines += [[], *_first(estimates, room)]
        pieces = [piece for line in lines for piece in (("\n", ""), *line)][1:]
        return Text.assemble(*pieces, no_wrap=True, overflow="crop")
