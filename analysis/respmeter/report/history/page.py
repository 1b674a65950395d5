"""Puts a history's page and its JSON together."""

import json
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from respmeter.report import phrases
from respmeter.report.history.entries import Entry
from respmeter.report.history.plot import case_plot
from respmeter.report.history.series import History, LevelChange, Track, TrackSeries
from respmeter.report.render import canvas
from respmeter.report.render.document import (
    Block,
    Bullets,
    Cell,
    Code,
    Contents,
    Document,
    Heading,
    Paragraph,
    Table,
    Tone,
    text_table,
)
from respmeter.results.writer import SCENARIO
from respmeter.stats.levels import ERROR_RATE, SHORTEST_LEVEL

SHORT_HASH = 10
SMALL_CHANGE = 0.04  # twice bisect's own tolerance
MOST_LINES = 10  # of a list in the summary
# The flags of the measuring command that shape the load, and so must be the same in a search.
_KEPT_FLAGS = ("--axis", "--topology", "--cores")
_UNKNOWN_BUILD = {"build": "COMMAND", "program": "PATH"}


def _names(entries: Sequence[Entry]) -> list[str]:
    """The folders' names, or their paths where those are alike."""
    uses = Counter(entry.name for entry in entries)
    return [entry.name if uses[entry.name] == 1 else str(entry.folder) for entry in entries]


def bisect_command(history: History, found: LevelChange) -> str | None:
    """With words in capitals for what the results do not say. None where both sides are of one commit."""
    good, bad = history.commits(found)
    if good and good == bad:
        return None
    entry, track, metric = history.entries[found.bad], found.series.track, found.series.metric
    words = [
        "respmeter",
        "bisect",
        good or "GOOD",
        bad or "BAD",
        *[str(entry.folder / SCENARIO)] * bool(entry.scenario),
    ]
    words += [word for flag, value in (entry.build or _UNKNOWN_BUILD).items() for word in (f"--{flag}", value)]
    if not entry.scenario:
        return shlex.join([*words, "--", "BENCH_FLAGS"])
    words += ["--quick"] * ("--quick" in entry.flags)
    words += [word for pair in pairwise(entry.flags) if pair[0] in _KEPT_FLAGS for word in pair]
    words += [
        word for flag, value in pairwise(entry.flags) if flag == "--candidate-config" for word in ("--config", value)
    ]
    # Half of the change leaves the search room to confirm it.
    words += ["--tolerance", f"{50 * abs(found.change.value):.1g}%"] * (abs(found.change.value) < SMALL_CHANGE)
    words += ["--workload", track.workload, "--setup", track.setup]
    return shlex.join(words + ["--metric", metric.name] * (metric.name not in ("throughput", "cpu")))


def _range(history: History, found: LevelChange, names: Sequence[str]) -> str:
    good, bad = history.commits(found)
    if good and bad:
        return f"{good[:SHORT_HASH]}..{bad[:SHORT_HASH]}"
    return "its baseline and candidate" if found.good is None else f"{names[found.good]} to {names[found.bad]}"


def _cautions(history: History, found: LevelChange) -> list[str]:
    """What else than the code may have caused it."""
    first = found.bad if found.good is None else found.good + 1
    series = found.series
    kinds = [one.kind for one in history.marks if first <= one.at <= found.bad and series.track in one.tracks]
    lines = [f"the {kind} changed too" for kind in dict.fromkeys(kinds) if found.good is not None or kind != "baseline"]
    lines += ["both sides are of one commit"] * (bisect_command(history, found) is None)
    return lines + series.points[found.at].caveats


def _changes_table(history: History, names: Sequence[str]) -> Table:
    rows = [
        [
            Cell(names[found.at]),
            Cell(
                f"{phrases.change(found.change.value)}, {'worse' if found.is_worse else 'better'}",
                phrases.span(found.change, phrases.change),
                tone=Tone.BAD if found.is_worse else Tone.GOOD,
            ),
            Cell(found.series.metric.title),
            Cell(found.series.track.name),
            Cell(_range(history, found, names), "; ".join(_cautions(history, found))),
        ]
        for found in history.changes
    ]
    return Table(["From", "Change", "Metric", "Case", "Between"], rows, 5)


def _headline(history: History, names: Sequence[str]) -> Paragraph:
    results = phrases.count(len(history.entries), "result")
    if worse := [found for found in history.changes if found.is_worse]:
        found = max(worse, key=lambda found: abs(found.change.value))
        places = phrases.count(len({found.at for found in worse}), "place")
        return Paragraph(
            f"Performance got worse at {places} in {results}. The largest change is from {names[found.at]} on: "
            f"{found.series.metric.title} {phrases.change(found.change.value)} "
            f"({phrases.span(found.change, phrases.change)}) in {found.series.track.name}.",
            tone=Tone.BAD,
        )
    if history.changes:
        return Paragraph(f"Every change of level in {results} is for the better.", tone=Tone.GOOD)
    if all(len(places) < 2 * SHORTEST_LEVEL for series in history.series for places, _ in series.levels):
        return Paragraph(
            f"Too few comparable results to find a change of level: that takes {2 * SHORTEST_LEVEL} of one workload on "
            "one machine, or of gates with one baseline.",
            tone=Tone.UNSURE,
        )
    return Paragraph(f"No change of level was found in {results}.", leading=True)


def _unconfirmed(history: History, names: Sequence[str]) -> Iterator[str]:
    for series in history.series:
        if (last := max(series.points)) in series.outliers:
            level = next(value for places, value in series.levels if last in places)
            yield (
                f"{series.track.name}: {series.metric.title} in the latest result, {names[last]}, is "
                f"{phrases.change(series.points[last].value / level - 1)} from its level. That is an outlier, or a "
                f"change that takes {SHORTEST_LEVEL} results to show."
            )


def _commands(history: History, names: Sequence[str]) -> Iterator[Block]:
    commands = {
        command: found.at for found in history.changes if found.is_worse and (command := bisect_command(history, found))
    }
    if commands:
        yield Heading("Finding the commit")
        if any(word in command.split() for command in commands for word in ("GOOD", "BAD", "COMMAND", "BENCH_FLAGS")):
            yield Paragraph("The results do not say what the words in capitals are; fill them in.", minor=True)
    for command, at in commands.items():
        yield Paragraph(f"For the change at {names[at]}:", minor=True)
        yield Code(command)


def _shortened(lines: Sequence[str]) -> list[str]:
    rest = len(lines) - MOST_LINES
    return [*lines[:MOST_LINES], *[f"And {rest:,} more, which history.json lists."] * (rest > 0)]


def summary(history: History, plots: Sequence[Block] = ()) -> Document:
    names = _names(history.entries)
    blocks: list[Block] = [_headline(history, names)]
    blocks += [_changes_table(history, names)] if history.changes else []
    if lines := list(_unconfirmed(history, names)):
        blocks.append(Bullets(lines, alarming=True))
    blocks += [*plots, *_commands(history, names)]
    if history.marks:
        lines = [f"At {names[mark.at]} the {mark.kind} changed ({mark.text})." for mark in history.marks]
        blocks += [Heading("Changes of conditions"), Bullets(_shortened(lines))]
    if lines := [f"{name}: {entry.gap}" for name, entry in zip(names, history.entries, strict=True) if entry.gap]:
        blocks += [Heading("Gaps"), Bullets(_shortened(lines))]
    return Document("History", blocks)


def _results_table(history: History, names: Sequence[str]) -> Table:
    rows = [
        [
            name,
            ", ".join(dict.fromkeys(entry.commits.get(point.server, "")[:SHORT_HASH] for point in entry.points)),
            f"{entry.date:%Y-%m-%d %H:%M} UTC" if entry.date else "",
            entry.gap or entry.machine.get("CPU", ""),
        ]
        for name, entry in zip(names, history.entries, strict=True)
    ]
    table = text_table(["Result", "Commit", "Its date", "Machine, or why it is a gap"], rows)
    return Table(table.headers, table.rows, table.text_columns, f"All {len(rows):,} results, in order")


def report(history: History) -> Document:
    names = _names(history.entries)
    tracks: dict[Track, list[TrackSeries]] = defaultdict(list)
    for series in history.series:
        tracks[series.track].append(series)
    blocks: list[Block] = [Contents(), Heading("Each case over time")]
    blocks.append(
        Paragraph(
            "A dot is a result, and a flat line a level. A hollow dot is an outlier or has a warning, a cross is a "
            "gap, and a dashed line a change of conditions.",
            minor=True,
        )
    )
    changed = {found.series.track for found in history.changes}
    for number, track in enumerate(sorted(tracks, key=lambda track: track not in changed), 1):
        make = partial(case_plot, history, tracks[track], names)
        blocks += [Heading(track.name, 3), canvas.draw(make, f"case-{number}", f"{track.name} over time", compact=True)]
    method = [
        "Results are in the order of their commits' dates where those are known, and else in the order given.",
        "Only results of one workload on one machine are compared. A gate's figure is its candidate against its "
        "baseline, which is compared across machines, but not across baselines.",
        f"A level has at least {SHORTEST_LEVEL} results, and leaves outliers out. A change has a 95% interval from the "
        f"scatter between results. The error rate of {ERROR_RATE:.0%} is shared over all cases and metrics.",
        "Where each gate has another baseline, a gate that is beyond its tolerance is a change, with its own bounds.",
    ]
    short = summary(history, blocks)
    rest: list[Block] = [Heading("Results"), _results_table(history, names), Heading("Method"), Bullets(method)]
    return Document(short.title, [*short.blocks, *rest])


def _change(history: History, found: LevelChange) -> dict[str, object]:
    track, (good, bad) = found.series.track, history.commits(found)
    return {
        "result": history.entries[found.at].name,
        "folder": str(history.entries[found.at].folder),
        "case": track.name,
        "metric": found.series.metric.name,
        "change": found.change.value,
        "low": found.change.low,
        "high": found.change.high,
        "worse": found.is_worse,
        "commit_before": good,
        "commit_after": bad,
        "bisect": bisect_command(history, found) if found.is_worse else None,
        "cautions": _cautions(history, found),
    }


def as_json(history: History) -> str:
    entries = history.entries
    table = {
        "format": 1,  # of this file, which only gains fields
        "results": [entry.name for entry in entries],
        "changes": [_change(history, found) for found in history.changes],
        "marks": [{"result": entries[one.at].name, "kind": one.kind, "text": one.text} for one in history.marks],
        "gaps": [{"result": entry.name, "reason": entry.gap} for entry in entries if entry.gap],
    }
    return json.dumps(table, indent=1, allow_nan=False) + "\n"
