"""Records what a result was measured on."""

import platform
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.results.model import CipherSpeed, Environment, HostRecord
from respmeter.rig.host.programs import file_digest
from respmeter.rig.preflight.command_line import CommandLine
from respmeter.rig.preflight.provisioning import CLIENT_SIDE, ProvisionedHost
from respmeter.rig.preflight.resources import Resources
from respmeter.scenario.values import PLAIN

BLOCK_SIZES = (64, 16384)  # about one small request, and one full TLS record


def program_versions(resources: Resources) -> dict[str, str]:
    servers = {f"server {name}": program.version for name, program in resources.servers.items()}
    tools: dict[str, str] = {}
    for provisioned in resources.provisioned_hosts:
        for name, program in provisioned.tools.items():
            if tools.setdefault(name, program.version) != program.version:
                tools[f"{name} on {provisioned.name}"] = program.version
    return servers | tools | {"respmeter": version("respmeter")}


def named_files(resources: Resources) -> dict[str, str]:
    """The role of each file that the plan names, by its path there."""
    # The scripts of `lua` come first. They are in the plan, and their files are temporary.
    inline = {
        file.path
        for name, load in resources.loads.items()
        for file in list(load.files.values())[: len(resources.plan.workloads[name].lua)]
    }
    return {server.rdb: "snapshot" for server in resources.plan.servers.values() if server.rdb} | {
        file.path: file.role
        for load in resources.loads.values()
        for line in load.lines
        for file in line.files.values()
        if file.path not in inline
    }


def digests(resources: Resources) -> dict[str, str]:
    programs = {f"server {name}": program for name, program in resources.servers.items()}
    for provisioned in resources.provisioned_hosts:
        programs |= {
            f"{name} on {provisioned.name}" if provisioned.name else name: tool
            for name, tool in provisioned.tools.items()
        }
    staged = {resources.plan.servers[name].rdb: one.digest for name, one in resources.snapshots.items()}
    found = {
        path: staged.get(path) or file_digest(str(Path(resources.folder, path))) for path in named_files(resources)
    }
    return found | {name: program.digest for name, program in programs.items()}


def _inputs(resources: Resources, name: str) -> dict[str, str]:
    """By role and position, which stay the same when a file moves."""
    load = resources.loads[name]
    lines: dict[str, CommandLine] = {
        "": load,
        **{f"beside {number} ": line for number, line in enumerate(load.beside, 1)},
    }
    lines |= {"prefill ": load.prefills[0]} if isinstance(resources.plan.workloads[name].prefill, tuple) else {}
    return {
        prefix + (f"script {number}" if file.role == "script" else file.role): file_digest(
            str(Path(resources.folder, file.path))
        )
        for prefix, line in lines.items()
        for number, file in enumerate(line.files.values(), 1)
    }


def describe_hosts(resources: Resources) -> list[HostRecord]:
    def roles(provisioned: ProvisionedHost) -> list[str]:
        generators = resources.hosts.load_hosts.count(provisioned.named)
        serves = provisioned is resources.server and not all(server.uris for server in resources.plan.servers.values())
        return ["the server"] * serves + [f"{generators} generators" if generators > 1 else "a generator"] * bool(
            generators
        )

    def cores(provisioned: ProvisionedHost) -> dict[str, list[int]]:
        runs = {False: provisioned is resources.server, True: provisioned.named in resources.hosts.load_hosts}
        return {role: used for role, used in provisioned.placement.cores.items() if runs[role in CLIENT_SIDE]}

    return [
        HostRecord(
            name=provisioned.name, roles=roles(provisioned), machine=provisioned.machine, cores=cores(provisioned)
        )
        for provisioned in resources.provisioned_hosts
        if provisioned.name
    ]


def _cipher_speed(resources: Resources, openssl: str) -> CipherSpeed | None:
    cipher = resources.plan.tls.cipher
    speeds = {}
    for size in BLOCK_SIZES:
        done = resources.host.run([openssl, "speed", "-mr", "-seconds", "1", "-bytes", str(size), "-evp", cipher])
        if match := re.search(r"^\+F:\d+:[^:]*:([0-9.]+)", done.stdout, re.MULTILINE):
            speeds[size] = float(match[1])
    return CipherSpeed(cipher=cipher, bytes_per_second=speeds) if speeds else None


def describe(resources: Resources, time_cipher: bool = True) -> Environment:
    programs = program_versions(resources) | {"Python": platform.python_version()}
    speed = None
    # Without the openssl program, its figure is shown as missing.
    with suppress(UsageError):
        if any(not setup.startswith(PLAIN) for setup in resources.plan.setups):
            openssl = resources.host.locate("openssl")
            programs["openssl"] = openssl.version
            speed = _cipher_speed(resources, openssl.path) if time_cipher else None
    return Environment(
        machine=resources.server.machine,
        programs=programs,
        digests=digests(resources),
        inputs={name: _inputs(resources, name) for name in resources.loads},
        revisions=resources.revisions,
        openssl_speed=speed,
        stations=describe_hosts(resources),
        overridden={str(resources.plan.servers[name].conf): one.overridden for name, one in resources.confs.items()},
    )
