"""memtier's final table, column for column, since scripts find its figures by their place in a row."""

from collections.abc import Sequence

from respmeter.memtier.settings import Settings
from respmeter.report.memtier.configuration import configuration, run_information
from respmeter.report.memtier.json_file import PERCENTILES, latency_of, row_name, statistics, titled, tracks_misses
from respmeter.report.memtier.runs import Run, groups
from respmeter.text import as_typed

_MISSING = "---"


def _row(
    runs: Sequence[Run], commands: list[str] | None, settings: Settings, percents: Sequence[float]
) -> dict[str, str]:
    """By heading."""
    figures = statistics(runs, commands, percents, settings)
    histogram, mean = latency_of(runs, commands)
    rates = ["Ops/sec", *["Hits/sec", "Misses/sec"] * tracks_misses(settings)]
    rates += ["MOVED/sec", "ASK/sec"] * ("--cluster-mode" in settings)

    def rate(name: str) -> str:
        return _MISSING if figures[name] is None else f"{figures[name]:.2f}"

    latencies = {"Avg. Latency": f"{mean:.5f}" if histogram.count else _MISSING}
    for percent in percents:
        heading = f"p{as_typed(percent)} Latency"
        latencies[heading] = f"{histogram.percentile_ms(percent):.5f}" if histogram.count else _MISSING
    return {name: rate(name) for name in rates} | latencies | {"KB/sec": rate("KB/sec")}


def _table(title: str, runs: Sequence[Run], settings: Settings, percents: Sequence[float]) -> list[str]:
    named = groups(runs, bool(settings.commands))
    rows = {row_name(name): _row(runs, commands, settings, percents) for name, commands in named.items()}
    rows["Totals"] = _row(runs, None, settings, percents)
    if not settings.commands:
        for name in ("Sets", "Waits"):
            rows[name] |= dict.fromkeys(("Hits/sec", "Misses/sec"), _MISSING)
        rows["Waits"] |= {name: _MISSING for name in ("MOVED/sec", "ASK/sec") if name in rows["Waits"]}
    first = max(map(len, ["Totals", *named])) + 1
    widths = {heading: max(len(heading), 15 if "Latency" in heading else 12) for heading in rows["Totals"]}

    def line(name: str, cells: dict[str, str]) -> str:
        return f"{name:{first}} " + "".join(f"{cells[heading]:>{width}} " for heading, width in widths.items())

    head = line("Type", {heading: heading for heading in widths})
    return ["", "", title, "=" * len(head), head, "-" * len(head), *(line(*row) for row in rows.items())]


def render(settings: Settings, percents: Sequence[float], runs: Sequence[Run]) -> str:
    if not runs:
        return ""
    information = run_information(configuration(settings))
    lines = [f"{value:<9} {name}" for name, value in information.items() if name != "Format version"]
    for title, some in titled(runs, settings):
        lines += _table(title, some, settings, percents or PERCENTILES)
    return "\n".join([*lines, ""])
