"""The flags that say what follows a failure: timeouts, reconnects and retries."""

from respmeter.memtier.native import NativeLine
from respmeter.memtier.settings import Settings
from respmeter.text import as_typed

_YEAR = 365 * 86400  # the longest time that the generator takes
_MOST_RETRIES = 10**15
RETRY_FLAGS = ("--max-retries", "--retry-backoff-ms", "--retry-backoff-factor", "--retry-on", "--max-retry-queue")


def add_recovery(settings: Settings, line: NativeLine) -> None:
    _add_reconnect_on_error(settings, line)
    timeouts = [name for name in ("--connection-timeout", "--connection-stage-timeout") if name in settings]
    if timeouts:
        limits = [settings.count(name, low=0, high=_YEAR) for name in timeouts]
        line.add("--connect-timeout", min(filter(None, limits), default=0))
    _add_retries(settings, line)


def _patience(attempts: int, factor: float) -> float:
    """The seconds that memtier's attempts take. Its pause begins at 1 s, and is multiplied before each."""
    if factor in (0, 1):
        return attempts
    try:
        return factor * (factor**attempts - 1) / (factor - 1)
    except OverflowError:
        return _YEAR


def _add_reconnect_on_error(settings: Settings, line: NativeLine) -> None:
    attempts, factor = settings.count("--max-reconnect-attempts", low=0), settings.amount("--reconnect-backoff-factor")
    if "--reconnect-on-error" not in settings:
        return
    seconds = min(max(round(_patience(attempts, factor), 3), 0.001), _YEAR) if attempts else _YEAR
    line.add("--reconnect", "--reconnect-for", as_typed(seconds))
    if attempts or factor:
        limit = f", and end after {as_typed(seconds)} s, when memtier's {attempts} would" if attempts else ""
        line.note(f"Attempts to reconnect are at most 0.1 s apart, so that the gap is the server's own{limit}.")


def _add_retries(settings: Settings, line: NativeLine) -> None:
    unlimited = settings.text("--max-retries", "-1") == "-1"
    most = _MOST_RETRIES if unlimited else settings.count("--max-retries", low=0, high=_MOST_RETRIES)
    delay = settings.count("--retry-backoff-ms", low=0, high=3_600_000)
    factor = settings.amount("--retry-backoff-factor", most=1000)
    queue = settings.count("--max-retry-queue", low=0)
    if "--retry-on-error" not in settings or not most:
        return
    line.add("--retries", most)
    if errors := ",".join(filter(None, (word.strip().lstrip("-") for word in settings.text("--retry-on").split(",")))):
        line.add("--retry-on", errors)
    if delay:
        line.add("--retry-delay", f"{delay}ms", *(("--retry-backoff", as_typed(factor)) if factor else ()))
    if queue:
        line.note("--max-retry-queue has no effect: a request that waits for a retry keeps its place in --pipeline.")
