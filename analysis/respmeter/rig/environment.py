"""Records what a result was measured on."""

import platform
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.results.model import CipherSpeed, Environment, Station
from respmeter.rig.kit import Kit
from respmeter.rig.posts import CLIENT_SIDE, Post
from respmeter.rig.programs import file_digest
from respmeter.scenario.plan import flag_values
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
    words = [word for load in kit.plan.workloads.values() for line in (load.arguments, *load.beside) for word in line]
    files = [name for flag in ("--script", "--replay") for name in flag_values(words, flag)]
    found = {name: file_digest(str(Path(kit.folder, name))) for name in files}
    return found | {name: program.digest for name, program in programs.items()}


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
        machine=kit.server.machine, programs=programs, digests=digests(kit), openssl_speed=speed, stations=stations(kit)
    )
