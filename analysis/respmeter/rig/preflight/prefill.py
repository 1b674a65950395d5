"""Decides whether a workload's keys are filled first. The generator's --fill knows how."""

import re
from collections.abc import Sequence

from respmeter.errors import UsageError
from respmeter.results.generator.description import Description
from respmeter.rig.preflight.command_line import Checker, CommandLine
from respmeter.scenario.plan import PREFILL_FORMS, Load

MOST_UNASKED_BYTES = 256 << 20
BYTES_PER_KEY = 100
# Several placeholders in one key multiply, often past what was meant.
MOST_COMBINATIONS = 100_000_000
_GETS = {"GET", "MGET"}
_SCRIPTS = {"EVAL", "EVALSHA", "FCALL"}
_STAND_ALONE = {"PING", "FLUSHALL", "FLUSHDB", "SAVE", "BGSAVE", "BGREWRITEAOF"}
_DATA_FILE = re.compile(r".*\.(rdb|aof|resp|csv|txt|sh|py)", re.IGNORECASE)
_USE_FLAGS = 'give flags, as in "-r 1000 -n 1000 --sequential hset user:__rand_int__ f v", or init_commands'


def _names_no_command(test: Description) -> bool:
    """A file, a program or a word such as yes, which the generator would send 100,000 times."""
    if test.ended_by != "default" or len(test.sends) > 1:
        return False
    name, *rest = test.sends[0]
    if not rest:
        return name.upper() not in _STAND_ALONE
    return not re.fullmatch(r"[\w.]+", name) or (len(rest) == 1 and bool(_DATA_FILE.fullmatch(rest[0])))


def _reads_strings(line: CommandLine) -> bool:
    return any(key.string for test in line.tests for key in test.reads)


def is_too_large(tests: Sequence[Description]) -> bool:
    """To fill unasked."""
    return any(
        (key.keys or float("inf")) * (test.value_max + BYTES_PER_KEY) > MOST_UNASKED_BYTES
        for test in tests
        for key in test.reads
        if key.string
    )


def is_wanted_unasked(lines: Sequence[CommandLine], quick: bool) -> bool:
    """A workload that writes its own keys fills them in time, unless the quick size cuts it short."""
    tests = [test for line in lines for test in line.tests]
    writes = any(key.string for test in lines[0].tests for key in test.writes)
    return (
        any(_GETS.intersection(test.commands) for test in tests)
        and not is_too_large(tests)
        and (quick or not writes)
        and not any(test.follow_ups for test in tests)
    )


def _refuse_misses(place: str, load: Load, tests: Sequence[Description]) -> None:
    """Where lookups would miss although the scenario asks for filled keys."""
    if any(_GETS.intersection(test.commands) and file.role == "capture" for test in tests for file in test.files):
        raise UsageError(f"{place}: true cannot fill the keys of a capture; {_USE_FLAGS}")
    makes_other_types = (
        any(not key.string for test in tests for key in test.writes)
        or any(_SCRIPTS.intersection(test.commands) for test in tests)
        or any((load.init, load.steps, load.events))
    )
    for test in tests:
        for key in test.reads:
            if key.lookup and not key.string and not makes_other_types:
                raise UsageError(f"{place}: true sets only strings, and nothing makes {key.template}; {_USE_FLAGS}")
            if key.string and (key.keys or 0) > max(test.keys, MOST_COMBINATIONS):
                raise UsageError(f"{place}: {key.template} names {key.keys:,.0f} keys; name fewer, or {_USE_FLAGS}")


def command_lines(
    checker: Checker, place: str, load: Load, lines: Sequence[CommandLine], quick: bool
) -> list[CommandLine]:
    """`lines` are the workload's own and those beside it."""
    if isinstance(load.prefill, tuple):
        line = checker.check(place, load.prefill)
        if _names_no_command(line.tests[0]):
            raise UsageError(f"{place}: {PREFILL_FORMS}")
        return [line]
    if load.prefill is False or (load.prefill is None and not is_wanted_unasked(lines, quick)):
        return []
    readers = [line for line in lines if _reads_strings(line)]
    if load.prefill:
        _refuse_misses(place, load, [test for line in lines for test in line.tests])
        readers = readers or list(lines[:1])
    try:
        # The workload's own line comes last, so that keys which it shares get its size of value.
        return [checker.check(place, ("--fill", *line.arguments)) for line in reversed(readers)]
    except UsageError as error:
        if load.prefill is None:
            return []
        raise UsageError(f"{error}. In place of true, {_USE_FLAGS}") from error
