"""A real twemproxy."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from processes import wait_for
from respmeter.rig.host.probes import LOOPBACK, free_port, is_listening


@contextmanager
def twemproxy(ports, password=None):
    """The port of a proxy that shards keys over these servers."""
    program = shutil.which("nutcracker", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "install nutcracker"
    port = free_port()
    lines = [f"listen: {LOOPBACK}:{port}", "redis: true", *([f"redis_auth: {password}"] if password else [])]
    # The default hash puts keys that are alike close together, so with some ports one server would get them all.
    lines += ["hash: md5", "servers:", *(f"  - {LOOPBACK}:{one}:1" for one in ports)]
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "pool.yml")).write_text("\n  ".join(["pool:", *lines]) + "\n")
        argv = [program, "-c", config, "-a", LOOPBACK, "-s", str(free_port()), "-o", f"{folder}/log"]
        with subprocess.Popen(argv) as proxy:
            try:
                wait_for(lambda: proxy.poll() is not None or is_listening(port, LOOPBACK))
                assert proxy.poll() is None, Path(folder, "log").read_text()
                yield port
            finally:
                proxy.kill()
