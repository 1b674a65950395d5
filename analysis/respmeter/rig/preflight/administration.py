"""Which commands administer a server, and which hide what they do. Words are spelled as in the generator's `sends`."""

import re
from collections.abc import Sequence

from respmeter.results.generator.description import bytes_of

_COMMANDS = """
    FLUSHALL FLUSHDB SWAPDB SFLUSH FLUSHSLOT TRIMSLOTS CONFIG DEBUG PFDEBUG SHUTDOWN SAVE BGSAVE BGREWRITEAOF REPLICAOF
    SLAVEOF FAILOVER CLUSTER CLIENT ACL MODULE SCRIPT FUNCTION MIGRATE MONITOR SYNC PSYNC REPLCONF SENTINEL
    SLOWLOG COMMANDLOG LATENCY HOTKEYS FT.CONFIG FT.DEBUG _FT.CONFIG _FT.DEBUG
    COMPACT NAMESPACE CLUSTERX FLUSHBACKUP FLUSHMEMTABLE FLUSHBLOCKCACHE PERFLOG RDB SST DFLY
"""
_ADMINISTERS = frozenset(_COMMANDS.split())
_SUBCOMMANDS = {"MEMORY": "PURGE", "DBSIZE": "SCAN"}

_NAME = r"[\w.:-]+"
_LUA_LIBRARY = re.compile(r"\b(?:redis|server)\b")
_LUA_CALL = re.compile(rf"""\s*\.\s*p?call\s*\(\s*(["'])({_NAME})\1\s*(?:\)|,\s*(?:(["'])(\w+)\3\s*[,)])?)""")
_LUA_HARMLESS = re.compile(r"\.(?:error_reply|status_reply|sha1hex|log|LOG_\w+|setresp|replicate_commands)\b")
# The ways to a global variable without writing its name.
_LUA_INDIRECTION = re.compile(r"\b(?:_G|_ENV|[gs]etfenv|load|loadstring|debug|require)\b")
VARIES = "<...>"


def spelled(command: Sequence[str]) -> list[str]:
    """A command that the rig sends itself. Its client takes a first word with spaces for several."""
    words = [*(command[0].split() or [""]), *command[1:]]
    return [word.replace("\\", r"\x5c").replace("<", r"\x3c") for word in words]


def _calls_of(script: str) -> list[list[str]] | None:
    """None unless each use of the server's library names its command in plain text."""
    source = bytes_of(re.sub(r"<\d+-\d+( #\d)?>", "0", script).replace("<", " _G ")).decode(errors="replace")
    if _LUA_INDIRECTION.search(source):
        return None
    calls = []
    for use in _LUA_LIBRARY.finditer(source):
        if call := _LUA_CALL.match(source, use.end()):
            calls.append([call[2], call[4] or VARIES])
        elif not _LUA_HARMLESS.match(source, use.end()):
            return None
    return calls


def with_script_calls(command: Sequence[str]) -> list[Sequence[str]]:
    """The command, and those that its Lua is seen to call."""
    is_script = command[0].upper() == "EVAL" and len(command) > 1
    return [command, *((_calls_of(command[1]) or ()) if is_script else ())]


def objection(command: Sequence[str]) -> str | None:
    """What the command is, if it is administration or may be."""
    name, second = command[0].upper(), command[1] if len(command) > 1 else ""
    if not re.fullmatch(_NAME, name):
        return f"{command[0]}, whose name does not show what it does,"
    if name in _ADMINISTERS:
        return name
    if name in _SUBCOMMANDS and (second.upper() == _SUBCOMMANDS[name] or "<" in second):
        return f"{name} {_SUBCOMMANDS[name]}"
    if name in ("EVALSHA", "FCALL"):
        return f"{name}, whose code it cannot see,"
    if name == "EVAL" and _calls_of(second) is None:
        return "a script that does not name each of its commands, as in redis.call('GET', ...),"
    return None
