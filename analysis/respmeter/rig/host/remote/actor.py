"""The Dask actor that holds a worker's Host."""

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Generic

from distributed import Status, get_worker

from respmeter.errors import MachineLostError
from respmeter.rig.host.interfaces import T
from respmeter.rig.host.local import LocalHost, local_host


@dataclass(frozen=True)
class Call(Generic[T]):
    method: Callable[..., T]  # of LocalHost.
    arguments: tuple[object, ...]
    keywords: dict[str, object]


@dataclass(frozen=True)
class CallResult(Generic[T]):
    """A Host's own failure travels in here, so that any other is Dask's."""

    value: T | Exception


class HostActor:
    """It holds nothing until it is opened, so one that Dask makes anew on a restarted worker cannot go on a run."""

    def __init__(self) -> None:
        self._host: LocalHost | None = None
        self._stack = ExitStack()
        self._ending = threading.Event()
        self._watcher: threading.Thread | None = None

    async def open(self, key: str) -> CallResult[None]:
        # Dask's nanny sets this, and it would slow every daemon that uses the C library's malloc.
        os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
        try:
            self._host = self._stack.enter_context(local_host())
        except Exception as error:
            return CallResult(error)
        self._watcher = threading.Thread(target=self._watch, args=(get_worker(), key), daemon=True)
        self._watcher.start()
        return CallResult(None)

    def _watch(self, worker: Any, key: str) -> None:
        """Dask drops a client's actors when it is gone, and closes a worker that has lost its scheduler.

        It announces neither, so this reads the worker's own state. pyproject.toml bounds Dask's version for that.
        """
        while not self._ending.wait(1) and key in worker.state.actors:
            if worker.status not in (Status.running, Status.paused):
                break
        self._host = None
        self._stack.close()

    async def close(self) -> CallResult[None]:
        self._ending.set()
        if self._watcher:
            await asyncio.to_thread(self._watcher.join)
        return CallResult(None)

    async def call(self, call: Call[T]) -> CallResult[T]:
        """In a thread, so that a slow step keeps neither the worker nor other calls waiting."""
        if not self._host:
            raise MachineLostError("its worker was restarted")
        try:
            return CallResult(await asyncio.to_thread(call.method, self._host, *call.arguments, **call.keywords))
        except Exception as error:
            return CallResult(error)
