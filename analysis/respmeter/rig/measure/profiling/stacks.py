"""Turns a recording of perf into folded stacks: a line per stack, root first, with its number of samples."""

import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from respmeter.errors import RunError

_FRAME = re.compile(r"\s*[0-9a-f]+ (.*) \((.*)\)$")


def _frame_name(symbol: str, binary: str, aliases: Mapping[str, str]) -> str:
    """LIBRARY`function, or function_[k] in the kernel, as flame graph viewers know them."""
    symbol = "?" if symbol == "[unknown]" else symbol.replace(";", ":")
    name = PurePath(binary).name
    in_kernel = name.startswith(("[kernel", "vmlinux")) or ".ko" in PurePath(binary).suffixes
    return f"{symbol}_[k]" if in_kernel else f"{aliases.get(name, name)}`{symbol}"


def fold_lines(lines: Iterable[str], aliases: Mapping[str, str] | None = None) -> str:
    stacks: Counter[str] = Counter()
    frames: list[str] = []
    for line in (*lines, ""):
        if match := _FRAME.match(line):
            name = _frame_name(match[1], match[2], aliases or {})
            # A stripped library's nameless frames tell no more than one of them does.
            if not frames or name != frames[-1] or not name.endswith("?"):
                frames.append(name)
        elif frames:
            stacks[";".join(reversed(frames))] += 1
            frames = []
    return "".join(f"{stack} {count}\n" for stack, count in sorted(stacks.items()))


def fold(perf: str, recording: str, unwound: bool = True, aliases: Mapping[str, str] | None = None) -> str:
    """`aliases` are other names for binaries."""
    argv = [perf, "script", "--input", recording, "--no-inline", "--fields", "ip,sym,dso"]
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=600, check=False
        )
    except subprocess.TimeoutExpired as error:
        raise RunError("perf script did not finish in ten minutes") from error
    if done.returncode:
        raise RunError(f"perf script failed: {done.stderr.strip()[-300:]}")
    # Only a sample with a stack ends in an empty line.
    return fold_lines((done.stdout if unwound else done.stdout.replace("\n", "\n\n")).splitlines(), aliases)
