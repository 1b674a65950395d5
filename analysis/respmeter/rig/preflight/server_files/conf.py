"""Turns a user's redis.conf into a server's `config`, without what would reach beyond a private copy of the server."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from secrets import token_hex

from respmeter.errors import UsageError
from respmeter.results.model import OverriddenDirective
from respmeter.rig.preflight import confinement
from respmeter.rig.preflight.server_files.conf_syntax import Directive, read_acl_file, read_conf
from respmeter.scenario import passwords
from respmeter.scenario.tables.servers import REPEATABLE, RIG_DIRECTIVES, Config, ConfigValue, Server
from respmeter.text import user_path

# The first pattern that fits a directive's name says why it is left out.
_LEFT_OUT = {
    r"bind.*|port|unixsocket.*|rdma-.*|socket-mark-id": "The copy listens only where respmeter reaches it",
    r"tls-(?!session-cach|prefer-server).*": "TLS follows the setup, with certificates made for the run",
    r"dir|logfile|pidfile|syslog-.*|db-s3-object": "The copy writes only in its private folder",
    r"(replica|slave)of|(master|primary)(auth|user)|(replica|slave)-announce.*|active-replica|multi-master": (
        "The copy never joins your replication"
    ),
    r"cluster-(enabled|config-file|port|announce-.*|preferred-endpoint-type)": "The copy never joins your cluster",
    r".*cpulist|.*-thread-affinity": "respmeter chooses the cores",
    r"log-(timestamp-)?format": "respmeter reads snapshots and rewrites from the log",
    "|".join(RIG_DIRECTIVES): "respmeter starts and watches the process",
}
# What a server does whose file has no `save`.
_DEFAULT_SAVE = (("3600", "1"), ("300", "100"), ("60", "10000"))
_ALL_RIGHTS = ("~*", "&*", "+@all")


@dataclass(frozen=True)
class Conf:
    config: Config  # with the server's own `config` on top
    overridden: list[OverriddenDirective]
    places: dict[str, str]  # by directive, the file and line that last gave it


def _rig_commands(server: Server) -> set[str]:
    needed = ["INFO", "PING", "AUTH"]
    needed += ["CLUSTER", "COMMAND"] * bool(server.cluster) + ["PSYNC", "REPLCONF"] * bool(server.replicas)
    return {*needed, *["CONFIG"] * bool(server.rdb)}


def _reason_to_leave_out(directive: Directive, server: Server) -> str | None:
    name, first = directive.name, "".join(directive.words[:1]).lower()
    for pattern, reason in _LEFT_OUT.items():
        if re.fullmatch(pattern, name):
            return reason
    if name == "rename-command" and first.upper() in _rig_commands(server):
        return "respmeter needs this command"
    if name == "loglevel" and first in ("warning", "nothing"):
        return "respmeter reads snapshots and rewrites from the log"
    if re.fullmatch(r"min-(replicas|slaves)-to-write", name) and first.isdecimal() and int(first) > server.replicas:
        return "The copy has fewer replicas, and would refuse every write"
    if confinement.outside_path(name, directive.words):
        return "The copy writes only in its private folder"
    return None


def _shown(directive: Directive) -> str:
    secrets = set(passwords.within(directive.words, directive.name)) - {""}
    return " ".join([directive.name, *(passwords.hide(secrets, word) or '""' for word in directive.words)])


def _with_acl_file(directives: Sequence[Directive]) -> Iterator[Directive]:
    """ACL SAVE would write to the user's file, and another machine does not have it."""
    yield from (directive for directive in directives if directive.name != "aclfile")
    for directive in [directive for directive in directives if directive.name == "aclfile"][-1:]:
        if any(directive.words):
            yield from read_acl_file(Path(directive.words[0]))


def _check(directive: Directive, server: Server) -> None:
    if directive.name == "sentinel":
        raise UsageError(f"{directive.place}: this is the file of a Sentinel; give that of the server which it watches")
    is_module = directive.name == "loadmodule" and "loadmodule" not in server.config
    if is_module and (path := confinement.outside_path("module", directive.words[1:])):
        raise UsageError(
            f"{directive.place}: the module is given {path}, and might write there; remove that, or, if it only reads, "
            "give loadmodule in the server's config"
        )


def _value(name: str, lines: list[tuple[str, ...]]) -> ConfigValue:
    if name == "save":  # an empty one cancels those before it
        lines = lines[max((at + 1 for at, words in enumerate(lines) if words == ("",)), default=0) :]
        return tuple(lines) or ""
    return lines[-1][0] if name not in REPEATABLE and all(len(words) == 1 for words in lines) else tuple(lines)


def _as_config(directives: Sequence[Directive]) -> Config:
    """In the order of their last lines, since two names may mean one setting."""
    lines: dict[str, list[tuple[str, ...]]] = {}
    for directive in directives:
        lines[directive.name] = [*lines.pop(directive.name, []), directive.words]
    return {"save": _DEFAULT_SAVE} | {name: _value(name, given) for name, given in lines.items()}


def _opened(default_user: Directive, password: str) -> Directive:
    """The rig logs in as this user. Its own passwords go on working."""
    theirs = [rule for rule in default_user.words[1:] if rule.startswith((">", "#"))]
    return replace(default_user, words=("default", "on", f">{password}", *theirs, *_ALL_RIGHTS))


def read(server: Server) -> Conf:
    assert server.conf
    written = read_conf(user_path(server.conf))
    if not written:
        raise UsageError(f"{server.conf} has no directive; check the path, or leave it out")
    reasons = [(one, "Its users are copied") for one in written if one.name == "aclfile" and any(one.words)]
    kept: list[Directive] = []
    password = None
    for directive in _with_acl_file(written):
        _check(directive, server)
        if reason := _reason_to_leave_out(directive, server):
            reasons.append((directive, reason))
        elif directive.name == "user" and directive.words[:1] == ("default",):
            reasons.append((directive, "respmeter logs in as this user, so it has every right"))
            if "nopass" not in directive.words or "off" in directive.words:
                password = str(server.config.get("requirepass") or password or token_hex(16))
                kept.append(_opened(directive, password))
        else:
            kept.append(directive)
    return Conf(
        _as_config(kept) | ({"requirepass": password} if password else {}) | server.config,
        [OverriddenDirective(directive=_shown(directive), reason=reason) for directive, reason in reasons],
        {directive.name: directive.place for directive in kept if directive.name not in server.config},
    )
