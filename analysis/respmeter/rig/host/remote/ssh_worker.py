"""The program that SSH starts on a machine: a Dask worker, until its scheduler is gone.

Its order comes on standard input, since every user could read the key on a command line.
"""

import asyncio
import json
import logging
import sys
import tempfile
from dataclasses import dataclass
from typing import Any

import dask
from distributed import Security, Worker

LOADED = "respmeter: loaded"
REGISTERED = "respmeter: registered"


@dataclass(frozen=True)
class WorkerOrder:
    options: dict[str, Any]  # of Dask's Worker
    config: dict[str, Any]  # Dask's
    pem: str


def make_dask_security(pem: str) -> Security:
    """`pem` is a text or a file's name. It holds the key, its certificate and the authority's."""
    files = {f"tls_{role}_{kind}": pem for role in ("client", "scheduler", "worker") for kind in ("cert", "key")}
    return Security(require_encryption=True, tls_ca_file=pem, **files)


async def _work(order: WorkerOrder) -> None:
    with tempfile.NamedTemporaryFile("w", prefix="respmeter-", suffix=".pem") as file:
        file.write(order.pem)
        file.flush()
        worker = await Worker(security=make_dask_security(file.name), **order.options)
    print(REGISTERED, flush=True)
    await worker.finished()


if __name__ == "__main__":
    print(LOADED, flush=True)
    logging.disable()  # nobody reads the log, so it would fill the channel
    given = WorkerOrder(**json.loads(sys.stdin.readline()))
    with dask.config.set(given.config):
        asyncio.run(_work(given))
