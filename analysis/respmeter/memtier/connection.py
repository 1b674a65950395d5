"""The flags that say where to connect, and how."""

import re
from urllib.parse import unquote

from respmeter.errors import UsageError
from respmeter.memtier.native import NativeLine
from respmeter.memtier.recovery import add_recovery
from respmeter.memtier.settings import Settings

_RENAMED = {
    "--server": "-h",
    "--unix-socket": "-s",
    "--cacert": "--cacert",
    "--cert": "--cert",
    "--key": "--key",
    "--sni": "--sni",
}
_SWITCHES = {
    "--tls": "--tls",
    "--tls-skip-verify": "--insecure",
    "--cluster-mode": "--cluster",
    "--client-no-touch": "--no-touch",
}
_READERS = {"primary": "no", "secondary": "yes", "secondaryPreferred": "prefer", "nearest": "nearest"}
_URI = re.compile(
    r"(?P<scheme>rediss?)://(?:(?P<login>.*)@)?(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[^:/@]*))"
    r"(?::(?P<port>[0-9]+))?(?:/(?P<database>[0-9]*))?"
)


def add_connection(settings: Settings, line: NativeLine) -> None:
    settings = _with_uri(settings, line)
    for other in ("--server", "--port", "--cluster-mode"):
        settings.refuse_together("--unix-socket", other)
    for name, native in _RENAMED.items():
        if name in settings:
            line.add(native, settings.text(name))
    if "--port" in settings:
        line.add("-p", settings.count("--port", high=65535))
    line.add(*(native for name, native in _SWITCHES.items() if name in settings))
    line.add(*[f"-{name[-1]}" for name in settings.values if name in ("--ipv4", "--ipv6")][-1:])
    _add_read_preference(settings, line)
    _add_session(settings, line)
    _add_tls_version(settings, line)
    _add_reconnects(settings, line)


def _decoded(login: str, line: NativeLine) -> str:
    """As --authenticate takes it."""
    user, colon, password = (unquote(part, errors="surrogateescape") for part in login.partition(":"))
    if "\0" in user + password or (colon and ":" in user):
        raise UsageError("--uri: a login cannot hold %00, nor a user's name %3A; if you meant a %, write %25")
    if user + colon + password != login:
        line.note("--uri: the % escapes of the login were decoded; a % itself is written %25.")
    return f":{user}" if ":" in user else user + colon + password


def _with_uri(settings: Settings, line: NativeLine) -> Settings:
    """Not handed on as -u, since memtier takes a % that begins no escape, and a bare / or @, as text."""
    if "--uri" not in settings:
        return settings
    match = _URI.fullmatch(settings.text("--uri"))
    if not match:  # it is not quoted back: it may hold a password
        raise UsageError("--uri: not understood; write redis://user:password@host:port/db, or rediss:// for TLS")
    parts = {
        "--server": match["ipv6"] or match["host"],
        "--port": match["port"],
        "--authenticate": _decoded(match["login"] or "", line),
        "--select-db": match["database"],
    }
    values = {name: value for name, value in parts.items() if value}
    if overridden := [name for name in values if name in settings]:
        line.note(f"--uri overrides {' and '.join(overridden)}.")
    if match["scheme"] == "rediss":
        values["--tls"] = ""
    return Settings({**settings.values, **values})


def _add_read_preference(settings: Settings, line: NativeLine) -> None:
    preference = settings.choice("--read-preference", tuple(_READERS))
    fallback = settings.choice("--read-preference-fallback", ("error", "queue", "primary"))
    if preference == "primary":
        return
    if "--transaction" in settings:
        raise UsageError("--read-preference: a transaction runs on its primary; drop the flag, or --transaction")
    if "--cluster-mode" not in settings:
        line.note("--read-preference has no effect without --cluster-mode.")
    else:
        line.add("--rfr", "prefer" if (preference, fallback) == ("secondary", "primary") else _READERS[preference])


def _add_session(settings: Settings, line: NativeLine) -> None:
    if "--authenticate" in settings:
        user, colon, password = settings.text("--authenticate").partition(":")
        if user and colon:
            line.add("--user", user)
        line.add("-a", password if colon else user)
    if database := settings.count("--select-db", low=0, high=2**31 - 1):
        line.add("--dbnum", database)
    if settings.text("--protocol").startswith("memcache"):
        raise UsageError("--protocol: memcache's protocols are not supported; use redis, resp2 or resp3")
    if settings.choice("--protocol", ("redis", "resp2", "resp3")) == "resp3":
        line.add("-3")


def _add_tls_version(settings: Settings, line: NativeLine) -> None:
    if "--tls-protocols" not in settings:
        return
    asked = set(settings.text("--tls-protocols").lower().split(",")) - {""}
    usable = asked - {"tlsv1", "tlsv1.1"}
    if not usable or not usable <= {"tlsv1.2", "tlsv1.3"}:
        raise settings.malformed("--tls-protocols", "a list with TLSv1.2 or TLSv1.3 (older ones are not supported)")
    if usable != asked:
        line.note("--tls-protocols: versions before TLS 1.2 are not offered.")
    if len(usable) == 1:
        line.add("--tls-version", usable.pop().removeprefix("tlsv"))


def _add_reconnects(settings: Settings, line: NativeLine) -> None:
    if "--reconnect-interval" in settings:
        line.add("--reconnect-every", settings.count("--reconnect-interval", high=10**15))
    add_recovery(settings, line)
    jitters = (f"--thread-conn-start-{end}-jitter-micros" for end in ("min", "max"))
    if given := [name for name in jitters if settings.count(name, low=0)]:
        line.note(
            f"{' and '.join(given)}: no pause is made between connections. They all open before the measurement, "
            "and a rate limit spreads their requests evenly."
        )
