"""Brings a fresh server to the state in which its workload expects it."""

import re
import time
from collections.abc import Sequence

from respmeter.errors import RunError
from respmeter.rig.deploy.deployment import Deployment
from respmeter.rig.load.launcher import Launcher
from respmeter.rig.preflight.workloads import CheckedLoad
from respmeter.rig.servers import keyspace
from respmeter.rig.servers.backend import Backend

PATIENCE = 3600  # for a command that builds a data set, or a replica that copies one


def _count_keys(backend: Backend) -> tuple[int, int]:
    """Those that are there, and those that have expired."""
    told = [backend.info("", endpoint) for endpoint in backend.primaries]
    keys = sum(keyspace.count_keys(backend.host, *one) for one in zip(backend.primaries, told, strict=True))
    return keys, sum(int(fields.get("expired_keys", 0)) for fields in told)


def _check_key_count(deployment: Deployment, expired_before: int, counts: Sequence[tuple[int, int]]) -> None:
    """Keys with a short life may expire while the rest are still being written."""
    wanted = deployment.load.key_count
    if not any(wanted in (keys, keys + expired - expired_before) for keys, expired in counts):
        remedy = (
            "a server given by URI is not emptied between runs, so empty it and add --repeats 1"
            if deployment.server.uris
            else "correct the prefill, or key_count (in a suite, check.keyspacelen)"
        )
        raise RunError(f"the prepared server should hold {wanted:,} keys, and holds {counts[-1][0]:,}; {remedy}")


def _await_replicas(deployment: Deployment) -> None:
    """Or the measurement would pay for the end of the prefill."""
    backend = deployment.backend
    written = [int(told.get("master_repl_offset", 0)) for told in backend.info_of_primaries("replication")]

    def has_passed_on(told: dict[str, str], wanted: int) -> bool:
        offsets = re.findall(r"port=\d+,(?:state=online,)?offset=(\d+)", " ".join(told.values()))
        return sum(int(offset) >= wanted for offset in offsets) >= deployment.server.replicas

    def caught_up() -> bool:
        return all(map(has_passed_on, backend.info_of_primaries("replication"), written))

    backend.daemons[0].wait_until(caught_up, PATIENCE)


def _prefill(launcher: Launcher, checked: CheckedLoad) -> None:
    try:
        for line in checked.prefills:
            launcher.run_beside_server(line)
    except RunError as error:
        raise RunError(f"the prefill failed: {error}") from error


def _initialize(deployment: Deployment) -> None:
    for number, command in enumerate(deployment.load.init, 1):
        try:
            deployment.backend.send(command, PATIENCE)
        except RunError as error:
            raise RunError(f"command {number} of init_commands and init_lua failed: {error}") from error


def prepare(deployment: Deployment, launcher: Launcher, checked: CheckedLoad) -> float:
    """Returns the seconds that filling it took."""
    load, backend = deployment.load, deployment.backend
    counted = load.key_count is not None
    expired_before = _count_keys(backend)[1] if counted else 0
    began = time.monotonic()
    _prefill(launcher, checked)
    # Some of Redis's suites count the keys of the preload alone, and others those of their init commands too.
    counts = [_count_keys(backend)] if counted and checked.prefills else []
    _initialize(deployment)
    seconds = time.monotonic() - began
    if counted:
        _check_key_count(deployment, expired_before, [*counts, _count_keys(backend)])
    if not (checked.prefills or load.init):
        return 0
    if deployment.server.replicas:
        _await_replicas(deployment)
    return seconds
