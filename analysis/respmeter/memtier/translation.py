"""Puts the parts of a translation together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from respmeter.errors import UsageError
from respmeter.memtier.connection import add_connection
from respmeter.memtier.live import LiveFlags, read_live
from respmeter.memtier.load import add_load, read_load
from respmeter.memtier.native import NativeLine
from respmeter.memtier.recovery import RETRY_FLAGS
from respmeter.memtier.settings import Settings, read_settings
from respmeter.memtier.workload.commands import follow_cursor, names_capture, read_commands
from respmeter.memtier.workload.data_import import add_import, verification
from respmeter.memtier.workload.keys import add_keys, read_keys
from respmeter.memtier.workload.mix import Mix, add_mix
from respmeter.memtier.workload.set_get import read_set_get, waits
from respmeter.memtier.workload.values import add_values
from respmeter.text import as_typed


@dataclass(frozen=True)
class Translation:
    arguments: tuple[str, ...]  # for respmeter-bench; with an address, a login or TLS only if they were asked for
    runs: int = 1
    out_file: str | None = None
    json_out_file: str | None = None
    hdr_file_prefix: str | None = None
    notes: tuple[str, ...] = ()  # differences from memtier that the user should be told of
    print_only: bool = False
    print_table: bool = False
    percentiles: tuple[float, ...] = ()  # empty unless --print-percentiles was given
    live: LiveFlags | None = None
    verification: tuple[str, ...] = ()  # arguments for one more call of the generator, after the runs

    @property
    def needs_records(self) -> bool:
        return bool(self.percentiles or self.out_file or self.print_table or self.json_out_file or self.hdr_file_prefix)


def translate(arguments: Sequence[str], *, in_study: bool = False) -> Translation:
    """Raises UsageError for a flag that is malformed or cannot be honoured. Ask wants_help() first.

    A study chooses the seeds, and must get past a hung server, so `in_study` leaves seed and timeout alone.
    """
    settings = read_settings(arguments)
    if "--version" in settings:
        return Translation(("--version",))
    if "--help" in settings:
        raise UsageError("--help describes no workload; drop it, or run `respmeter memtier --help`")
    line = NativeLine()
    keys = read_keys(settings)
    load = read_load(settings, keys)
    mix = follow_cursor(
        settings, read_commands(settings, line) if settings.commands else read_set_get(settings, line), line
    )
    mix = add_import(settings, mix, line)
    verifying = verification(settings, keys, mix, load)
    if verifying and in_study:
        raise UsageError(
            "a study does not verify data; drop --data-verify and --verify-only, or use `respmeter memtier`"
        )
    add_connection(settings, line)
    add_load(settings, load, line, waits_forever=not in_study)
    add_keys(settings, keys, mix, load, line)
    add_values(settings, line)
    if "--randomize" not in settings and not in_study:
        line.add("--seed", 0)
    _add_miss_warning(settings, line)
    if "--allow-errors" in settings:
        line.add("--allow-errors")
    add_mix(mix, line)
    _add_breakdown(settings, line, in_study)
    _add_failure_file(settings, mix, line)
    _note_idle_flags(settings, mix, line)
    live = read_live(arguments, settings, line, in_study)
    return Translation(
        live=live,
        arguments=tuple(line.arguments),
        runs=0 if "--verify-only" in settings else settings.count("--run-count", 1),
        out_file=settings.values.get("--out-file"),
        json_out_file=settings.values.get("--json-out-file"),
        hdr_file_prefix=settings.values.get("--hdr-file-prefix"),
        notes=tuple(line.notes),
        print_only="--print-command" in settings,
        print_table="--print-table" in settings,
        percentiles=_percentiles(settings),
        verification=verifying,
    )


def _percentiles(settings: Settings) -> tuple[float, ...]:
    if "--print-percentiles" not in settings:
        return ()
    try:
        percentiles = tuple(float(text) for text in settings.text("--print-percentiles").split(","))
    except ValueError:
        percentiles = (math.nan,)
    if not all(0 <= percentile <= 100 for percentile in percentiles):
        raise settings.malformed("--print-percentiles", "numbers from 0 to 100, as in 50,99,99.9")
    return percentiles


def _add_breakdown(settings: Settings, line: NativeLine, in_study: bool) -> None:
    breakdown = settings.text("--command-stats-breakdown", "command").lower()
    if breakdown not in ("command", "line"):
        raise settings.malformed("--command-stats-breakdown", "command or line")
    if breakdown == "line" and len(settings.commands) > 1:
        if in_study:
            line.note("--command-stats-breakdown has no effect in a study, whose results are by command name.")
        else:
            line.add("--by-line")


def _add_failure_file(settings: Settings, mix: Mix, line: NativeLine) -> None:
    if "--failed-keys-file" not in settings:
        return
    if mix.replay is not None:
        raise UsageError("--failed-keys-file is not supported in a replay; drop it, or use --monitor-pattern R")
    line.add("--failures", settings.text("--failed-keys-file"))


def _add_miss_warning(settings: Settings, line: NativeLine) -> None:
    tracking = settings.choice("--command-miss-tracking", ("auto", "off"))
    threshold = settings.amount("--miss-rate-threshold", most=100)
    if "--miss-rate-threshold" in settings and not (tracking == "off" and settings.commands):
        line.add("--miss-warning", as_typed(threshold))


def _note_idle_flags(settings: Settings, mix: Mix, line: NativeLine) -> None:
    """Flags that do nothing in this company, as in memtier. They are likely mistakes, so they are not passed over."""
    conditions = (
        (("--expiry-range", "--data-offset", "--multi-key-get", "--wait-ratio"), settings.commands, "with --command"),
        (("--num-slaves", "--wait-timeout"), settings.commands or not waits(settings), "where no WAIT is added"),
        (("--transaction",), not settings.commands, "without --command"),
        (("--key-median", "--key-stddev"), "G" not in mix.patterns, "without pattern G"),
        (RETRY_FLAGS, "--retry-on-error" not in settings, "without --retry-on-error"),
        (("--retry-backoff-factor",), "--retry-backoff-ms" not in settings, "without --retry-backoff-ms"),
        (
            ("--max-reconnect-attempts", "--reconnect-backoff-factor"),
            "--reconnect-on-error" not in settings,
            "without --reconnect-on-error",
        ),
        (
            ("--scan-incremental-max-iterations",),
            "--scan-incremental-iteration" not in settings,
            "without --scan-incremental-iteration",
        ),
        (("--replica-clients", "--replicas-per-shard"), True, "here, nor in memtier; each client uses every replica"),
        (("--debug",), True, "here; watch the requests with `redis-cli monitor`"),
        (("--cpu-warn-threshold",), True, "here; a thread that is over 90% busy is always warned of"),
        (("--latency-window",), True, "here; live latencies are those of each second"),
        (("--key-zipf-exp",), "Z" not in mix.patterns, "without pattern Z"),
        (("--data-size-pattern",), "--data-size-range" not in settings, "without --data-size-range"),
        (("--monitor-input", "--monitor-pattern"), not names_capture(settings), "without --command __monitor_line@__"),
    )
    for names, idle, reason in conditions:
        for name in names:
            if idle and name in settings:
                line.note(f"{name} has no effect {reason}.")
    if settings.strays:
        # The words are not quoted back: a slip in quoting can leave part of a password among them.
        line.note(f"{settings.strays} of the words belong to no flag and have no effect; check the quoting.")
