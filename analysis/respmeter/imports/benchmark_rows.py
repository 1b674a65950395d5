"""What the CSV and the text of redis-benchmark and valkey-benchmark have in common: a rate and latencies per test."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from respmeter.imports.reading import UnreadableError
from respmeter.results.imported import Figures
from respmeter.results.model import ResultWarning

TOOL = "redis-benchmark or valkey-benchmark"  # their files look alike

LATENCIES = {f"{name}_latency_ms": name.replace("avg", "mean") for name in ("avg", "min", "p50", "p95", "p99", "max")}
BUILT_IN = re.compile(r"(PING|[MH]?[GS]ET|INCR|[LR]PUSH|[LRS]POP|[SZX]ADD|ZPOPMIN|LRANGE|EVAL)(\b|_)", re.IGNORECASE)
ERROR = re.compile(r"\W*(Error from server|Unexpected error reply)")

_ORDER = (
    *("PING_INLINE", "PING_BULK", "PING_MBULK", "SET", "GET", "INCR", "LPUSH", "RPUSH", "LPOP", "RPOP", "SADD", "HSET"),
    *("SPOP", "ZADD", "ZPOPMIN", "LPUSH (", "LRANGE_", "MSET (", "MGET (", "XADD"),
)
_NO_RATE = ResultWarning(
    name="no_rate",
    message="The file gives no finite rate, as happens when a test ends within a millisecond.",
    remedy="Measure again with a larger -n.",
)
_ERRORS = ResultWarning(
    name="errors_in_file",
    message="The file holds error messages, so these figures may count error replies.",
    remedy="Remove their cause and measure again.",
)


def _check_order(line: int, latency: dict[str, float]) -> None:
    """A spreadsheet that takes the point in 1.263 for a thousands separator leaves figures that cannot all be true."""
    for names in (("min", "p50", "p95", "p99", "max"), ("min", "mean", "max")):
        for low, high in pairwise(name for name in names if name in latency):
            if latency[low] > 1.01 * latency[high] + 0.01:
                raise UnreadableError(
                    f"line {line}: the {low} latency, {latency[low]:g}, is above the {high}, {latency[high]:g}; a "
                    "spreadsheet may have misread the decimal points, so import the original file"
                )


def figures_of(line: int, test: str, found: Mapping[str, float], errors: bool) -> Figures:
    """`found` is named as the columns of the CSV are."""
    latency = {ours: found[name] for name, ours in LATENCIES.items() if math.isfinite(found.get(name, math.nan))}
    _check_order(line, latency)
    rate = found["rps"] if math.isfinite(found["rps"]) else None
    warnings = [_NO_RATE] * (rate is None) + [_ERRORS] * errors
    return Figures(test=test, ops_per_sec=rate, latency_ms=latency, warnings=warnings)


def in_order(figures: Sequence[Figures]) -> list[Figures]:
    """Repeat by repeat, and in each as the tools run their tests, however the rows were sorted since."""
    seen: Counter[str] = Counter()

    def place(one: Figures) -> tuple[int, int, str]:
        seen[one.test] += 1
        ranks = [rank for rank, name in enumerate(_ORDER) if one.test.startswith(name)]
        return seen[one.test], max(ranks, default=len(_ORDER)), one.test

    return sorted(figures, key=place)
