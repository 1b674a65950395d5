"""Turns a test suite of redis/redis-benchmarks-specification into the table of a scenario."""

import difflib
import shlex
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from respmeter import memtier
from respmeter.errors import UsageError
from respmeter.scenario.suites import subscribers
from respmeter.scenario.tables.section import UnknownKeyError, key_name
from respmeter.scenario.tables.servers import AUTO
from respmeter.scenario.values import as_list, parse_words

TOOL = "memtier_benchmark"
REPEATS = 3
QUICK_SECONDS = 2
QUICK_REQUESTS = 200_000
PRELOAD_PIPELINE = 32
PRELOAD_BYTES = 16 << 10  # in flight for each client: what Redis reads at once

# Redis's runner ignores these directives too.
_RUNNER_DIRECTIVES = ("port", "protected-mode", "dir", "requirepass", "logfile")
# Repeats, the result folder and the topology take the place of these.
_RUNNER_FLAGS = ("--run-count", "--out-file", "--json-out-file", "--hdr-file-prefix", "--cluster-mode")
_SETS_A_PACE = {"--pipeline", "--test-time", "--rate-limiting", "--reconnect-interval", "--scan-incremental-iteration"}


class _Part(BaseModel):
    """Keys that do not change what is run (images, exporters, build variants, priority) are passed over."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        given = {key_name(str(key)): value for key, value in table.items() if value is not None}
        for key in given.keys() - cls.model_fields.keys():
            # A slip in a key that matters would otherwise give figures for another test.
            if difflib.get_close_matches(key, cls.model_fields, cutoff=0.85):
                raise UnknownKeyError(key, list(cls.model_fields))
        return given


def _merged(value: Any) -> Any:
    """Older suites write a table as a list of tables with one key each."""
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return {key: entry for item in value for key, entry in item.items()}
    return value


class _Client(_Part):
    tool: str
    arguments: str = ""


class _Check(_Part):
    keyspacelen: Annotated[int, Field(ge=0)] | None = None


class _Requests(_Part):
    memory: str | None = None


class _Resources(_Part):
    requests: _Requests = _Requests()


class _Database(_Part):
    configuration_parameters: Annotated[dict[str, bool | str], BeforeValidator(_merged)] = {}
    check: Annotated[_Check, BeforeValidator(_merged)] = _Check()
    dataset: str | None = None
    preload_tool: _Client | None = None
    init_commands: Annotated[list[str | list[str]], BeforeValidator(as_list)] = []
    init_lua: Annotated[list[str], BeforeValidator(as_list)] = []
    resources: _Resources = _Resources()


class Suite(_Part):
    name: str | None = None
    description: str = ""
    dbconfig: Annotated[_Database, BeforeValidator(_merged)] = _Database()
    redis_topologies: Annotated[list[str], BeforeValidator(as_list)] = []
    clientconfig: _Client | None = None
    clientconfigs: list[_Client] = []

    @model_validator(mode="after")
    def _check_clients(self) -> Self:
        if bool(self.clientconfig) == bool(self.clientconfigs):
            raise ValueError("a benchmark suite has either clientconfig or clientconfigs")
        return self

    @property
    def clients(self) -> dict[str, _Client]:
        """By their place in the file."""
        if self.clientconfig:
            return {"clientconfig": self.clientconfig}
        return {f"clientconfigs[{index}]": client for index, client in enumerate(self.clientconfigs)}


def _read_line(place: str, client: _Client) -> tuple[tuple[str, ...], int]:
    """Its flags, and the runs that it asks for."""
    if TOOL not in client.tool:
        known = ", ".join([TOOL, *subscribers.TOOLS])
        raise UsageError(f"{place}: the suite needs the tool {client.tool}, and respmeter stands in only for {known}")
    try:
        words = parse_words(client.arguments)
        return memtier.without(words, _RUNNER_FLAGS), memtier.translate(words).runs
    except (UsageError, ValueError) as error:
        raise UsageError(f"{place}.arguments: {error}") from error


def _subscriber_flags(listeners: dict[str, _Client]) -> tuple[str, ...]:
    if not listeners:
        return ()
    (place, client), *others = listeners.items()
    if others:
        raise UsageError(f"{others[0][0]}: respmeter runs one subscribing tool in a suite; join the two, or remove one")
    try:
        return tuple(map(str, subscribers.TOOLS[client.tool](parse_words(client.arguments))))
    except ValueError as error:
        raise UsageError(f"{place}.arguments: {error}") from error


def _written(words: tuple[str, ...]) -> str | list[str]:
    """As one text, unless that would be read back as other words."""
    text = shlex.join(words)
    return list(words) if "\\\n" in text else text


def _init_command(command: str | list[str]) -> str | list[str]:
    if isinstance(command, list):
        return command
    try:
        # As in Redis's runner, an apostrophe quotes only in a command that also has double quotes.
        return _written(parse_words(command) if '"' in command else tuple(command.split()))
    except ValueError as error:
        raise UsageError(f"dbconfig.init_commands: {command[:60]!r}: {error}") from error


def _config(database: _Database) -> dict[str, bool | str]:
    """A value in quotes of its own, such as the usual '""', loses them."""
    return {
        name: value[1:-1] if isinstance(value, str) and len(value) > 1 and value[0] == value[-1] in "\"'" else value
        for name, value in database.configuration_parameters.items()
        if name.lower() not in _RUNNER_DIRECTIVES
    }


def _hastened(line: tuple[str, ...]) -> tuple[str, ...]:
    """Every run repeats the preload and none measures it, so it may make the same data sooner."""
    if (first := memtier.first_pass(line)) and first.is_enough:
        line = (*memtier.without(line, ["--requests", "--test-time"]), "--requests", str(first.requests))
    depth = min(PRELOAD_PIPELINE, PRELOAD_BYTES // memtier.request_bytes(line))
    return line if depth < 2 or set(line) & _SETS_A_PACE else (*line, "--pipeline", str(depth))


def _key_count(stated: int | None, preload: tuple[str, ...]) -> int | None:
    """A suite may overlook that memtier's range of keys includes both its ends."""
    first = memtier.first_pass(preload)
    return first.keys if first and stated == first.keys - 1 else stated


def _workload(database: _Database, lines: list[tuple[str, ...]], preload: tuple[str, ...]) -> dict[str, Any]:
    quick = memtier.shortened(lines, QUICK_SECONDS, QUICK_REQUESTS)
    keys = {
        "memtier": _written(lines[0]),
        "beside": [*map(_written, lines[1:])],
        "quick": _written(quick[0]),
        "quick_beside": [*map(_written, quick[1:])],
        "prefill": _written(_hastened(preload)) if database.preload_tool else False,
        "init_commands": [*map(_init_command, database.init_commands)],
        "init_lua": database.init_lua,
        "key_count": _key_count(database.check.keyspacelen, preload),
        "memory": database.resources.requests.memory,
    }
    return {key: value for key, value in keys.items() if value not in (None, [])}


def as_scenario(suite: Suite, stem: str) -> dict[str, Any]:
    """`stem` is the file's name, which unlike the suite's own is unique in its folder."""
    listeners = {place: client for place, client in suite.clients.items() if client.tool in subscribers.TOOLS}
    senders = [_read_line(place, client) for place, client in suite.clients.items() if place not in listeners]
    if not senders:
        raise UsageError(f"the suite's subscribers would hear nothing; add a client with the tool {TOOL}")
    lines, runs = zip(*senders, strict=True)
    if suite.dbconfig.dataset:
        raise UsageError(
            f"dbconfig.dataset: the suite needs the data set {suite.dbconfig.dataset}, and respmeter downloads none; "
            "make the data with a preload_tool or init_commands"
        )
    preload = _read_line("dbconfig.preload_tool", suite.dbconfig.preload_tool)[0] if suite.dbconfig.preload_tool else ()
    workload = _workload(suite.dbconfig, list(lines), preload)
    if flags := _subscriber_flags(listeners):
        workload["extra_flags"] = _written(flags)
    description = suite.description.strip()
    if (stated := suite.dbconfig.check.keyspacelen) != workload.get("key_count"):
        description += f" The suite states {stated:,} keys, but its preload names one more, so that count is checked."
    topology = {"topology": suite.redis_topologies[0]} if suite.redis_topologies else {}
    return {
        "title": suite.name or stem,
        "description": description.strip(),
        "repeats": max(REPEATS, *runs),
        "gate": {"quick": True},
        "servers": {"server": {"program": AUTO, **topology, "config": _config(suite.dbconfig)}},
        "workloads": {stem.removeprefix(f"{TOOL}-") or stem: workload},
    }
