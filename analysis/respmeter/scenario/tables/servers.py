"""The keys of a [servers.NAME] table."""

import re
from contextlib import suppress
from typing import Annotated, Any, Self
from urllib.parse import unquote, urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator

from respmeter.scenario.tables.section import Section
from respmeter.scenario.values import Seconds, Words, parse_words

AUTO = "auto"  # as a program: one that has the workloads' commands
DIRECTIVE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9._-]*")
TEMPLATE_FIELDS = ("program", "host", "port", "dir", "tls_port", "cert", "key", "ca")

# The rig writes these itself; a second value would open the server to the network or hide it from the rig.
RIG_DIRECTIVES = frozenset(
    {"bind", "daemonize", "dir", "include", "logfile", "pidfile", "port", "supervised", "unixsocket"}
    | {f"tls-{name}" for name in ("port", "cert-file", "key-file", "ca-cert-file", "auth-clients")}
    | {f"tls-{name}" for name in ("protocols", "ciphers", "ciphersuites")}
)


# Directives whose text is several arguments, and which add up when repeated. Any other's text is one argument.
REPEATABLE = frozenset({"save", "client-output-buffer-limit", "loadmodule", "rename-command", "user"})

ConfigValue = str | tuple[str, ...] | tuple[tuple[str, ...], ...]


def _parse_config_value(value: Any) -> ConfigValue:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str | int | float):
        return str(value)
    if isinstance(value, list | tuple):
        is_repeated = any(isinstance(item, list | tuple) for item in value)
        with suppress(ValueError):
            return tuple(map(parse_words, value)) if is_repeated else parse_words(value)
    raise ValueError("expected text, a number, true or false, a list of words, or a list of such lists")


Config = dict[str, Annotated[ConfigValue, BeforeValidator(_parse_config_value)]]


def lines_of(value: ConfigValue) -> list[tuple[str, ...]]:
    """The arguments of each time that a directive is given."""
    if isinstance(value, str):
        return [(value,)]
    words = tuple(item for item in value if isinstance(item, str))
    return [tuple(item) for item in value if not isinstance(item, str)] or [words]


def _as_meant(name: str, value: ConfigValue) -> ConfigValue:
    """As in save = ["900 1", "300 10"], whose items are lines and not words."""
    if name in REPEATABLE and isinstance(value, tuple) and all(isinstance(item, str) and " " in item for item in value):
        return tuple(map(parse_words, value))
    return value


def check_uri(key: str, uri: str | None, schemes: tuple[str, ...]) -> None:
    """The message never quotes the URI, which may hold a password."""
    try:
        parts = urlsplit(uri or "")
        fine = parts.scheme in schemes and parts.hostname and parts.port != 0 and re.fullmatch(r"(/\d*)?", parts.path)
    except ValueError:
        fine = False
    if uri is not None and not fine:
        raise ValueError(f"{key}: expected {schemes[0]}://USER:PASSWORD@HOST:PORT/DB, of which only HOST is required")


def is_tls(uri: str) -> bool:
    return uri.startswith(("rediss:", "valkeys:"))


def login_of(uri: str) -> tuple[str | None, str | None]:
    """The user and password. As in redis-cli, a lone word before the @ is the password."""
    parts = urlsplit(uri)
    user, password = (None, parts.username) if parts.password is None else (parts.username, parts.password)
    return unquote(user) if user else None, unquote(password) if password else None


FileName = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]


class Server(Section):
    program: FileName = "redis"
    config: Config = Field(default_factory=dict)
    conf: FileName | None = None
    rdb: FileName | None = None
    folder: str | None = None
    replicas: Annotated[int, Field(ge=0, le=16)] = 0
    cluster: Annotated[int, Field(ge=0, le=64)] = 0
    sentinels: Annotated[int, Field(ge=0, le=7)] = 0
    down_after: Annotated[Seconds, Field(ge=0.05, le=3600)] | None = None
    threads: Annotated[int, Field(ge=1, le=1024)] | None = None
    topology: str | None = None
    command: Words | None = None
    tls_command: Words | None = None
    config_flag: Words | None = None
    uri: str | None = None
    tls_uri: str | None = None
    cacert: str | None = None

    @property
    def uris(self) -> list[str]:
        """Of a server that is already running. Empty for one that the rig starts."""
        return [uri for uri in (self.uri, self.tls_uri) if uri]

    @property
    def all_replicas(self) -> int:
        """In a cluster, `replicas` counts those of each primary."""
        return self.replicas * max(self.cluster, 1)

    @property
    def can_fail_over(self) -> bool:
        return bool(self.replicas and (self.sentinels or self.cluster))

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.uris and (self.config or self.folder or self.replicas or self.cluster or self.command):
            raise ValueError(
                "a server given by URI is used as it is; remove config, folder, replicas, cluster, command"
            )
        if (self.conf or self.rdb) and (self.uris or self.command):
            raise ValueError("conf and rdb are for a server that respmeter starts from a program, not a URI or command")
        if self.rdb and self.cluster:
            raise ValueError("a snapshot is that of one node, and cannot fill a cluster; remove rdb or cluster")
        if self.uris and self.threads:
            raise ValueError("threads sets the cores of a server that respmeter starts; remove it, or the URI")
        if self.command and (self.replicas or self.cluster):
            raise ValueError("a server started by command stands alone; remove replicas and cluster")
        if self.tls_command and not self.command:
            raise ValueError("tls_command adds to command; give that too")
        if self.config_flag is not None and not (
            self.command and sorted(re.findall(r"\{(\w+)\}", " ".join(self.config_flag))) == ["name", "value"]
        ):
            raise ValueError('config_flag goes with command, and must use {name} and {value}, as in "--{name}={value}"')
        check_uri("uri", self.uri, ("redis", "valkey"))
        check_uri("tls_uri", self.tls_uri, ("rediss", "valkeys"))
        if self.command and not all(f"{{{name}}}" in " ".join(self.command) for name in ("host", "port")):
            raise ValueError("command must use {host} and {port}, so that the server listens on loopback only")
        for name in re.findall(r"\{(\w+)\}", " ".join([*(self.command or ()), *(self.tls_command or ())])):
            if name not in TEMPLATE_FIELDS:
                raise ValueError(f"command has {{{name}}}; expected one of {', '.join(TEMPLATE_FIELDS)}")
        return self

    @model_validator(mode="after")
    def _check_failover(self) -> Self:
        if self.sentinels and (self.cluster or not self.replicas):
            raise ValueError("sentinels watch one primary and its replicas; give replicas, and no cluster")
        if self.down_after and not (self.sentinels or self.cluster):
            raise ValueError("down_after is how long Sentinels or a cluster wait for a node; add sentinels or cluster")
        if self.down_after and self.cluster and "cluster-node-timeout" in self.config:
            raise ValueError("down_after sets cluster-node-timeout; keep one of them")
        return self

    @field_validator("config")
    @classmethod
    def _check_directives(cls, config: Config) -> Config:
        for name in config:
            if not DIRECTIVE_NAME.fullmatch(name):
                raise ValueError(f"{name!r} is not the name of a directive; expected one such as appendonly")
            if name.lower() in RIG_DIRECTIVES:
                raise ValueError(f"respmeter sets {name} itself; remove it (TLS is set under [tls])")
        return {name.lower(): _as_meant(name.lower(), value) for name, value in config.items()}
