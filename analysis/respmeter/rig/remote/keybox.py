"""Keeps a worker's TLS key in a private file, for as long as the SSH channel that brought it stays open.

Dask would put the key on the worker's command line, where every user can read it.
"""

import json
import sys
import tempfile


def keep() -> None:
    with tempfile.NamedTemporaryFile("w", prefix="respmeter-", suffix=".pem") as file:
        file.write(json.loads(sys.stdin.readline()))
        file.flush()
        print(file.name, flush=True)
        sys.stdin.read()
