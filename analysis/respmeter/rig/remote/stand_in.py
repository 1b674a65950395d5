"""A Host on a Dask worker: it forwards every call to the worker's actor."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, cast

import dask
from dask.utils import parse_timedelta
from distributed import Client

from respmeter.errors import MachineLostError, RespmeterError, UsageError
from respmeter.rig.host import Host
from respmeter.rig.remote.actor import Answer, Call, HostActor

# A lost machine cleans up by itself, so these have nothing to do there.
_WHEN_LOST = {"kill": None, "remove_folder": None, "read_tail": ""}
SUSPICIOUS_SECONDS = 4


def patience() -> float:
    """How long Dask waits for a silent peer. Its other end gives up at about the same time."""
    return float(parse_timedelta(dask.config.get("distributed.comm.timeouts.tcp")))


class RemoteHost:
    def __init__(self, name: str, actor: Any) -> None:
        self._name = name
        self._actor = actor
        self._loss: MachineLostError | None = None

    def _wait(self, pending: Any) -> Answer:
        """A call may rightly take hours, as long as the worker answers others meanwhile."""
        while True:
            with suppress(TimeoutError):
                return cast(Answer, pending.result(SUSPICIOUS_SECONDS))
            self._actor.call(Call("clock", (), {})).result(patience())

    def ask_actor(self, method: str, *arguments: Any) -> Any:
        if self._loss:
            raise self._loss
        try:
            answer = self._wait(getattr(self._actor, method)(*arguments))
        except Exception as error:  # Dask has no common base for the ways to lose a worker
            cause = f"no answer for {patience():g} s" if isinstance(error, TimeoutError) else str(error)
            self._loss = MachineLostError(f"{self._name} was lost ({cause or type(error).__name__})")
            raise self._loss from error
        if isinstance(answer.error, RespmeterError):
            raise type(answer.error)(f"on {self._name}: {answer.error}")
        if answer.error:
            raise answer.error
        return answer.value

    def _forward(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        try:
            return self.ask_actor("call", Call(method, arguments, keywords))
        except MachineLostError:
            if method in _WHEN_LOST:
                return _WHEN_LOST[method]
            raise

    def __getattr__(self, method: str) -> Callable[..., Any]:
        getattr(Host, method)
        return partial(self._forward, method)


@contextmanager
def remote_host(client: Client, name: str, address: str) -> Iterator[Host]:
    key = f"respmeter-{uuid.uuid4().hex}"
    future = client.submit(HostActor, actor=True, key=key, workers=[address], allow_other_workers=False, retries=0)
    try:
        host = RemoteHost(name, future.result(2 * patience()))
    except Exception as error:
        cause = "it is busy with other tasks" if isinstance(error, TimeoutError) else error
        raise UsageError(f"{name} could not take up respmeter: {cause}; give it an idle worker of its own") from error
    host.ask_actor("open", key)
    try:
        yield cast(Host, host)
    finally:
        with suppress(MachineLostError):
            host.ask_actor("close")
