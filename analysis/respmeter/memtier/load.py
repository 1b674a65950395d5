"""The flags that say how many clients send how much, and how fast."""

from dataclasses import dataclass

from respmeter.errors import UsageError
from respmeter.memtier.native import NativeLine
from respmeter.memtier.settings import Settings
from respmeter.text import as_typed

STAIRCASE = ("--clients-start", "--clients-step", "--step-duration")


@dataclass(frozen=True)
class MemtierLoad:
    threads: int
    clients: int  # in all
    requests: int  # of each client; 0 if time ends the run
    seconds: float


def read_load(settings: Settings, keys: range) -> MemtierLoad:
    settings.refuse_together("--requests", "--test-time")
    threads = settings.count("--threads", 4, high=10_000)
    clients = threads * settings.count("--clients", 50, high=1_000_000 // threads)
    seconds = settings.real("--test-time", 0, below=365 * 86400)
    if settings.text("--requests") != "allkeys":
        requests = settings.count("--requests", 0 if seconds else 10_000, high=10**15 // clients)
    elif settings.text("--key-pattern") == "P:P":
        requests = (len(keys) - 1) // clients + 1
    else:
        # memtier stops one key short here, and published key counts rely on that. With one key it takes its default.
        requests = len(keys) - 1 or 10_000
    return MemtierLoad(threads, clients, requests, seconds)


def add_load(settings: Settings, load: MemtierLoad, line: NativeLine, waits_forever: bool) -> None:
    line.add("--threads", load.threads, "-c", load.clients)
    if load.seconds:
        line.add("--duration", as_typed(load.seconds))
    else:
        # A blocking command may wait for any time, and memtier has no flag to lift a limit.
        line.add("-n", load.requests, "--per-client", *(("--timeout", 0) if waits_forever else ()))
    if (pipeline := settings.count("--pipeline", 1, high=1_000_000)) > 1:
        line.add("-P", pipeline, "--sliding")
    if rate := settings.count("--rate-limiting", high=10**9 // load.clients):
        line.add("--rps", rate * load.clients)
        line.note("--rate-limiting: latency counts from when a request was due, so it includes any wait to be sent.")
    if "--cluster-mode" in settings:
        line.note("--cluster-mode: --pipeline and --rate-limiting count per client, not per connection to a node.")
    if any(name in settings for name in STAIRCASE):
        _add_staircase(settings, load, line)


def _add_staircase(settings: Settings, load: MemtierLoad, line: NativeLine) -> None:
    if missing := [name for name in (*STAIRCASE, "--test-time") if name not in settings]:
        raise UsageError(f"a staircase takes {', '.join(STAIRCASE)} and --test-time; add {' and '.join(missing)}")
    if "--rate-limiting" in settings:
        raise UsageError(
            "--rate-limiting is not supported with --clients-start: the rate cannot rise in stairs; "
            "drop one of them, or use `respmeter bench --ramp-rps`"
        )
    start = load.threads * settings.count("--clients-start")
    if start >= load.clients:
        raise UsageError("--clients-start: it leaves no clients to add; lower it, or raise --clients")
    step = min(load.threads * settings.count("--clients-step"), load.clients)
    stairs = -((start - load.clients) // step)
    ramp = stairs * settings.count("--step-duration")
    # The generator shortens the stairs of a ramp that is exactly as long as the run, and memtier does not.
    line.add("--ramp-clients", start, "--ramp-step", step, "--ramp", f"{ramp}.001" if ramp == load.seconds else ramp)
