"""A Host on a Dask worker: it forwards every call to the worker's actor."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Concatenate, Protocol

import dask
from dask.utils import parse_timedelta
from distributed import BaseActorFuture, Client

from respmeter.errors import MachineLostError, RespmeterError, UsageError
from respmeter.rig.host.interfaces import LOG_TAIL_BYTES, Host, P, T
from respmeter.rig.host.local import LocalHost
from respmeter.rig.host.remote.actor import Call, CallResult, HostActor

SUSPICIOUS_SECONDS = 4


def patience() -> float:
    """How long Dask waits for a silent peer. Its other end gives up at about the same time."""
    return float(parse_timedelta(dask.config.get("distributed.comm.timeouts.tcp")))


class _Actor(Protocol):
    """A HostActor, as Dask presents it to a client."""

    def open(self, key: str) -> BaseActorFuture[CallResult[None]]: ...
    def call(self, call: Call[T]) -> BaseActorFuture[CallResult[T]]: ...
    def close(self) -> BaseActorFuture[CallResult[None]]: ...


def _forwarded(method: Callable[Concatenate[LocalHost, P], T]) -> Callable[Concatenate["RemoteHost", P], T]:
    """The same method with the same signature, carried out by the worker's LocalHost."""

    def forward(host: "RemoteHost", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return host.carry_out(Call(method, arguments, keywords))

    return forward


class RemoteHost(Host):
    def __init__(self, name: str, actor: _Actor) -> None:
        self._name = name
        self._actor = actor
        self._loss: MachineLostError | None = None

    spawn = _forwarded(LocalHost.spawn)
    exit_status = _forwarded(LocalHost.exit_status)
    send = _forwarded(LocalHost.send)
    receive_until = _forwarded(LocalHost.receive_until)
    close_input = _forwarded(LocalHost.close_input)
    interrupt = _forwarded(LocalHost.interrupt)
    make_folder = _forwarded(LocalHost.make_folder)
    write = _forwarded(LocalHost.write)
    has_other_respmeter = _forwarded(LocalHost.has_other_respmeter)

    def call(self, function: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> T:
        call: Call[T] = Call(LocalHost.call, (function, *arguments), keywords)
        return self.carry_out(call)

    # A lost machine cleans up by itself, so these three have nothing to do there.
    def kill(self, pid: int) -> None:
        with suppress(MachineLostError):
            _forwarded(LocalHost.kill)(self, pid)

    def remove_folder(self, folder: str) -> None:
        with suppress(MachineLostError):
            _forwarded(LocalHost.remove_folder)(self, folder)

    def read_tail(self, path: str, most_bytes: int = LOG_TAIL_BYTES) -> str:
        with suppress(MachineLostError):
            return _forwarded(LocalHost.read_tail)(self, path, most_bytes)
        return ""

    def carry_out(self, call: Call[T]) -> T:
        return self.ask_actor(lambda: self._actor.call(call))

    def _wait(self, pending: BaseActorFuture[CallResult[T]]) -> CallResult[T]:
        """A call may rightly take hours, as long as the worker answers others meanwhile."""
        while True:
            with suppress(TimeoutError):
                return pending.result(SUSPICIOUS_SECONDS)
            self._actor.call(Call(LocalHost.call, (time.time,), {})).result(patience())

    def ask_actor(self, question: Callable[[], BaseActorFuture[CallResult[T]]]) -> T:
        if self._loss:
            raise self._loss
        try:
            value = self._wait(question()).value
        except Exception as error:  # Dask has no common base for the ways to lose a worker
            cause = f"no answer for {patience():g} s" if isinstance(error, TimeoutError) else str(error)
            self._loss = MachineLostError(f"{self._name} was lost ({cause or type(error).__name__})")
            raise self._loss from error
        if isinstance(value, Exception):
            raise type(value)(f"on {self._name}: {value}") if isinstance(value, RespmeterError) else value
        return value


@contextmanager
def remote_host(client: Client, name: str, address: str) -> Iterator[Host]:
    key = f"respmeter-{uuid.uuid4().hex}"
    future = client.submit(HostActor, actor=True, key=key, workers=[address], allow_other_workers=False, retries=0)
    try:
        actor: Any = future.result(2 * patience())
    except Exception as error:
        cause = "it is busy with other tasks" if isinstance(error, TimeoutError) else error
        raise UsageError(f"{name} could not take up respmeter: {cause}; give it an idle worker of its own") from error
    host = RemoteHost(name, actor)
    host.ask_actor(lambda: actor.open(key))
    try:
        yield host
    finally:
        with suppress(MachineLostError):
            host.ask_actor(lambda: actor.close())
