"""The workload of --command, with SCAN's cursor and lines of a MONITOR capture."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.memtier.native import NativeLine
from respmeter.memtier.settings import Settings
from respmeter.memtier.workload.mix import MOST_COMMANDS, MOST_WEIGHT, PATTERNS, Command, Mix
from respmeter.memtier.workload.quoting import native_words, split_command

_LINE = "__monitor_line"
_EVERY_LINE = "__monitor_line@__"
# A key that is drawn anew would get the cursor of another.
_SCAN = r"(?i)(scan|[hsz]scan (?!\S*__(?:key|data)__)\S+) 0(?= |$)"


def names_capture(settings: Settings) -> bool:
    return any(given.text("--command").startswith(_LINE) for given in settings.commands)


def read_commands(settings: Settings, line: NativeLine) -> Mix:
    for name in ("--ratio", "--key-pattern"):
        if name in settings:
            raise UsageError(f"{name} does not apply to --command; put --command-{name[2:]} after each command")
    if names_capture(settings) and "--monitor-input" not in settings:
        raise UsageError(f"--command: {_LINE} names a line of a capture; add --monitor-input FILE")
    if any(given.text("--command") == _EVERY_LINE for given in settings.commands):
        if "--transaction" in settings:
            raise UsageError(f"--transaction does not apply to {_EVERY_LINE}; drop it: pattern S keeps them whole")
        return _whole_capture(settings, line)
    capture = _read_capture(settings) if names_capture(settings) else []
    commands = [_read_command(given, capture) for given in settings.commands]
    if len({command.pattern == "P" for command in commands}) > 1 and "--transaction" not in settings:
        raise UsageError("--command-key-pattern: P divides the keys for all commands; give it to each, or to none")
    if not any(command.weight for command in commands):
        raise UsageError("--command-ratio: every command has 0, so nothing would be sent; raise one")
    mix = Mix(tuple(command for command in commands if command.weight), transaction="--transaction" in settings)
    has_multi = any(command.template.lower() == "multi" for command in mix.commands)
    if settings.count("--pipeline", 1) > 1 and (mix.transaction or (has_multi and "--cluster-mode" in settings)):
        line.note("--pipeline counts whole transactions here, not their commands, so more are in flight.")
    return _with_one_key(mix) if mix.transaction else mix


def _with_one_key(mix: Mix) -> Mix:
    """The first command with a key chooses it for all."""
    pattern = next((command.pattern for command in mix.commands if command.key_count), "R")
    return replace(mix, commands=tuple(replace(command, pattern=pattern) for command in mix.commands))


def follow_cursor(settings: Settings, mix: Mix, line: NativeLine) -> Mix:
    further = settings.count("--scan-incremental-max-iterations", low=0, high=10**15 - 1)
    if "--scan-incremental-iteration" not in settings:
        return mix
    start = re.match(_SCAN, mix.commands[0].template) if len(mix.commands) == 1 else None
    if not start:
        raise UsageError(
            "--scan-incremental-iteration follows one SCAN from 0; give just one --command 'SCAN 0 ...', "
            "or an HSCAN, SSCAN or ZSCAN of a fixed key"
        )
    if settings.count("--pipeline", 1) > 1:
        raise UsageError("--scan-incremental-iteration: each cursor comes from the reply before it; drop --pipeline")
    if further:
        line.add("--scan-limit", further + 1)
    return Mix((replace(mix.commands[0], template=f"{start[1]} __cursor__{start.string[start.end() :]}"),))


def _template(text: bytes) -> str:
    return " ".join(native_words(split_command(text)))


def _read_command(given: Settings, capture: list[bytes]) -> Command:
    text = os.fsencode(given.text("--command"))
    if given.text("--command").startswith(_LINE):
        number = re.fullmatch(_LINE + r"([0-9]{1,18})__", given.text("--command"))
        if not number or not 1 <= int(number[1]) <= len(capture):
            raise given.malformed("--command", f"{_LINE}1__ to {_LINE}{len(capture)}__, or {_EVERY_LINE}")
        text = capture[int(number[1]) - 1]
    return Command(
        _template(text),
        given.count("--command-ratio", 1, low=0, high=MOST_WEIGHT),
        given.choice("--command-key-pattern", tuple(PATTERNS)),
        "--command-is-read" in given,
    )


def _read_capture(settings: Settings) -> list[bytes]:
    path = Path(settings.text("--monitor-input"))
    try:
        with path.open("rb") as file:
            commands = [text[text.index(b'"') :].rstrip() for text in file if b'"' in text]
    except OSError as error:
        raise UsageError(f"--monitor-input: cannot read {path}: {error.strerror}; check the path") from None
    if not commands:
        raise UsageError(f"--monitor-input: {path} holds no command; record some with `redis-cli monitor`")
    return commands


def _whole_capture(settings: Settings, line: NativeLine) -> Mix:
    if len(settings.commands) > 1:
        raise UsageError(f"--command {_EVERY_LINE} is not supported beside other commands; run it alone")
    pattern = settings.text("--monitor-pattern", "S").upper()
    if pattern == "S":
        line.note(
            "--monitor-input is replayed as `respmeter bench --replay` does it: transactions stay whole, commands "
            "about a connection are left out, and __key__ and __data__ stay text."
        )
        return Mix(replay=settings.text("--monitor-input"))
    if pattern != "R":
        raise settings.malformed("--monitor-pattern", "S or R")
    counts = Counter(_read_capture(settings))
    if len(counts) > MOST_COMMANDS:
        raise UsageError(
            f"--monitor-pattern R draws from at most {MOST_COMMANDS} different commands, and the capture has "
            f"{len(counts)}; shorten it, or use --monitor-pattern S"
        )
    keys = settings.commands[0].choice("--command-key-pattern", tuple(PATTERNS))
    return Mix(tuple(Command(_template(text), count, keys) for text, count in counts.items()), in_order=False)
