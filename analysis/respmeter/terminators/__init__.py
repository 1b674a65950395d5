"""TLS terminators. Each module here describes one as its `KIND`, and nothing else need know of it.

They only describe: scenarios are checked against them, and the rig starts them.
"""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Tunnel:
    """What a terminator is asked to do. Files are named relative to the folder that it starts in."""

    is_client: bool  # takes plain connections and opens TLS ones, not the reverse
    address: str
    port: int
    target_address: str
    target_port: int
    workers: int
    as_root: bool
    installation: str  # what its kind's `inspect` found on this machine
    protocol: str  # as in TLSv1.3
    cipher: str  # for TLS 1.2
    suite: str  # for TLS 1.3
    groups: str  # for the key exchange; the OPENSSL_CONF that it starts with names them too
    resume: bool  # whether a client resumes sessions
    mutual: bool
    server_name: str
    identity_file: str  # this end's key and certificate
    ca_file: str


@dataclass(frozen=True)
class TerminatorKind:
    name: str  # in setups, and of its program; lower case, without - or +
    package: str  # Debian's
    version_flag: str
    config: Callable[[Tunnel], str]
    arguments: Callable[[Tunnel, str], Sequence[str]]  # given the config's file name; it must stay in the foreground
    has_client_certificate: bool = True
    # Where a client cannot be told whether to resume sessions: the protocols under which it does.
    resumes_under: tuple[str, ...] | None = None
    # Takes what the version flag prints, and returns what the config needs of it. It may raise a UsageError.
    inspect: Callable[[str], str] = lambda _printed: ""
    turn: float = 0.06  # seconds, in a study in turns: enough that its slow start after a pause hardly counts
    # Its cost depends on how handshakes overlapped, and on earlier connections. So each test gets a fresh one, to
    # which the clients connect in order.
    remembers_connections: bool = False
    page_fault_advice: str = ""  # the cause and the remedy, for one that is known to take them as it relays
    scenario: str = ""  # a built-in one that uses it
    rank: int = 100  # its place in lists, before its name decides


@cache
def discover() -> dict[str, TerminatorKind]:
    kinds = [importlib.import_module(f"{__name__}.{module.name}").KIND for module in pkgutil.iter_modules(__path__)]
    return {kind.name: kind for kind in sorted(kinds, key=lambda kind: (kind.rank, kind.name))}
