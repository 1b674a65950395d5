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
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import dask
import trustme
from distributed import Client, Scheduler, SpecCluster, Status
from distributed.deploy.spec import ProcessInterface

from respmeter.errors import UsageError
from respmeter.rig.host import network
from respmeter.rig.host.remote import ssh_worker
from respmeter.rig.host.remote.flags import MachineFlags

with warnings.catch_warnings(action="ignore"):  # cryptography warns of asyncssh's support for old kinds of key
    import asyncssh

START_SECONDS = 60
CONNECT_SECONDS = 15
# The workers get these too. By default an idle one takes about 5% of a core.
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
_WORKER = {"nthreads": 1, "memory_limit": 0, "death_timeout": CONNECT_SECONDS, "protocol": "tls"}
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


def _prepare_login(name: str, flags: MachineFlags) -> _Login:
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


async def _prints(process: asyncssh.SSHClientProcess[str], words: str) -> bool:
    """False if it ends first. A login script may print before it."""
    async for line in process.stdout:
        if line.rstrip().endswith(words):
            return True
    return False


class _SshWorker(ProcessInterface):
    """Runs `ssh_worker` on a machine, for a SpecCluster."""

    def __init__(self, scheduler: str, name: str, login: _Login, python: str, pem: str) -> None:
        ProcessInterface.__init__(self)
        self._scheduler = re.sub(r"//.*:", f"//{login.own_address}:", scheduler)
        self._name, self._login, self._python, self._pem = name, login, python, pem
        self._stack = ExitStack()

    async def _start(self) -> None:
        connection = await _log_in(self._login)
        self._stack.callback(connection.close)
        process = await connection.create_process(f"{self._python} -m {ssh_worker.__name__}", errors="replace")
        if not await _prints(process, ssh_worker.LOADED):
            cause = ((await process.stderr.read()).strip().splitlines() or ["it printed nothing"])[-1]
            raise UsageError(
                f"{self._name} cannot run respmeter with {self._python} ({cause}); install respmeter[cluster] there, "
                "and name its Python with --remote-python"
            )
        options = {"scheduler_ip": self._scheduler, "name": self._name} | _WORKER | _NO_DASHBOARD
        process.stdin.write(json.dumps(asdict(ssh_worker.WorkerOrder(options, dask.config.config, self._pem))) + "\n")
        if not await _prints(process, ssh_worker.REGISTERED):
            raise UsageError(
                f"the worker on {self._name} did not reach the scheduler at {self._scheduler}; run respmeter on a "
                "machine that the others can connect to, such as one of them"
            )
        self._stack.callback(process.kill)  # not sooner, or its key's file would stay

    async def start(self) -> None:
        try:
            await asyncio.wait_for(self._start(), START_SECONDS)
        except TimeoutError as error:
            raise UsageError(f"{self._name} did not start a worker in {START_SECONDS} s; check its load") from error
        except (OSError, asyncssh.Error) as error:
            raise _cannot_log_in(self._name, error) from error
        self.status = Status.running

    async def close(self) -> None:
        with suppress(OSError):  # its channel has closed already
            self._stack.close()
        self.status = Status.closed


@contextmanager
def connect(flags: MachineFlags) -> Iterator[Client]:
    if flags.ssh_config and not Path(flags.ssh_config).is_file():
        raise UsageError(f"--ssh-config: there is no file {flags.ssh_config}")
    authority = trustme.CA(organization_name="respmeter")
    identity = authority.issue_cert("dask.invalid")
    pem = (identity.private_key_and_cert_chain_pem.bytes() + authority.cert_pem.bytes()).decode()
    security = ssh_worker.make_dask_security(pem)
    logins = [_prepare_login(name, flags) for name in flags.names]
    own, *others = {login.own_address for login in logins}
    options = {"protocol": "tls", "host": "0.0.0.0" if others else own, "port": 0, "security": security} | _NO_DASHBOARD
    shared = {"python": shlex.quote(flags.remote_python or sys.executable), "pem": pem}
    specs = {login.name: {"cls": _SshWorker, "options": shared | {"login": login}} for login in logins}
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(QUIET))
        workers = SpecCluster(specs, {"cls": Scheduler, "options": options}, security=security)
        stack.callback(_close, workers)
        yield stack.enter_context(Client(workers, direct_to_workers=True, name="respmeter"))


def _close(workers: SpecCluster) -> None:
    """A worker that is out of reach ends by itself."""
    with suppress(TimeoutError):
        workers.close(timeout=CONNECT_SECONDS)
