"""Carries out a workload's steps or events while its load runs, and times them."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Event, Thread

from respmeter.errors import RunError
from respmeter.results.model import Span
from respmeter.rig.deploy.own_server import OwnServer
from respmeter.rig.host.probes import CommandRefusedError
from respmeter.rig.load import faults
from respmeter.rig.servers import info
from respmeter.rig.servers.backend import Backend
from respmeter.scenario.secrets import title_of
from respmeter.scenario.tables.actions import Step

# Before and after each step, so that the load has caught up and one step's stall is not taken for another's.
PAUSE = 0.5
POLL = 0.01


def _field(told: dict[str, str], name: str) -> str | None:
    """A rewrite that waits for its turn has not ended."""
    return "1" if name == "aof_rewrite_in_progress" and info.is_saving(told, "BGREWRITEAOF") else told.get(name)


def _await_field(backend: Backend, condition: str, deadline: float) -> None:
    name, _, wanted = condition.partition("=")
    while (found := {_field(backend.info("", endpoint), name) for endpoint in backend.primaries}) != {wanted}:
        if not found:
            raise CommandRefusedError("no primary was running")
        if None in found:
            raise CommandRefusedError(f"the server's INFO has no {name}")
        if time.monotonic() > deadline:
            raise RunError(f"{name} did not become {wanted} in time; raise the step's timeout")
        time.sleep(POLL)


def _perform(backend: Backend, step: Step) -> str | None:
    """Returns the node that it was done to, if it was one."""
    deadline, node = time.monotonic() + step.timeout, None
    if step.command:
        backend.send(step.command, step.timeout)
    else:
        assert isinstance(backend, OwnServer)
        if step.acts_on_node:
            node = faults.perform(backend, step)
            backend.find_primaries()
        else:
            backend.add_replica(step.timeout)
    if step.until:
        _await_field(backend, step.until, deadline)
    return node


def _ask(backend: Backend, step: Step) -> list[dict[str, str]]:
    """The INFO of each node whose data the step works on."""
    if step.node or step.action not in (None, "restart", "replica"):
        return []
    return [backend.info("", endpoint) for endpoint in backend.primaries[: None if step.command else 1]]


def _contents(found: Sequence[dict[str, str]]) -> tuple[int, int] | None:
    """Bytes used, and keys."""
    if not found or not all(one.get("used_memory", "").isdecimal() for one in found):
        return None
    return sum(int(one["used_memory"]) for one in found), sum(map(info.key_count, found))


def check_saves(told: Sequence[dict[str, str]], commands: Sequence[str]) -> None:
    """`told` has each node's INFO. While a save runs, the status is still that of the one before."""
    for one in told:
        for command in commands:
            if not info.is_saving(one, command) and (line := info.failed_save(one, command)):
                raise RunError(
                    f"{command} failed ({line}); check that the server's folder has room, and can be written"
                )


def _time_step(backend: Backend, step: Step, origin: float) -> Span:
    backend.find_primaries()
    before = _contents(_ask(backend, step))
    began = time.monotonic()
    try:
        node = _perform(backend, step)
    except (CommandRefusedError, NotImplementedError, faults.NotPossibleError) as error:
        return Span(name=title_of(step), start=round(began - origin, 4), seconds=None, missing=str(error))
    seconds = time.monotonic() - began
    if step.action == "replica" and isinstance(backend, OwnServer):
        backend.drop_replica()
    after = _contents(told := _ask(backend, step))
    # Asked now as well as after the window, since a later save would hide this one's failure.
    check_saves(told, [step.verb])
    memory, keys = zip(before, after, strict=True) if before and after else (None, None)
    return Span(
        name=title_of(step),
        start=round(began - origin, 4),
        seconds=round(seconds, 4),
        memory_bytes=memory,
        keys=keys,
        node=node,
        unfinished=any(info.is_saving(one, step.verb) for one in told),
    )


def _populates(step: Step) -> bool:
    return [word.upper() for word in (step.command or ())[:2]] == ["DEBUG", "POPULATE"]


def _take_steps(backend: Backend, steps: Sequence[Step], load_over: Event) -> list[Span]:
    origin = time.monotonic()
    spans: list[Span] = []
    for step in steps:
        if any(span.missing and _populates(earlier) for earlier, span in zip(steps, spans, strict=False)):
            missing = "DEBUG POPULATE made no data for it; fill this server with a prefill"
            spans.append(Span(name=title_of(step), start=step.at or 0, seconds=None, missing=missing))
        elif load_over.wait(PAUSE if step.at is None else max(origin + step.at - time.monotonic(), 0)):
            spans.append(
                Span(name=title_of(step), start=step.at or 0, seconds=None, missing="the load had ended by then")
            )
        else:
            spans.append(_time_step(backend, step, origin))
    load_over.wait(PAUSE)
    return spans


@contextmanager
def in_background(backend: Backend, steps: Sequence[Step]) -> Iterator[Future[list[Span]]]:
    """Leaving skips the steps that have not begun. The thread is a daemon, so that Ctrl-C need not wait for one."""
    spans: Future[list[Span]] = Future()
    load_over = Event()

    def work() -> None:
        try:
            spans.set_result(_take_steps(backend, steps, load_over))
        except Exception as error:  # raised again by result()
            spans.set_exception(error)

    Thread(target=work, daemon=True).start()
    try:
        yield spans
    finally:
        load_over.set()
