"""Valkey 9 and Kvrocks, fetched from conda-forge when a test first needs them."""

import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache

import redis

from processes import wait_for
from respmeter.rig.host.probes import LOOPBACK, free_port, is_listening
from respmeter.rig.host.programs import locate_server

VALKEY, KVROCKS = "valkey@9", "kvrocks"


@cache
def path_of(program):
    return locate_server(program).path


@contextmanager
def running(program, *flags):
    """A client of an empty server that the rig did not start. The client has its `port` and `uri`."""
    port = free_port()
    with tempfile.TemporaryDirectory() as data:
        argv = [path_of(program), "--bind", LOOPBACK, "--port", str(port), "--dir", data, *flags]
        with subprocess.Popen(argv, cwd=data, stdout=subprocess.DEVNULL) as server:
            try:
                wait_for(lambda: server.poll() is not None or is_listening(port, LOOPBACK))
                assert server.poll() is None, f"{argv} did not start"
                with redis.Redis(LOOPBACK, port, protocol=2, driver_info=None) as client:
                    client.port, client.uri = port, f"redis://{LOOPBACK}:{port}"
                    yield client
            finally:
                server.kill()
