"""A temporary Dask cluster: the scheduler in this process, and a worker on each machine, started over SSH.

With the scheduler here it takes nothing from the measured machines, and the workers end when this process does.
"""

import asyncio
import json
import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import trustme
from distributed import Client, Scheduler, Security, SpecCluster
from distributed.deploy.ssh import Worker

from respmeter.errors import UsageError
from respmeter.rig import network
from respmeter.rig.remote.flags import ClusterFlags

with warnings.catch_warnings(action="ignore"):  # cryptography warns of asyncssh's support for old kinds of key
    import asyncssh

START_SECONDS = 60
CONNECT_SECONDS = 15
# Dask hands these on to the workers. By default an idle one takes about 5% of a core.
QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.monitor-interval": "1h",
    "distributed.worker.http.routes": [],
    "distributed.scheduler.http.routes": [],
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.admin.tick.interval": "5s",
    "distributed.admin.tick.cycle": "30s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "30s",
    "distributed.admin.system-monitor.gil.enabled": False,
}
_NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
_TARGET = re.compile(r"(?:(\w[\w.-]*)@)?(\w[\w.-]*)")


@dataclass(frozen=True)
class _Login:
    name: str
    host: str
    options: dict[str, Any]  # asyncssh's. Like ssh, it checks host keys against known_hosts.
    own_address: str  # this machine's, as that one sees it


def _cannot_log_in(name: str, error: Exception) -> UsageError:
    cause = str(error) or "no answer"
    return UsageError(f"cannot log in to {name}: {cause}; check that `ssh {name}` works without a password")


def _prepare_login(name: str, flags: ClusterFlags) -> _Login:
    if not (match := _TARGET.fullmatch(name)):
        raise UsageError(f"--ssh: {name!r} is not a host; expected NAME or USER@NAME")
    options: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, "username": match[1] or ()}
    options |= {"config": [flags.ssh_config]} if flags.ssh_config else {}
    try:
        settings = asyncssh.SSHClientConnectionOptions(host=match[2], **options)
        own_address = network.address_towards(settings.host)
    except (OSError, ValueError) as error:
        raise _cannot_log_in(name, error) from error
    if settings.known_hosts is None:
        raise UsageError(f"your SSH config keeps no host keys for {name}; give it a UserKnownHostsFile")
    return _Login(name, match[2], options, own_address)


async def _log_in(login: _Login) -> asyncssh.SSHClientConnection:
    try:
        return await asyncssh.connect(login.host, **login.options)
    except asyncssh.HostKeyNotVerifiable as error:
        raise UsageError(
            f"the host key of {login.name} is unknown or has changed; log in once with `ssh {login.name}`, and check "
            "its fingerprint"
        ) from error
    except (OSError, ValueError, asyncssh.Error) as error:
        raise _cannot_log_in(login.name, error) from error


def _security(pem: str) -> dict[str, str]:
    """`pem` is a text or a file's name. It holds the key, its certificate and the authority's."""
    roles = ("client", "scheduler", "worker")
    return {"tls_ca_file": pem} | {f"tls_{role}_{kind}": pem for role in roles for kind in ("cert", "key")}


class _KeyedWorker(Worker):
    """Dask's SSH worker, given its key over SSH first."""

    def __init__(self, scheduler: str, name: str, login: _Login, python: str, pem: str) -> None:
        scheduler = re.sub(r"//.*:", f"//{login.own_address}:", scheduler)
        settings = {"name": name, "nthreads": 1, "memory_limit": 0, "death_timeout": CONNECT_SECONDS, "protocol": "tls"}
        super().__init__(
            scheduler, login.host, login.options, settings | _NO_DASHBOARD, "distributed.Worker", python, name=name
        )
        self._login, self._pem = login, pem

    async def _deliver_key(self, connection: asyncssh.SSHClientConnection) -> str:
        # Importing the actor shows that Dask and respmeter are both there.
        program = "from respmeter.rig.remote import actor, keybox; keybox.keep()"
        keeper: Any = await connection.create_process(f"{self.remote_python} -c {shlex.quote(program)}")
        keeper.stdin.write(json.dumps(self._pem) + "\n")
        async for line in keeper.stdout:
            if line.rstrip().endswith(".pem"):  # a login script may have printed before it
                return str(line.rstrip())
        cause = ((await keeper.stderr.read()).strip().splitlines() or ["it printed nothing"])[-1]
        raise UsageError(
            f"{self.name} cannot run respmeter with {self.remote_python} ({cause}); install respmeter[cluster] there, "
            "and name its Python with --remote-python"
        )

    async def _start(self) -> None:
        async with await _log_in(self._login) as connection:
            self.kwargs["security"] = _security(await self._deliver_key(connection))
            try:
                await super().start()  # type: ignore[no-untyped-call]
                process: Any = self.proc
                while "Registered to" not in (line := await process.stderr.readline()):
                    if not line:
                        raise EOFError
            except Exception as error:  # Dask raises a bare one
                raise UsageError(
                    f"the worker on {self.name} did not reach the scheduler at {self.scheduler}; run respmeter on a "
                    "machine that the others can connect to, such as one of them"
                ) from error

    async def start(self) -> None:
        try:
            await asyncio.wait_for(self._start(), START_SECONDS)
        except TimeoutError as error:
            raise UsageError(f"{self.name} did not start a worker in {START_SECONDS} s; check its load") from error


@contextmanager
def connect(flags: ClusterFlags) -> Iterator[Client]:
    if flags.ssh_config and not Path(flags.ssh_config).is_file():
        raise UsageError(f"--ssh-config: there is no file {flags.ssh_config}")
    authority = trustme.CA(organization_name="respmeter")
    identity = authority.issue_cert("dask.invalid")
    pem = (identity.private_key_and_cert_chain_pem.bytes() + authority.cert_pem.bytes()).decode()
    security = Security(require_encryption=True, **_security(pem))
    logins = [_prepare_login(name, flags) for name in flags.names]
    own, *others = {login.own_address for login in logins}
    options = {"protocol": "tls", "host": "0.0.0.0" if others else own, "port": 0, "security": security} | _NO_DASHBOARD
    shared = {"python": shlex.quote(flags.remote_python or sys.executable), "pem": pem}
    workers = {login.name: {"cls": _KeyedWorker, "options": shared | {"login": login}} for login in logins}
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(QUIET))
        cluster = SpecCluster(workers, {"cls": Scheduler, "options": options}, security=security)
        stack.callback(_close, cluster)
        yield stack.enter_context(Client(cluster, direct_to_workers=True, name="respmeter"))


def _close(cluster: SpecCluster) -> None:
    """A worker that is out of reach ends by itself."""
    with suppress(TimeoutError):
        cluster.close(timeout=CONNECT_SECONDS)
