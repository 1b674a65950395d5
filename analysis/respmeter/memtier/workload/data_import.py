"""--data-import: memtier's file is a data set with the columns key, data and exptime."""

from dataclasses import replace

from respmeter.errors import UsageError
from respmeter.memtier.connection import add_connection
from respmeter.memtier.load import MemtierLoad
from respmeter.memtier.native import NativeLine
from respmeter.memtier.settings import Settings
from respmeter.memtier.workload.mix import IMPORTED_KEY, Command, Mix

_SIZES = ("--data-size", "--data-size-range", "--data-size-list", "--random-data")
_NEED_GENERATED_KEYS = ("--key-prefix", "--key-minimum", "--key-maximum", "--multi-key-get")
_VALUE = "__field:data__"


def imports_keys(settings: Settings) -> bool:
    return "--data-import" in settings and "--generate-keys" not in settings


def _check(settings: Settings) -> None:
    if settings.commands:
        raise UsageError(
            "--data-import feeds memtier's own SETs, not --command; use `respmeter bench --dataset` with __field:NAME__"
        )
    for name in (*_SIZES, "--wait-ratio"):
        settings.refuse_together("--data-import", name)
    if not imports_keys(settings):
        return
    if flag := next((name for name in _NEED_GENERATED_KEYS if name in settings), None):
        raise UsageError(f"{flag}: the keys come from --data-import; drop the flag, or add --generate-keys")
    if settings.text("--requests") == "allkeys":
        raise UsageError("--requests allkeys: the keys come from --data-import; give their number, with --ratio 1:0")


def _imported(settings: Settings, command: Command) -> Command:
    template, writes = command.template, "__data__" in command.template
    if template.startswith("SETEX ") and "--no-expiry" in settings:
        template = "SET __key__ __data__"
    elif template.startswith("SET ") and "--no-expiry" not in settings:
        template += " __expiry:exptime__"
    if imports_keys(settings):
        # Whatever the pattern, each of memtier's clients reads the file from its start.
        command = replace(command, pattern="S") if writes else command
        template = template.replace("__key__", IMPORTED_KEY)
    return replace(command, template=template.replace("__data__", _VALUE))


def add_import(settings: Settings, mix: Mix, line: NativeLine) -> Mix:
    """Returns the mix with its values, and its keys, taken from the file."""
    if "--data-import" not in settings:
        for name in ("--data-verify", "--verify-only", "--no-expiry"):
            if name in settings:
                raise UsageError(f"{name} needs --data-import")
        return mix
    _check(settings)
    commands = tuple(_imported(settings, command) for command in mix.commands)
    if any("__field:" in command.template for command in commands):
        line.add("--dataset", settings.text("--data-import"), "--rows-by-key")
    return replace(mix, commands=commands)


def _written_keys(keys: range, write: Command, sets: int | None, load: MemtierLoad) -> range:
    if write.pattern == "S":
        return keys[:sets]
    if write.pattern == "P" and (sets is None or sets * load.clients >= len(keys)):
        return keys
    raise UsageError(
        "--data-verify cannot tell which generated keys were written; use --key-pattern S:S, or P:P with -n allkeys "
        "and --ratio 1:0"
    )


def verification(settings: Settings, keys: range, mix: Mix, load: MemtierLoad) -> tuple[str, ...]:
    """The generator's arguments for checking what the SETs wrote; none if that was not asked for."""
    if "--data-verify" not in settings and "--verify-only" not in settings:
        return ()
    write = mix.commands[0]
    if not write.template.startswith(("SET ", "SETEX ")):
        raise UsageError("--data-verify checks what SETs wrote; give --ratio some, and drop --data-offset")
    rounds, rest = divmod(load.requests, sum(command.weight for command in mix.commands))
    sets = rounds * write.weight + min(rest, write.weight) if load.requests else None  # of each client
    line = NativeLine()
    add_connection(settings, line)
    line.add("--verify", "--dataset", settings.text("--data-import"))
    if imports_keys(settings):
        line.add("--maxdocs", sets or 0, "SET", IMPORTED_KEY, _VALUE)
    else:
        written = _written_keys(keys[1:] if "Z" in mix.patterns and keys.start == 0 else keys, write, sets, load)
        line.add("--rows-by-key", "--key-prefix", settings.text("--key-prefix", "memtier-"))
        line.add("--key-min", written[0], "--key-max", written[-1], "SET", "__key__", _VALUE)
    return tuple(line.arguments)
