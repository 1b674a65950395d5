"""The one guard of servers that the rig did not start. What it cannot tell, it refuses."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from respmeter.errors import RunError, UsageError
from respmeter.rig.preflight import administration
from respmeter.rig.preflight.workloads import CheckedLoad
from respmeter.rig.servers import keyspace
from respmeter.rig.servers.existing import ExistingServer
from respmeter.scenario.plan import Plan

# Any other command is taken for a write.
_READ_COMMANDS = """
    PING ECHO TIME ROLE GET MGET EXISTS TYPE TTL PTTL STRLEN GETRANGE SCAN HGET HMGET HGETALL HKEYS HVALS HLEN LRANGE
    LINDEX LLEN SMEMBERS SISMEMBER SCARD ZRANGE ZSCORE ZRANK ZCARD XRANGE XLEN MULTI EXEC
"""
_READS = frozenset(_READ_COMMANDS.split())


@dataclass(frozen=True)
class Permissions:
    writes: bool = False  # to a server that is not empty
    administration: bool = False


def _commands(plan: Plan, name: str, checked: CheckedLoad) -> Iterator[Sequence[str]]:
    """All that the generators and the rig will send for a workload, and that its scripts are seen to call."""
    load = plan.workloads[name]
    sent = [words for test in checked.all_tests for words in test.sends]
    sent += map(administration.spelled, load.init)
    sent += (administration.spelled(step.command) for step in (*load.steps, *load.events) if step.command)
    for command in sent:
        yield from administration.with_script_calls(command)


def _admin_by_own_account(server: ExistingServer, names: Sequence[str]) -> Iterator[str]:
    """Commands that are renamed, or that only this server or one of its modules has."""
    with suppress(RunError):
        entries = server.host.ask(server.primaries[0], "COMMAND", "INFO", *names)
        for name, entry in zip(names, entries if isinstance(entries, list) else (), strict=False):
            match entry:
                case [str(known), _, list(flags), *_]:
                    renamed = known.upper() != name and administration.objection([known, administration.VARIES])
                    if renamed or "admin" in flags:
                        yield name


def _refuse_administration(
    place: str, servers: Sequence[ExistingServer], checked: CheckedLoad, commands: Sequence[Sequence[str]]
) -> None:
    def objections() -> Iterator[str]:
        if any(file.role == "script" for test in checked.all_tests for file in test.files):
            yield "SCRIPT LOAD, which lua and --script need,"
        yield from filter(None, map(administration.objection, commands))
        if unknown := sorted({command[0].upper() for command in commands} - _READS):
            for server in servers:
                yield from _admin_by_own_account(server, unknown)

    if what := next(objections(), None):
        raise UsageError(f"{place}: respmeter sends {what} only to a server that it started, unless --allow-admin")


def _doubt_of_emptiness(servers: Sequence[ExistingServer]) -> str | None:
    for server in servers:
        for endpoint in server.primaries:
            doubt = f"the server at {endpoint.host}:{endpoint.port} is not known to be empty"
            try:
                if not keyspace.is_empty(server.host, endpoint):
                    return doubt
            except RunError as error:
                return f"{doubt} ({error})"
    return None


def check(
    place: str, servers: Sequence[ExistingServer], plan: Plan, loads: Mapping[str, CheckedLoad], allowed: Permissions
) -> None:
    """`servers` has one for each URI that the plan uses."""
    try:
        for server in servers:
            server.start()
    except RunError as error:
        raise UsageError(f"{place}: {error}; check the URI, its password and --cacert") from error
    names: set[str] = set()
    for name, load in plan.workloads.items():
        if action := next((step.action for step in (*load.steps, *load.events) if step.action), None):
            raise UsageError(f"{place}: the step {action} needs a server that respmeter starts; remove it, or the URI")
        commands = list(_commands(plan, name, loads[name]))
        names.update(command[0].upper() for command in commands)
        if not allowed.administration:
            _refuse_administration(f"{place}, workloads.{name}", servers, loads[name], commands)
    if (writes := names - _READS) and not allowed.writes and (doubt := _doubt_of_emptiness(servers)):
        raise UsageError(f"{place}: {doubt}, and {min(writes)} may overwrite its keys; --allow-writes accepts that")
