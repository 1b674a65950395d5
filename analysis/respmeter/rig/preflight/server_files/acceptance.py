"""Starts a server once on the user's files, so that what it will not take is said before the first run."""

import re
import time

from respmeter.errors import RunError, UsageError
from respmeter.rig.daemons.daemon import Daemon, PortTakenError
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.probes import Endpoint
from respmeter.rig.host.programs import Program
from respmeter.rig.preflight.server_files.conf import Conf
from respmeter.rig.preflight.server_files.snapshot import StagedSnapshot
from respmeter.rig.servers import info, kvrocks, trial
from respmeter.rig.servers.backend import LOADING_SECONDS
from respmeter.scenario import passwords
from respmeter.scenario.tables.servers import Config, Server

_REFUSED_LINE = re.compile(r">>> '([^\s']+).*\n((?!\d+:).*)?")  # Redis 8 gives no reason for an unknown one
_ONLY_LOADING: Config = {"appendonly": "no", "save": "", "rdbchecksum": "yes"}
# What the log says of a snapshot, and what that means.
_LOAD_FAILURES = {
    r"Can't handle RDB format|Wrong signature": (
        "{writer} wrote it, in a format that {server} cannot read; choose a server at least as new, of the same family"
    ),
    r"module data I can't load|no matching module": "it holds the data of a module; load that with loadmodule",
    r"to handle more than \d+ databases": "it has more databases than {server} is given; raise `databases`",
    r"Out Of Memory allocating|killed by signal 9": "{server} ran out of memory, or the file is damaged",
    r"(?i)RDB (CRC )?error|checksum|short read|corrupt|unexpected EOF|error loading": (
        "it is damaged or cut short; copy it again, and check it with redis-check-rdb"
    ),
}


class _NotStartedError(Exception):
    """Holds the cause, and the last lines of the log."""

    def __init__(self, cause: str, log: str) -> None:
        super().__init__(cause)
        self.log = log


def _name(program: Program) -> str:
    return program.version.partition(" sha=")[0].replace("server v=", "")


def _await_info(daemon: Daemon, endpoint: Endpoint) -> dict[str, str]:
    told: dict[str, str] = {}

    def has_loaded() -> bool:
        if daemon.host.is_listening(endpoint.port):
            told.update(info.parse_info(daemon.host.ask(endpoint, "INFO", timeout=LOADING_SECONDS)))
        time.sleep(0.02)  # every question takes time from the loading
        return told.get("loading") == "0"

    try:
        daemon.wait_until(has_loaded, LOADING_SECONDS)
    except RunError:
        daemon.check_alive(wait=1)
        raise
    return told


def _start(host: Host, program: Program, server: Server, config: Config, rdb: str | None = None) -> dict[str, str]:
    """Returns its INFO."""
    config = {name: value for name, value in config.items() if name not in ("replicaof", "slaveof")}
    while True:
        with trial.started(host, program, config, server.folder, rdb) as daemon:
            try:
                return _await_info(daemon, Endpoint(daemon.recipe.port, str(config.get("requirepass", "")) or None))
            except PortTakenError:
                continue
            except RunError as error:
                raise _NotStartedError(f"{error}\n{daemon.last_words()}", f"{error}\n{daemon.log()}") from None


def _hidden(config: Config, text: str) -> str:
    return passwords.hide(set(passwords.within(config)) - {""}, text)


def check_program(place: str, program: Program) -> None:
    if kvrocks.is_kvrocks(program):
        raise UsageError(f"{place}: Kvrocks reads neither a redis.conf nor an RDB file; use config and prefill")


def check_conf(host: Host, program: Program, server: Server, conf: Conf) -> None:
    """A server stops at the first line that it refuses, so it is started again until all of them are known."""
    config, refusals = dict(conf.config), []
    while True:
        try:
            _start(host, program, server, config)
            break
        except _NotStartedError as error:
            refused = _REFUSED_LINE.search(error.log)
            if refused and refused[1] in config:
                del config[refused[1]]
                reason = (refused[2] or "").strip() or "unknown directive"
                refusals.append(f"  {refused[1]} ({conf.places.get(refused[1], 'config')}): {reason}")
            elif refusals:
                break
            else:
                text = f"{_name(program)} does not start with {server.conf}: {error}"
                raise UsageError(_hidden(conf.config, text)) from None
    if refusals:
        lines = [f"{_name(program)} refuses these directives; correct or remove them, or choose another server:"]
        raise UsageError(_hidden(conf.config, "\n".join(lines + refusals)))


def check_snapshot(host: Host, program: Program, server: Server, staged: StagedSnapshot) -> None:
    snapshot = staged.original
    try:
        told = _start(host, program, server, server.config | _ONLY_LOADING, staged.path)
    except _NotStartedError as error:
        known = (text for pattern, text in _LOAD_FAILURES.items() if re.search(pattern, error.log))
        cause = next(known, "").format(writer=snapshot.writer, server=_name(program)) or str(error)
        raise UsageError(_hidden(server.config, f"cannot load {snapshot.path}: {cause}")) from None
    used, most = int(told.get("used_memory", 0)), int(told.get("maxmemory", 0))
    if 0 < most < used and told.get("maxmemory_policy") == "noeviction":
        raise UsageError(
            f"{snapshot.path} does not fit: {_name(program)} needs {used / 1e6:,.1f} MB for it, and maxmemory is "
            f"{most / 1e6:,.1f} MB, so every write would be refused; raise maxmemory"
        )
