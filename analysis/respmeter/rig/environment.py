"""Records what a result was measured on."""

import platform
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.results.model import CipherSpeed, Environment, Station
from respmeter.rig.host.programs import file_digest
from respmeter.rig.preflight.command_line import CommandLine
from respmeter.rig.preflight.provisioning import CLIENT_SIDE, Post
from respmeter.rig.preflight.resources import Kit
from respmeter.scenario.values import PLAIN

BLOCK_SIZES = (64, 16384)  # about one small request, and one full TLS record


def program_versions(kit: Kit) -> dict[str, str]:
    servers = {f"server {name}": program.version for name, program in kit.servers.items()}
    tools: dict[str, str] = {}
    for post in kit.posts:
        for name, program in post.tools.items():
            if tools.setdefault(name, program.version) != program.version:
                tools[f"{name} on {post.site.name}"] = program.version
    return servers | tools | {"respmeter": version("respmeter")}


def digests(kit: Kit) -> dict[str, str]:
    programs = {f"server {name}": program for name, program in kit.servers.items()}
    for post in kit.posts:
        programs |= {
            f"{name} on {post.site.name}" if post.site.name else name: tool for name, tool in post.tools.items()
        }
    # The scripts of `lua` come first. They are in the plan, and their files are temporary.
    inline = {
        file.path
        for name, load in kit.loads.items()
        for file in list(load.files.values())[: len(kit.plan.workloads[name].lua)]
    }
    found = {
        file.path: file_digest(str(Path(kit.folder, file.path)))
        for load in kit.loads.values()
        for line in load.lines
        for file in line.files.values()
        if file.path not in inline
    }
    return found | {name: program.digest for name, program in programs.items()}


def _inputs(kit: Kit, name: str) -> dict[str, str]:
    """By role and position, which stay the same when a file moves."""
    load = kit.loads[name]
    lines: dict[str, CommandLine] = {
        "": load,
        **{f"beside {number} ": line for number, line in enumerate(load.beside, 1)},
    }
    lines |= {"prefill ": load.prefills[0]} if isinstance(kit.plan.workloads[name].prefill, tuple) else {}
    return {
        prefix + (f"script {number}" if file.role == "script" else file.role): file_digest(
            str(Path(kit.folder, file.path))
        )
        for prefix, line in lines.items()
        for number, file in enumerate(line.files.values(), 1)
    }


def stations(kit: Kit) -> list[Station]:
    def roles(post: Post) -> list[str]:
        generators = kit.sites.loaders.count(post.site)
        serves = post is kit.server and not all(server.uris for server in kit.plan.servers.values())
        return ["the server"] * serves + [f"{generators} generators" if generators > 1 else "a generator"] * bool(
            generators
        )

    def cores(post: Post) -> dict[str, list[int]]:
        runs = {False: post is kit.server, True: post.site in kit.sites.loaders}
        return {role: used for role, used in post.placement.cores.items() if runs[role in CLIENT_SIDE]}

    return [
        Station(name=post.site.name, roles=roles(post), machine=post.machine, cores=cores(post))
        for post in kit.posts
        if post.site.name
    ]


def _cipher_speed(kit: Kit, openssl: str) -> CipherSpeed | None:
    cipher = kit.plan.tls.cipher
    speeds = {}
    for size in BLOCK_SIZES:
        done = kit.host.run([openssl, "speed", "-mr", "-seconds", "1", "-bytes", str(size), "-evp", cipher])
        if match := re.search(r"^\+F:\d+:[^:]*:([0-9.]+)", done.stdout, re.MULTILINE):
            speeds[size] = float(match[1])
    return CipherSpeed(cipher=cipher, bytes_per_second=speeds) if speeds else None


def describe(kit: Kit, time_cipher: bool = True) -> Environment:
    programs = program_versions(kit) | {"Python": platform.python_version()}
    speed = None
    # Without the openssl program, its figure is shown as missing.
    with suppress(UsageError):
        if any(not setup.startswith(PLAIN) for setup in kit.plan.setups):
            openssl = kit.host.locate("openssl")
            programs["openssl"] = openssl.version
            speed = _cipher_speed(kit, openssl.path) if time_cipher else None
    return Environment(
        machine=kit.server.machine,
        programs=programs,
        digests=digests(kit),
        inputs={name: _inputs(kit, name) for name in kit.loads},
        openssl_speed=speed,
        stations=stations(kit),
    )
