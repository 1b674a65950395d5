"""Makes a scenario of one command line, as typed after `--` or pasted from a bug report.

The generator says where each flag ends and what the line does. What is changed on the way leaves a note.
"""

import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from respmeter import memtier
from respmeter.errors import UsageError
from respmeter.installed import GENERATOR
from respmeter.results.generator.description import Description
from respmeter.rig.host.local import local_host
from respmeter.rig.preflight import prefill
from respmeter.rig.preflight.command_line import Checker, CommandLine, SplitLine
from respmeter.scenario.files import ScenarioFile
from respmeter.scenario.plan import RIG_FLAGS, Load
from respmeter.scenario.values import NATIVE
from respmeter.text import as_typed

NAME = "one-line"
PLACE = "the line after --"
ROUND_SECONDS = 1
ROUND_REQUESTS = 100_000
LONGEST_SECONDS = 5  # that is left as it is
WARMUP = "0.1"
CLUSTER_NODES = 3

_LOGIN = {"-a", "--user"}
_OUTPUT = {"-l", "-q", "--csv", "--json", "--failures", "--by-line"}
_NO_WORKLOAD = {"-I", "-x", "--driven", "--check", "--split", "--help", "--version", "-v"}
_CONNECTION = (RIG_FLAGS | _LOGIN) - _OUTPUT - _NO_WORKLOAD
_LENGTH = {"-n", "--per-client", "--duration"}
_RAMPS = {"--ramp", "--ramp-rps", "--ramp-clients"}
_TOOLS = ("-benchmark", "_benchmark", "respmeter-bench")
_WHOSE_FLAGS = "Our own flags go before --, and a line of memtier's flags starts with memtier_benchmark"
_EXAMPLE = "as in -- -t get -r 50000 -P 5"


@dataclass(frozen=True)
class OneLine:
    file: ScenarioFile
    notes: Sequence[str]


def _native(given: Sequence[str], notes: list[str]) -> list[str]:
    """Without the tool's name and what stood before it, such as a prompt, and in the generator's own flags."""
    words = list(given)
    if len(words) == 1:  # perhaps the whole line in quotes
        with suppress(ValueError):
            words = shlex.split(words[0])
    for at, word in enumerate(words):
        if word.startswith("-"):
            break
        ours = word in ("bench", "memtier") and at > 0 and words[at - 1].endswith("respmeter")
        if ours or (word.endswith(_TOOLS) and (at == 0 or "".join(words[at + 1 : at + 2]).startswith("-"))):
            if "memtier" not in Path(word).name:
                return words[at + 1 :]
            translation = memtier.translate(words[at + 1 :], in_study=True)
            notes += translation.notes
            if translation.runs > 1 or translation.out_file or translation.json_out_file or translation.hdr_file_prefix:
                notes.append("The run count and the output files are left out: there are repeats and a result folder.")
            return list(translation.arguments)
    if not words:
        raise UsageError(f"nothing follows --; give the flags of a workload, {_EXAMPLE}")
    return words


def _without(line: SplitLine, names: Collection[str], reason: str, notes: list[str]) -> SplitLine:
    if found := [name for name in line.names if name in names]:
        notes.append(f"Left out {', '.join(found)}: {reason}.")
    return line.without(names)


def _connection(line: SplitLine) -> dict[str, Any]:
    """The keys that make the rig's own server like the one that the line was for."""
    secure = {"--tls", "--ssl"} & {*line.names} or line.value("-u").lower().startswith(("rediss:", "valkeys:"))
    table: dict[str, Any] = {"setups": [NATIVE]} if secure else {}
    if version := line.value("--tls-version").removeprefix("any"):
        table["tls"] = {"version": version}
    if "--cluster" in line.names:
        table["servers"] = {"redis": {"cluster": CLUSTER_NODES}}
    return table


def _uses_up_data(tests: Sequence[Description]) -> bool:
    return any("POP" in command for test in tests for command in test.commands)


def _cut(line: SplitLine, tests: Sequence[Description], notes: list[str]) -> SplitLine:
    """A round is short, since it takes many to tell a change from noise."""
    test = tests[0]
    if test.ended_by in ("capture", "keys") or _RAMPS & {*line.names}:
        return line
    requests = test.requests or 0
    seconds = test.duration or (requests / test.rps if test.rps else 0)
    is_short = seconds <= LONGEST_SECONDS and requests <= ROUND_REQUESTS
    # Pops that go on for a time would find nothing left to pop.
    counted = _uses_up_data(tests) and not seconds
    if is_short and (test.ended_by != "default" or counted):
        return line
    length = ("-n", str(ROUND_REQUESTS)) if counted else ("--duration", str(ROUND_SECONDS))
    if test.ended_by != "default":
        before = f"{as_typed(test.duration)} s" if test.duration else f"{requests:,.0f} requests"
        after = f"{ROUND_REQUESTS:,} requests" if counted else f"{ROUND_SECONDS} s"
        notes.append(
            f"Each test is cut from {before} to {after}, since many short rounds give a sharper answer than a few "
            "long ones. A scenario file keeps its length."
        )
    return line.without(_LENGTH).after(*length)


def _fills(checker: Checker, line: CommandLine, notes: list[str]) -> bool:
    """Whether to set the keys first. A lookup that misses costs less than one that hits."""
    lookups = [key for test in line.tests for key in test.reads if key.lookup]
    fills = False
    with suppress(UsageError):
        fills = prefill.is_wanted_unasked([line], quick=True) and bool(
            prefill.command_lines(checker, PLACE, Load(arguments=line.arguments, prefill=True), [line], quick=True)
        )
    if fills:
        notes.append("The keys that it reads are set first, so GET measures hits.")
    elif lookups and not any(test.follow_ups for test in line.tests):
        if prefill.is_too_large(line.tests):
            notes.append("There are too many keys to set first, so most reads will miss. To measure hits, name fewer.")
        elif not any(test.writes for test in line.tests) and not all(key.string for key in lookups):
            notes.append("Nothing makes the keys that it reads, so they may be missing. A scenario's prefill can.")
    return fills


def _name(tests: Sequence[Description]) -> str:
    commands = list(dict.fromkeys(command.lower() for test in tests for command in test.commands))
    return "+".join(commands) if 0 < len(commands) <= 3 else "mix"


def scenario_of(words: Sequence[str], has_snapshot: bool = False) -> OneLine:
    """File names in the line are relative to the working folder. Sends nothing to any server."""
    notes: list[str] = []
    with local_host() as host:
        checker = Checker(host, host.locate(GENERATOR), str(Path.cwd()))
        native = _native(words, notes)
        try:
            line = checker.split(PLACE, native)
        except UsageError as error:
            raise UsageError(f"{str(error).replace('--help', '`respmeter bench --help`')}. {_WHOSE_FLAGS}") from error
        if refused := [name for name in line.names if name in _NO_WORKLOAD]:
            raise UsageError(f"{PLACE}: remove {refused[0]}; expected the flags of a workload, {_EXAMPLE}")
        table = _connection(line)
        reason = "respmeter sets the address, the login and TLS. To measure a running server, give it by --uri"
        line = _without(line, _CONNECTION, reason, notes)
        if "setups" in table:
            notes.append("The line asks for TLS, so the setup is native unless a flag names another.")
        if "servers" in table:
            notes.append(f"The line asks for a cluster, so a server that respmeter starts has {CLUSTER_NODES} nodes.")
        line = _without(line, _OUTPUT, "there are repeats and a result folder", notes)
        tests = checker.check(PLACE, line.words).tests
        line = _cut(line, tests, notes)
        title = shlex.join(line.without(_LENGTH).words) or "The built-in tests"
        checked = checker.check(PLACE, line.words)
        if "--warmup" not in line.names:
            # A count, a capture or a pop would have its data used up by the warm-up.
            line = line.after("--warmup", WARMUP if checked.tests[0].duration and not _uses_up_data(tests) else "0")
        workload = {"bench": shlex.join(line.words)} | (
            {"prefill": True} if not has_snapshot and _fills(checker, checked, notes) else {}
        )
    table = {"title": title, "description": " ".join(notes), "turns": True, **table}
    table["workloads"] = {_name(tests): workload}
    return OneLine(ScenarioFile(Path(NAME), tomli_w.dumps(table), table), notes)
