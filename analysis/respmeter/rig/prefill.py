"""Works out how to fill the keys that a workload will read."""

import re
import shlex
from collections.abc import Sequence

from respmeter.errors import UsageError
from respmeter.results.records import Start
from respmeter.scenario.plan import Load, flag_value, flag_values

MOST_UNASKED_BYTES = 256 << 20
BYTES_PER_KEY = 100
_KEPT_FLAGS = ("-r", "--key-min", "--key-max", "--key-prefix", "-d", "--data-fill", "--dbnum", "-a", "--user")
_KEPT_SWITCHES = ("--random-data", "--size-by-key")
_READ = re.compile(r"""(?:^|;)\s*(?:\d+\s+)?["']?m?get["']?\s+("(?:[^"\\]|\\.)*"|'[^']*'|\S+)""", re.IGNORECASE)


def _read_keys(load: Load, tests: Sequence[Start]) -> list[str]:
    """The key templates of the workload's GET and MGET commands, quoted for --command."""
    if any(test.test in ("GET", "MGET (10 keys)") for test in tests) and not flag_values(load.arguments, "--command"):
        return ["__prefix____rand_int__"]
    texts = flag_values(load.arguments, "--command") or [test.test for test in tests]
    return list(dict.fromkeys(key for text in texts for key in _READ.findall(text)))


def _is_wanted_unasked(load: Load, tests: Sequence[Start], quick: bool) -> bool:
    """A workload that writes its own keys fills them in time, unless the quick size cuts it short."""
    writes = any(command in ("SET", "SETEX", "MSET") for test in tests for command in test.commands)
    small = tests[0].keys * (tests[0].value_max + BYTES_PER_KEY) <= MOST_UNASKED_BYTES
    return small and (quick or not writes) and "--cache-aside" not in load.arguments


def command_lines(name: str, load: Load, tests: Sequence[Start], quick: bool) -> list[tuple[str, ...]]:
    if isinstance(load.prefill, tuple):
        return [load.prefill]
    if load.prefill is False or (load.prefill is None and not _is_wanted_unasked(load, tests, quick)):
        return []
    keys = _read_keys(load, tests)
    if load.prefill and not keys and any(test.test == "SET" for test in tests):
        keys = ["__prefix____rand_int__"]
    if load.prefill and not keys:
        example = shlex.join(["-r", "1000", "-n", "1000", "--sequential", "hset", "user:__rand_int__", "f", "v"])
        raise UsageError(f'workloads.{name}.prefill: true needs a GET to take keys from; give flags, as in "{example}"')

    flags = [
        word
        for flag in _KEPT_FLAGS
        if (value := flag_value(load.arguments, flag)) is not None
        for word in (flag, value)
    ]
    flags += [switch for switch in _KEPT_SWITCHES if switch in load.arguments]
    flags += ["--sequential"] if tests[0].keys > 1 else []
    pipeline = max(1, min(100, 100_000 // tests[0].value_max))
    flags += ["-c", "4", "-P", str(pipeline), "-n", str(tests[0].keys)]
    return [(*flags, "--command", f"SET {key} __data__") for key in keys]
