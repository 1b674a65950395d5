"""Holds the generator's counts against the server's own."""

from collections.abc import Iterator, Mapping

from respmeter.results.generator.records import Summary
from respmeter.results.model import ResultWarning, Turns
from respmeter.text import as_typed

_SCRIPTS = {"EVAL", "EVALSHA", "EVAL_RO", "EVALSHA_RO", "FCALL", "FCALL_RO"}
# The rig sends these too, and so does a connection that is opened during the window.
_ALSO_UNCOUNTED = {"INFO", "AUTH"}
SENT_BY_SENTINELS = {"PING", "PUBLISH"}
_IN_GREETINGS = {"HELLO", "SELECT", "CLIENT", "SCRIPT", "PING"}


OTHER_STUDY = ResultWarning(
    name="other_study",
    message="Another respmeter was running on this machine, perhaps on the same cores.",
    remedy="Run one at a time, or give each its own --cores.",
)


# A turn begins with no request under way and ends by waiting for the last, so it must be long beside one.
LEAST_LATENCIES_PER_TURN = 2


def check_turn(summary: Summary, turns: Turns | None) -> Iterator[ResultWarning]:
    if turns and summary.ops and LEAST_LATENCIES_PER_TURN * (p50 := summary.latency_ms["p50"]) > 1000 * turns.seconds:
        yield ResultWarning(
            name="short_turns",
            message=f"A request took {p50:.3g} ms and a turn only {as_typed(1000 * turns.seconds)} ms, so "
            "the load was never steady.",
            remedy=f'Use --whole-runs, or turns = "{20 * p50:.0f}ms" in a scenario. For a gate, that key is burst.',
        )


def check_failovers(summary: Summary, faults: int) -> Iterator[ResultWarning]:
    """`faults` is the number of steps and events that may rightly cause one."""
    if len(summary.failovers) > faults:
        moments = ", ".join(f"{failover.t:.1f} s" for failover in summary.failovers)
        yield ResultWarning(
            name="unplanned_failover",
            message=f"The Sentinels changed the primary more often than the scenario gave cause: at {moments}. "
            "The time down and the lost writes include that.",
            remedy="Their logs say why. With a down_after of about 1 s or less, they can take a new primary for dead "
            "before they first ping it.",
        )


def changes(before: Mapping[str, int], after: Mapping[str, int]) -> dict[str, int]:
    changed = {name: count - before.get(name, 0) for name, count in after.items()}
    return {name: count for name, count in changed.items() if count or ":" not in name}


def _mismatches(summary: Summary, server: Mapping[str, int], also_sent: set[str]) -> Iterator[str]:
    # The server may have run requests whose replies the generator gave up on, or that it then sent again.
    slack = summary.unanswered + summary.timed_out + summary.waiting + summary.retries
    expected: dict[str, tuple[str, int]] = {}
    if "total_error_replies" in server and not also_sent and not summary.commands.keys() & (_SCRIPTS | {"EXEC"}):
        expected["total_error_replies"] = ("errors", summary.errors)
    if (
        summary.commands.keys() <= {"GET", "MGET"}
        and "keyspace_hits" in server
        and not summary.errors
        and not also_sent
    ):
        expected |= {"keyspace_hits": ("hits", summary.hits), "keyspace_misses": ("misses", summary.misses)}
    # A failed command may or may not count as called, and a script's own commands count too.
    names = set() if summary.errors or "DISCARD" in summary.commands else set(summary.commands)
    names = names & _SCRIPTS or names - _ALSO_UNCOUNTED - also_sent - (_IN_GREETINGS if summary.connects else set())
    if any(name.startswith("calls:") for name in server):
        expected |= {f"calls:{name}": (f"{name} operations", summary.commands[name].ops) for name in sorted(names)}
    for key, (what, count) in expected.items():
        if not count <= server.get(key, 0) <= count + slack:
            yield f"{count:,} {what} where the server counted {server.get(key, 0):,}"


def audit(summary: Summary, server: Mapping[str, int], forks_planned: bool, also_sent: set[str]) -> list[ResultWarning]:
    """`server` holds the changes of its counters over the window. `also_sent` are the commands of steps."""
    warnings = []
    if mismatches := list(_mismatches(summary, server, also_sent)):
        warnings.append(
            ResultWarning(
                name="count_mismatch",
                message=f"The generator counted {'; '.join(mismatches)}.",
                remedy="Do not trust this run. Check that nothing else talks to the server or resets its statistics.",
            )
        )
    if server.get("total_forks") and not forks_planned and not summary.commands.keys() & {"BGSAVE", "BGREWRITEAOF"}:
        warnings.append(
            ResultWarning(
                name="unplanned_fork",
                message="The server forked during the measurement, though its config asks for no snapshot or AOF.",
                remedy="See the run's server.log for what started it.",
            )
        )
    return warnings
