"""The flags for watching a run: Prometheus, StatsD and --realtime-latencies. None reaches the generator."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from respmeter.errors import UsageError
from respmeter.memtier.native import NativeLine
from respmeter.memtier.parsing import scan
from respmeter.memtier.settings import Settings

_LABEL = "--prometheus-run-label"
_OUR_LABELS = ("server", "setup", "workload", "test", "le")
_NEEDS = {
    "--prometheus-port": ("--prometheus-bind-addr", _LABEL, "--prometheus-latency-buckets"),
    "--statsd-host": ("--statsd-port", "--statsd-prefix", "--statsd-run-label"),
}


@dataclass(frozen=True)
class LiveFlags:
    prometheus: tuple[str, int] | None
    labels: tuple[tuple[str, str], ...]
    buckets: tuple[float, ...]  # empty for the default
    statsd: tuple[str, int] | None
    prefix: tuple[str, ...]
    prints_latencies: bool


def _labels(arguments: Sequence[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for text in (given.value for given in scan(arguments) if given.flag and given.flag.name == _LABEL):
        name, equals, value = text.partition("=")
        if not (equals and re.fullmatch(r"(?!__)[A-Za-z_][A-Za-z0-9_]*", name) and value.isprintable()):
            raise UsageError(f"{_LABEL}: expected NAME=VALUE, with a name of letters, digits and _, not {text!r}")
        if name in labels or name in _OUR_LABELS:
            raise UsageError(f"{_LABEL}: there is a label {name} already; choose another name")
        labels[name] = value
    return labels


def _buckets(settings: Settings) -> tuple[float, ...]:
    if (name := "--prometheus-latency-buckets") not in settings:
        return ()
    try:
        bounds = tuple(map(float, settings.text(name).split(",")))
    except ValueError:
        bounds = (math.nan,)
    if not all(low < high for low, high in pairwise((0, *bounds, math.inf))):
        raise settings.malformed(name, "rising numbers of seconds, as in 0.001,0.01,0.1")
    return bounds


def read_live(arguments: Sequence[str], settings: Settings, line: NativeLine, in_study: bool) -> LiveFlags | None:
    for needed, names in _NEEDS.items():
        for name in names:
            if name in settings and needed not in settings:
                line.note(f"{name} has no effect without {needed}.")
    if "--graphite-port" in settings:
        line.note("--graphite-port has no effect: no annotations are sent to Graphite.")
    if not (asked := [name for name in (*_NEEDS, "--realtime-latencies") if name in settings]):
        return None
    if in_study:
        line.note(f"Left out {', '.join(asked)}: `run` and `gate` have a live view, --prometheus and --statsd.")
        return None
    if set(asked) & set(_NEEDS):
        line.note("Live metrics have respmeter's names, so a dashboard for memtier's needs other queries.")
    listen = (
        settings.text("--prometheus-bind-addr", "127.0.0.1"),
        settings.count("--prometheus-port", low=0, high=65535),
    )
    send = settings.text("--statsd-host"), settings.count("--statsd-port", 8125, high=65535)
    return LiveFlags(
        prometheus=listen if "--prometheus-port" in settings else None,
        labels=tuple(_labels(arguments).items()),
        buckets=_buckets(settings),
        statsd=send if "--statsd-host" in settings else None,
        prefix=(
            *settings.text("--statsd-prefix", "memtier").split("."),
            settings.text("--statsd-run-label", "default"),
        ),
        prints_latencies="--realtime-latencies" in settings,
    )
