"""Metrics, tolerances and limits as people type them."""

import re
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator

from respmeter.metrics import METRICS
from respmeter.scenario.values import parse_seconds

# As in redis.conf: k is 1000, and kb is 1024.
_BYTES = {
    f"{letter}{end}": base**power
    for power, letter in enumerate("kmg", 1)
    for end, base in (("", 1000), ("b", 1024), ("ib", 1024))
}
_NUMBER = r"\s*([0-9]*\.?[0-9]+)\s*"


def parse_metric(value: Any) -> str:
    name = str(value).strip().lower()
    if name not in METRICS:
        raise ValueError(f"expected one of {', '.join(METRICS)}, not {value!r}")
    return name


def parse_tolerance(value: Any) -> float:
    """To a fraction. A bare 0.5 could mean half or half a percent, so below 1 the sign is required."""
    match = re.fullmatch(rf"{_NUMBER}(%?)\s*", str(value))
    if match and float(match[1]) < 100 and (match[2] or not 0 < float(match[1]) < 1):
        return float(match[1]) / 100
    raise ValueError(f'expected a percentage under 100, such as "5%", not {value!r}')


def parse_precision(value: Any) -> float:
    """To a fraction."""
    with suppress(ValueError):
        if share := parse_tolerance(value):
            return share
    raise ValueError(f'expected a percentage above 0 and under 100, such as "2%", not {value!r}')


def parse_limit(metric: str, value: Any) -> float:
    """To the metric's unit. A time or a size needs its own."""
    wanted = METRICS[metric].unit
    per_second = {"s": 1, "ms": 1e3, "µs": 1e6}.get(wanted.partition("/")[0])
    match = re.fullmatch(rf"{_NUMBER}([a-zµ%]*)\s*", str(value).lower())
    if match and ((amount := float(match[1])) > 0 or METRICS[metric].of_fault):
        unit = match[2].replace("µ", "u")
        if not amount or (wanted in ("writes", "replies", "messages") and not unit):
            return amount
        if per_second and unit:
            return parse_seconds(f"{match[1]}{unit}") * per_second
        if wanted == "MB" and unit in _BYTES:
            return amount * float(_BYTES[unit]) / 1e6
        if (wanted.endswith(("/s", "count/op")) and unit in ("", "k", "m")) or wanted == unit:
            return amount * float(_BYTES.get(unit, 1))
    example = {"s": "2s", "writes": "0", "replies": "0", "ms": "2ms", "µs": "5us", "MB": "100mb", "%": "90%"}.get(
        wanted.replace("writes/", "/").partition("/")[0], "200000"
    )
    raise ValueError(f'expected a limit for {metric} such as "{example}", not {value!r}')


MetricName = Annotated[str, BeforeValidator(parse_metric)]
