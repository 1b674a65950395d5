"""The flags that name the keys and shape their distribution."""

from respmeter.errors import UsageError
from respmeter.memtier.load import MemtierLoad
from respmeter.memtier.native import NativeLine
from respmeter.memtier.settings import Settings
from respmeter.memtier.workload.data_import import imports_keys
from respmeter.memtier.workload.mix import Mix


def read_keys(settings: Settings) -> range:
    first, last = settings.count("--key-minimum", low=0), settings.count("--key-maximum", 10_000_000)
    if first > last:
        raise UsageError(f"--key-minimum: {first} is above the last key, {last}; lower it, or raise --key-maximum")
    return range(first, last + 1)


def add_keys(settings: Settings, keys: range, mix: Mix, load: MemtierLoad, line: NativeLine) -> None:
    patterns = mix.patterns
    if not patterns:
        return
    if imports_keys(settings):
        _add_rows(settings, patterns, line)
        return
    if "Z" in patterns and keys.start == 0:
        keys = keys[1:]
        if len(patterns) > 1:
            line.note("Pattern Z starts at key 1, and so here do the other patterns: key 0 is not used.")
    if "P" in patterns:
        keys = _partitioned(settings, keys, mix, load, line)
    line.add("--key-prefix", settings.text("--key-prefix", "memtier-"), "--key-min", keys[0], "--key-max", keys[-1])
    if "Z" in patterns:
        line.add("--zipf-exponent", settings.real("--key-zipf-exp", 1, below=5), "--zipf-first-rank", keys[0])
    if "G" in patterns:
        _add_gaussian(settings, keys, line)
    if patterns - {"S", "P"} and load.clients > 1 and len(keys) > 1 and "--distinct-client-seed" not in settings:
        line.note(
            "Clients draw different keys, as with --distinct-client-seed. Without that flag all of memtier's "
            "clients draw the same ones, so it touches fewer keys and hits more often."
        )


def _add_rows(settings: Settings, patterns: set[str], line: NativeLine) -> None:
    """memtier numbers the file's keys from 1. Only the generator knows how many there are."""
    line.add("--key-min", 1)
    if "Z" in patterns:
        line.add("--zipf-exponent", settings.real("--key-zipf-exp", 1, below=5))
    if "G" in patterns and "--key-median" in settings:
        line.add("--key-mean", max(settings.real("--key-median", 0) - 0.5, 1))
    if "G" in patterns and "--key-stddev" in settings:
        line.add("--key-stddev", settings.real("--key-stddev", 0))


def _partitioned(settings: Settings, keys: range, mix: Mix, load: MemtierLoad, line: NativeLine) -> range:
    """memtier rounds each part up and leaves the last client short; the generator's parts differ by one at most."""
    if len(keys) % load.clients == 0:
        return keys
    part = len(keys) // load.clients + 1
    last_part = len(keys) - part * (load.clients - 1)
    walked = load.requests * max(command.key_count for command in mix.commands)
    if 0 < walked <= last_part and settings.text("--data-size-pattern") != "S":
        # No client gets to the end of its part, so a longer range gives memtier's parts and adds no key.
        return range(keys.start, keys.start + part * load.clients)
    if last_part < 1:
        # Suites' key counts expect the range to hold, so memtier is not followed here.
        line.note(f"Pattern P keeps within --key-maximum; with {load.clients} clients memtier can go past it.")
    else:
        line.note(f"Pattern P: {load.clients} clients do not divide the keys, and the parts differ from memtier's.")
    return keys


def _add_gaussian(settings: Settings, keys: range, line: NativeLine) -> None:
    if "--key-median" in settings:
        median = settings.real("--key-median", 0)
        if not keys[0] <= median <= keys[-1]:
            raise settings.malformed("--key-median", f"a number within the keys, {keys[0]} to {keys[-1]}")
        # memtier rounds a draw down, and the generator to the nearest key.
        line.add("--key-mean", max(median - 0.5, keys[0]))
    line.add("--key-stddev", settings.real("--key-stddev", max(len(keys) - 1, 1) / 6, below=10 * len(keys)))
