"""`respmeter capture`."""

import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from respmeter.capture.folder import SCENARIO, capture
from respmeter.errors import UsageError
from respmeter.report import phrases
from respmeter.results.writer import new_folder
from respmeter.rig.servers.existing import endpoint_of
from respmeter.scenario.tables.servers import check_uri
from respmeter.scenario.values import parse_seconds, parse_size
from respmeter.text import as_typed, user_path

LONGEST_SECONDS = 3600
T = TypeVar("T")


def _parse(flag: str, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise UsageError(f"{flag}: {str(error).removeprefix(f'{flag}: ')}") from error


def run(uri: str, cacert: str | None, duration: str, max_size: str, out: Path | None) -> None:
    _parse("--uri", lambda text: check_uri("--uri", text, ("redis", "rediss", "valkey", "valkeys")), uri)
    seconds, most_bytes = _parse("--duration", parse_seconds, duration), _parse("--max-size", parse_size, max_size)
    if seconds > LONGEST_SECONDS:
        raise UsageError("--duration: MONITOR slows the server, so the limit is 1h; give less")
    if not most_bytes:
        raise UsageError("--max-size: expected a size above 0, such as 512mb")
    endpoint = endpoint_of(uri, cacert and str(user_path(cacert)))
    endpoint = replace(endpoint, password=endpoint.password or os.environ.get("REDISCLI_AUTH"))
    folder = user_path(out) if out else new_folder("capture")

    def warn() -> None:
        print(
            f"Recording for {as_typed(seconds)} s. MONITOR slows the server meanwhile; Ctrl-C ends it.", file=sys.stderr
        )

    captured = capture(endpoint, folder, seconds, most_bytes, warn)
    traffic = captured.traffic
    ending = f", and stopped early since {traffic.cut_short}" if traffic.cut_short else ""
    amount = f"{phrases.count(traffic.commands, 'command')} ({phrases.size(traffic.size)})"
    print(f"Captured {amount} in {traffic.seconds:.1f} s{ending}.")
    print(f"{folder} holds real keys and values. Only you can read it.")
    for note in captured.notes:
        print(f"note: {note}")
    print("\nReplay it on a snapshot from just before the capture, as `redis-cli --rdb dump.rdb` takes one:\n")
    print(f"  respmeter run {shlex.quote(str(folder / SCENARIO))} --rdb dump.rdb")
