"""The metrics that a gate can judge, and their values as people type them."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from respmeter.scenario.values import parse_seconds

THROUGHPUT = "throughput"
CPU = "cpu"
MEMORY = "memory"
P99 = "p99"
UNITS = {THROUGHPUT: "ops/s", CPU: "µs/op", MEMORY: "MB", P99: "ms"}

# As in redis.conf: k is 1000, and kb is 1024.
_BYTES = {
    f"{letter}{end}": base**power
    for power, letter in enumerate("kmg", 1)
    for end, base in (("", 1000), ("b", 1024), ("ib", 1024))
}
_NUMBER = r"\s*([0-9]*\.?[0-9]+)\s*"


def parse_metric(value: Any) -> str:
    name = str(value).strip().lower()
    if name not in UNITS:
        raise ValueError(f"expected one of {', '.join(UNITS)}, not {value!r}")
    return name


def parse_tolerance(value: Any) -> float:
    """To a fraction. A bare 0.5 could mean half or half a percent, so below 1 the sign is required."""
    match = re.fullmatch(rf"{_NUMBER}(%?)\s*", str(value))
    if match and float(match[1]) < 100 and (match[2] or not 0 < float(match[1]) < 1):
        return float(match[1]) / 100
    raise ValueError(f'expected a percentage under 100, such as "5%", not {value!r}')


def parse_limit(metric: str, value: Any) -> float:
    """To the metric's unit."""
    match = re.fullmatch(rf"{_NUMBER}([a-zµ]*)\s*", str(value).lower())
    if match and (amount := float(match[1])) > 0:
        unit = match[2].replace("µ", "u")
        if metric == THROUGHPUT and unit in ("", "k", "m"):
            return amount * float(_BYTES.get(unit, 1))
        if metric == MEMORY and unit in _BYTES:
            return amount * float(_BYTES[unit]) / 1e6
        if metric in (CPU, P99) and unit:
            return parse_seconds(f"{match[1]}{unit}") * (1e6 if metric == CPU else 1e3)
    example = {THROUGHPUT: "200000", CPU: "5us", MEMORY: "100mb", P99: "2ms"}[metric]
    raise ValueError(f'expected a limit for {metric} such as "{example}", not {value!r}')


Metric = Annotated[str, BeforeValidator(parse_metric)]
