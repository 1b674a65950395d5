"""The `configuration` and `run information` of memtier's JSON: the command line, with memtier's defaults."""

import math
import re
from typing import Any

from respmeter.memtier.load import read_load
from respmeter.memtier.settings import Settings
from respmeter.memtier.workload.keys import read_keys
from respmeter.scenario.passwords import HIDDEN

_SHAPES = ("stddev", "median", "zipf_exp")


def _switch(given: bool) -> str:
    return "true" if given else "false"


def _real(text: str) -> float:
    """A flag without effect may hold anything."""
    try:
        return number if math.isfinite(number := float(text)) else 0.0
    except ValueError:
        return 0.0


def _pair(ends: tuple[int, int], between: str = ":") -> str:
    return between.join(map(str, ends))


def _connection(settings: Settings) -> dict[str, Any]:
    text, given, on_socket = settings.text, settings.values.get, "--unix-socket" in settings
    return {
        "server": given("--server", None if on_socket else "localhost"),
        "port": settings.count("--port", 0 if on_socket else 6379, low=0),
        "uri": re.sub(r"//.*@", f"//{HIDDEN}@", text("--uri")),
        "unix socket": given("--unix-socket"),
        "address family": "AF_INET" if "--ipv4" in settings else "AF_INET6" if "--ipv6" in settings else "Unspecified",
        "protocol": text("--protocol", "redis"),
        "out_file": given("--out-file"),
        "tls": _switch("--tls" in settings or text("--uri").startswith("rediss:")),
        **{name: given(f"--{name}") for name in ("cert", "key", "cacert")},
        "tls_skip_verify": _switch("--tls-skip-verify" in settings),
        "sni": given("--sni"),
    }


def configuration(settings: Settings) -> dict[str, Any]:
    """Unlike memtier's, it holds no password."""

    def numbers(*names: str, default: int = 0) -> dict[str, int]:
        return {name: settings.count(f"--{name.replace('_', '-')}", default, low=0) for name in names}

    text, keys = settings.text, read_keys(settings)
    load = read_load(settings, keys)
    sized = "--data-size-range" in settings or "--data-size-list" in settings
    return {
        **_connection(settings),
        "client_stats": None,
        **numbers("run_count", default=1),
        "debug": 0,
        "requests": load.requests,
        "rate_limit": settings.count("--rate-limiting"),
        "clients": load.clients // load.threads,
        "threads": load.threads,
        "test_time": int(load.seconds) if load.seconds % 1 == 0 else load.seconds,
        "ratio": _pair(settings.ratio("--ratio", (1, 10))),
        **numbers("pipeline", default=1),
        **numbers("data_size", default=0 if sized else 32),
        **numbers("data_offset"),
        "random_data": _switch("--random-data" in settings),
        "data_size_range": _pair(settings.span("--data-size-range")),
        "data_size_list": text("--data-size-list"),
        "data_size_pattern": text("--data-size-pattern", "R"),
        "expiry_range": _pair(settings.span("--expiry-range")),
        "data_import": settings.values.get("--data-import"),
        "data_verify": _switch("--data-verify" in settings or "--verify-only" in settings),
        "verify_only": _switch("--verify-only" in settings),
        "generate_keys": _switch("--generate-keys" in settings),
        "key_prefix": text("--key-prefix", "memtier-"),
        "key_minimum": keys[0],
        "key_maximum": keys[-1],
        "key_pattern": text("--key-pattern", "R:R"),
        **{f"key_{name}": _real(text(f"--key-{name.replace('_', '-')}")) for name in _SHAPES},
        **numbers("reconnect_interval", "connection_timeout"),
        **numbers("thread_conn_start_min_jitter_micros", "thread_conn_start_max_jitter_micros", "multi_key_get"),
        "authenticate": HIDDEN if "--authenticate" in settings else "",
        **numbers("select-db"),
        "no-expiry": _switch("--no-expiry" in settings),
        "wait-ratio": _pair(settings.ratio("--wait-ratio", (0, 0))),
        "num-slaves": _pair(settings.span("--num-slaves")),
        "wait-timeout": _pair(settings.span("--wait-timeout"), "-"),
        "print-all-runs": _switch("--print-all-runs" in settings),
        **(numbers("clients_start", "clients_step", "step_duration") if "--clients-start" in settings else {}),
    }


def run_information(given: dict[str, Any]) -> dict[str, float]:
    length = {"Requests per client": given["requests"]} if given["requests"] else {"Seconds": given["test_time"]}
    return {"Threads": given["threads"], "Connections per thread": given["clients"], **length, "Format version": 2}
