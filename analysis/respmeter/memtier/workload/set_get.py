"""memtier's own workload: so many writes, then so many reads, with a WAIT now and then."""

import math
import re
from dataclasses import replace

from respmeter.errors import UsageError
from respmeter.memtier.native import NativeLine
from respmeter.memtier.settings import Settings
from respmeter.memtier.workload.mix import MOST_COMMANDS, MOST_WEIGHT, Command, Mix


def read_set_get(settings: Settings, line: NativeLine) -> Mix:
    sets, gets = settings.ratio("--ratio", (1, 10))
    if max(sets, gets) > MOST_WEIGHT:
        raise settings.malformed("--ratio", f"numbers up to {MOST_WEIGHT}")
    patterns = re.fullmatch(r"([RGZS]):([RGZS])|P:P", settings.text("--key-pattern", "R:R"))
    if not patterns:
        raise settings.malformed("--key-pattern", "P:P, or two of R, G, Z and S, as in S:R")
    write = Command(_write_template(settings, line), sets, patterns[1] or "P")
    reads = _reads(settings, gets, patterns[2] or "P")
    commands = _with_waits(settings, write, reads, line) if waits(settings) else [write, *reads]
    return Mix(tuple(command for command in commands if command.weight))


def waits(settings: Settings) -> bool:
    return settings.ratio("--wait-ratio", (1, 0))[1] > 0


def _offset(settings: Settings) -> int:
    return settings.count("--data-offset", low=0, high=2**29 - 1)


def _write_template(settings: Settings, line: NativeLine) -> str:
    low, high = settings.span("--expiry-range")
    if offset := _offset(settings):
        settings.refuse_together("--data-offset", "--expiry-range")
        return f"SETRANGE __key__ {offset} __data__"
    if not high:
        return "SET __key__ __data__"
    if low == 0:
        line.note("--expiry-range starts at 1: every key expires, while memtier keeps those that draw 0.")
    return f"SETEX __key__ {_drawn(max(low, 1), high)} __data__"


def _reads(settings: Settings, gets: int, pattern: str) -> list[Command]:
    most = settings.count("--multi-key-get", high=10_000)
    if not most:
        offset = _offset(settings)
        return [Command(f"GETRANGE __key__ {offset} -1" if offset else "GET __key__", gets, pattern)]
    settings.refuse_together("--multi-key-get", "--cluster-mode")
    # The ratio counts keys, so the last MGET of a round takes what is left.
    full, rest = divmod(gets, most)
    if full and rest and pattern in "SP":
        raise UsageError(
            "--multi-key-get: MGETs of two sizes cannot share one walk through the keys; "
            f"make the GETs of --ratio a multiple of {most}"
        )
    return [
        Command("MGET" + " __key__" * keys, times, pattern) for keys, times in ((most, full), (rest, int(rest > 0)))
    ]


def _with_waits(settings: Settings, write: Command, reads: list[Command], line: NativeLine) -> list[Command]:
    """One whole cycle, until the rounds of --ratio and of --wait-ratio end together."""
    if not write.weight:
        raise UsageError("--wait-ratio: there is no SET to wait for; raise the first number of --ratio")
    sets, wait_count = settings.ratio("--wait-ratio", (1, 0))
    # memtier waits only once the ratio is exceeded: 1:1 gives a WAIT for every two SETs.
    period = sets // wait_count + 1
    timeout = settings.span("--wait-timeout")
    if timeout[0] < timeout[1]:
        line.note("--wait-timeout is drawn uniformly, not from a bell curve.")
    wait = Command(f"WAIT {_drawn(*settings.span('--num-slaves'))} {_drawn(*timeout)}")
    reads = [read for read in reads if read.weight]
    round_length = write.weight if reads else period

    cycle: list[Command] = []
    done = 0
    while done < math.lcm(period, round_length):
        run = min(period - done % period, round_length - done % round_length)
        done += run
        cycle.append(replace(write, weight=run))
        cycle += [wait] if done % period == 0 else []
        cycle += reads if done % round_length == 0 else []
        if len(cycle) > MOST_COMMANDS:
            raise UsageError("--wait-ratio: with --ratio it repeats too rarely; choose smaller numbers for both")
    walkers = [command.template for command in cycle if command.pattern in "SP"]
    if len(walkers) > len(set(walkers)):
        raise UsageError(
            "--wait-ratio: the WAITs would break up the walk through the keys of patterns S and P; "
            f"use pattern R, or --ratio {period}:N, or --ratio 1:0"
        )
    return cycle


def _drawn(low: int, high: int) -> str:
    return str(low) if low == high else f"__int:{low}-{high}__"
