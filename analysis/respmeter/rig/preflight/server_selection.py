"""Chooses a server that has a plan's commands and takes its config, by asking each candidate."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from respmeter.errors import RunError, UsageError
from respmeter.results.generator.description import bytes_of
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.probes import CommandRefusedError, Endpoint
from respmeter.rig.host.programs import Program
from respmeter.rig.servers import trial
from respmeter.scenario.tables.servers import AUTO, Config, Server

CANDIDATES = ("redis", "redis@latest", "valkey@latest")
# With these, a trial server would want a login or reach out to another.
_NOT_FOR_A_TRIAL = ("requirepass", "user", "aclfile", "replicaof", "slaveof")
_OWN_DUMP_VERSION = "redis.call('SET', KEYS[1], '') return redis.call('DUMP', KEYS[1]):byte(-10)"


class _UnfitError(Exception):
    """Says what the candidate lacks."""


def _needs(commands: Iterable[Sequence[str]]) -> dict[str, set[str]]:
    """By command, the words in capitals that follow it: its options and subcommands, and maybe some values."""
    needs: dict[str, set[str]] = {}
    for name, *words in commands:
        needs.setdefault(name.upper(), set()).update(word for word in words if re.fullmatch(r"[A-Z][A-Z_-]+", word))
    return needs


def _documented(reply: Any) -> Iterator[str]:
    """The options and subcommands in a reply to COMMAND DOCS."""
    if isinstance(reply, list):
        for before, item in zip([None, *reply], reply, strict=False):
            if isinstance(item, str) and (before == "token" or "|" in item):
                yield item.rpartition("|")[2].upper()
            yield from _documented(item)


def _unknown_words(host: Host, endpoint: Endpoint, needs: Mapping[str, set[str]]) -> int:
    if missing := [name for name in needs if host.ask(endpoint, "COMMAND", "INFO", name) == [None]]:
        raise _UnfitError(f"has no command {', '.join(missing)}")
    unknown = 0
    for name, words in needs.items():
        known: set[str] = set()
        with suppress(CommandRefusedError):  # before Redis 7
            known.update(_documented(host.ask(endpoint, "COMMAND", "DOCS", name)))
        unknown += len(words - known)
    return unknown


def _dump_version(commands: Iterable[Sequence[str]]) -> int:
    """The newest format among the payloads of RESTORE, which end with it and a checksum of 8 bytes."""
    payloads = [
        bytes_of(words[3])
        for words in commands
        if words[0].upper() == "RESTORE" and len(words) > 3 and "<" not in words[3]
    ]
    return max((int.from_bytes(payload[-10:-8], "little") for payload in payloads), default=0)


def _try(host: Host, program: Program, directives: Config, needs: Mapping[str, set[str]], dump_version: int) -> int:
    """Starts it for a moment, and returns how many of the words it does not know as options."""
    with trial.started(host, program, directives) as daemon:
        endpoint = Endpoint(daemon.recipe.port)
        try:
            daemon.await_port()
            if dump_version and host.ask(endpoint, "EVAL", _OWN_DUMP_VERSION, "1", "trial") < dump_version:
                raise _UnfitError(f"cannot RESTORE a payload of version {dump_version}")
            return _unknown_words(host, endpoint, needs)
        except RunError as error:
            refused = re.search(r">>> '([^\s']+)", daemon.log())
            raise _UnfitError(f"refuses the directive {refused[1]}" if refused else f"failed: {error}") from error


def find_server(host: Host, place: str, server: Server, commands: Collection[Sequence[str]]) -> Program:
    """`commands` are the words of all that will be sent."""
    if server.program != AUTO:
        return host.locate_server(server.program)
    needs = _needs(commands)
    directives = {name: value for name, value in server.config.items() if name not in _NOT_FOR_A_TRIAL}
    usable: dict[Program, int] = {}  # with the number of warnings about it
    reasons: dict[str, str] = {}
    for wanted in CANDIDATES:
        try:
            program = host.locate_server(wanted)
            # Before Redis 8, I/O threads spin as they wait, and on shared cores the server all but stops.
            spins = program.major < 8 and directives.get("io-threads", "1") != "1"
            usable[program] = _try(host, program, directives, needs, _dump_version(commands)) + spins
        except UsageError as error:
            reasons[wanted] = f"is out of reach ({error})"
        except _UnfitError as error:
            reasons[program.version.partition(" sha=")[0].replace("server v=", "")] = str(error)
        # A word that the installed server does not know may be a newer option, so the next one is asked too.
        if usable and (wanted != CANDIDATES[0] or not min(usable.values())):
            break
    if not usable:
        found = "; ".join(f"{name} {reason}" for name, reason in reasons.items())
        raise UsageError(f"{place}: no available server can run this: {found}. Name a build that can with --server")
    return min(usable, key=usable.__getitem__)
