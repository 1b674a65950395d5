"""Dask clusters on loopback, and network namespaces that stand in for machines."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import trustme

from processes import is_gone, wait_for

DASK = Path(sys.executable).with_name("dask")
# Dask's shortest wait for a silent peer.
IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "11s"}


def living(processes):
    return [process for process in processes if not is_gone(process)]


def named(processes, name):
    found = []
    for process in living(processes):
        with suppress(psutil.NoSuchProcess):
            found += [process] * process.name().startswith(name)
    return found


class LoopbackDask:
    """Started by Dask's own commands, with mutual TLS and otherwise its defaults."""

    def __init__(self, folder, stack):
        self.folder = folder
        self._stack = stack
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.crt")
        authority.issue_cert("dask.invalid").private_key_and_cert_chain_pem.write_to_path(folder / "dask.pem")
        pem = str(folder / "dask.pem")
        self.tls_flags = ["--tls-ca-file", str(folder / "ca.crt"), "--tls-cert", pem, "--tls-key", pem]
        self._file = folder / "scheduler.json"
        self._start("scheduler", [DASK, "scheduler", "--port", "0"])
        wait_for(lambda: self._file.exists() and self._file.stat().st_size)

    def _start(self, name, argv):
        argv += ["--host", "127.0.0.1", "--protocol", "tls", "--scheduler-file", self._file, *self.tls_flags]
        argv += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        (own := self.folder / name).mkdir(exist_ok=True)
        environment = os.environ | {"TMPDIR": str(own)}
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(argv, stderr=log, env=environment, cwd=own, start_new_session=True)
        self._stack.callback(process.wait)
        self._stack.callback(_end_group, process.pid)
        return psutil.Process(process.pid)

    def add_workers(self, **wrappers):
        worker = [DASK, "worker", "--no-nanny", "--nthreads", "1", "--name"]
        started = {name: self._start(name, [*wrapper, *worker, name]) for name, wrapper in wrappers.items()}
        for name in started:
            wait_for(lambda name=name: "Registered to" in (self.folder / f"{name}.log").read_text())
        return started

    @property
    def address(self):
        return json.loads(self._file.read_text())["address"]

    def flags(self, server, *loaders):
        return ["--scheduler", self.address, *self.tls_flags, "--server-on", server, "--load-from", ",".join(loaders)]


def _end_group(leader):
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


@contextmanager
def loopback_dask(folder):
    with ExitStack() as stack:
        yield LoopbackDask(folder, stack)


def _run(*argv):
    return subprocess.run(list(map(str, argv)), check=True, capture_output=True, text=True).stdout


class Network:
    """Machines with an sshd each, on a bridge in one more namespace, where the controller runs."""

    ADDRESSES = {"server": "10.77.0.2", "load-1": "10.77.0.3", "load-2": "10.77.0.4"}  # noqa: RUF012

    def __init__(self, folder, stack):
        self.folder = folder
        self._stack = stack
        self._add_namespace("controller")
        self.ip(
            "controller", "link add bridge type bridge", "address add 10.77.0.1/24 dev bridge", "link set bridge up"
        )
        for key in ("user", "host"):
            _run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
        host_key = (folder / "host.pub").read_text()
        (folder / "known_hosts").write_text("".join(f"{address} {host_key}" for address in self.ADDRESSES.values()))
        hosts = "".join(f"Host {name}\n  HostName {address}\n" for name, address in self.ADDRESSES.items())
        self.ssh_config = folder / "ssh_config"
        self.ssh_config.write_text(
            f"{hosts}Host *\n  User root\n  IdentityFile {folder}/user\n  UserKnownHostsFile {folder}/known_hosts\n"
        )
        Path("/run/sshd").mkdir(exist_ok=True)
        for name, address in self.ADDRESSES.items():
            self._add_machine(name, address)

    def _namespace(self, name):
        return f"respmeter-{os.getpid()}-{name}"

    def enter(self, name):
        return ["ip", "netns", "exec", self._namespace(name)]

    def run(self, name, command):
        return _run(*self.enter(name), *command.split())

    def ip(self, name, *commands):
        for command in commands:
            _run("ip", "-netns", self._namespace(name), *command.split())

    def processes(self, name):
        found = []
        for pid in _run("ip", "netns", "pids", self._namespace(name)).split():
            with suppress(psutil.NoSuchProcess):
                found.append(psutil.Process(int(pid)))
        return living(found)

    def leftovers(self):
        """Processes other than sshd, and temporary files."""
        everything = [process for name in self.ADDRESSES for process in self.processes(name)]
        files = [path for name in self.ADDRESSES for path in (self.folder / name).glob("respmeter-*")]
        return [*set(everything) - set(named(everything, "sshd")), *files]

    def _remove_namespace(self, name):
        for process in self.processes(name):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        _run("ip", "netns", "delete", self._namespace(name))

    def _add_namespace(self, name):
        _run("ip", "netns", "add", self._namespace(name))
        self._stack.callback(self._remove_namespace, name)
        self.ip(name, "link set lo up")

    def _add_machine(self, name, address):
        self._add_namespace(name)
        self.ip(
            "controller",
            f"link add {name} type veth peer name eth0 netns {self._namespace(name)}",
            f"link set {name} master bridge up",
        )
        self.ip(name, f"address add {address}/24 dev eth0", "link set eth0 up")
        (own := self.folder / name).mkdir()
        settings = {
            "ListenAddress": address,
            "HostKey": self.folder / "host",
            "AuthorizedKeysFile": self.folder / "user.pub",
            "StrictModes": "no",
            "UsePAM": "yes",  # without it, an account that has no password counts as locked
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
            "PidFile": "none",
            "SetEnv": f"TMPDIR={own}",
        }
        (own / "sshd_config").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        sshd = shutil.which("sshd") or "/usr/sbin/sshd"
        daemon = subprocess.Popen([*self.enter(name), sshd, "-D", "-E", own / "sshd.log", "-f", own / "sshd_config"])
        self._stack.callback(daemon.wait)
        self._stack.callback(daemon.kill)
        wait_for(lambda: self.run(name, "ss -Hltn"))

    def flags(self, *loaders):
        return ["--ssh", "--ssh-config", self.ssh_config, "--server-on", "server", "--load-from", ",".join(loaders)]


@contextmanager
def network(folder):
    with ExitStack() as stack:
        yield Network(folder, stack)
