"""Warnings that no run could give itself: an older release measured it wrongly, its TLS is unlike the rest, or page
faults are a part of its terminator's cost.
"""

import re
from collections.abc import Iterator, Sequence

from respmeter.report import phrases
from respmeter.results.measurement import Measurement
from respmeter.results.model import CLIENT_TERMINATOR, SERVER, SERVER_TERMINATOR, SESSION_RESUMPTION, RunRecord
from respmeter.scenario.setups import Setup
from respmeter.scenario.values import NATIVE, PLAIN, TERMINATORS

MOST_NAMED = 4
FEW_CONNECTIONS = 16  # stunnel's heaps have room for these on any machine
MANY_PAGE_FAULTS = 10_000  # per second of CPU, of which they then take a few percent


def _some(names: Sequence[str]) -> str:
    names = sorted(set(names))
    return phrases.listing(names if len(names) <= MOST_NAMED else [*names[:3], f"{len(names) - 3} more"])


def _faults(one: Measurement) -> Iterator[str]:
    """Of a release that did not observe its runs."""
    run, setup = one.run, Setup.parse(one.run.setup)
    if "hitch" in setup.ends:
        yield "hitch left the cores named here for the machine's first ones, which may be the server's"
    if setup.ends[1] == "stunnel" and (one.offered.connections or 0) > FEW_CONNECTIONS:
        yield "stunnel's cost depended on how the handshakes happened to overlap, and on the tests before"
    if not set(setup.ends) <= {PLAIN, NATIVE} and run.commands and "--cluster" in run.commands[-1]:
        yield "the load went straight to the cluster's nodes, past the terminators"
    if one.count("connects") > 0 and not setup.has_own_client:
        yield "client terminators resumed TLS sessions unasked, which made their handshakes look cheap"
    if one.count("connects") > 0 and run.tls_version and SERVER in run.cores:
        yield "the key exchange, which decides a handshake's cost, was left to each program and the machine"
    if one.window.steps and one.window.forks:
        yield "a save that failed was timed as if it had succeeded"


def _outdated(measurements: Sequence[Measurement]) -> Iterator[str]:
    found: dict[str, list[str]] = {}
    for one in measurements:
        # Imported results have no usage either.
        for fault in _faults(one) if one.window.usage and not one.window.cores else ():
            found.setdefault(fault, []).append(Setup.parse(one.run.setup).label)
    for fault, setups in found.items():
        yield f"An older respmeter measured this, and in that release {fault} ({_some(setups)}). Run it again."


def bulk_cipher(run: RunRecord) -> str | None:
    """TLS 1.2 and 1.3 spell one cipher differently, and 1.2 adds the kind of key."""
    name = run.tls_cipher and re.sub(r"^TLS_|^(EC)?DHE-(ECDSA|RSA)-|[-_]SHA\d*$", "", run.tls_cipher)
    return name and name.replace("_", "-").replace("AES-", "AES")


def group(run: RunRecord) -> str | None:
    """Older results have other names for the same groups."""
    return run.tls_group and run.tls_group.lower().replace("prime256v1", "secp256r1")


def _unlike_tls(measurements: Sequence[Measurement]) -> Iterator[str]:
    # The group matters only where handshakes are measured.
    connecting = [one for one in measurements if one.count("connects") > 0]
    for what, choice, among in (("ciphers", bulk_cipher, measurements), ("key exchanges", group, connecting)):
        users: dict[str, list[str]] = {}
        for one in among:
            if chosen := choice(one.run):
                users.setdefault(chosen, []).append(f"{Setup.parse(one.run.setup).label} on {one.run.server}")
        if len(users) > 1:
            uses = "; ".join(f"{chosen} in {_some(names)}" for chosen, names in sorted(users.items()))
            yield f"The runs negotiated different {what} ({uses}), so a part of what separates them may be due to that."


def _page_faults(measurements: Sequence[Measurement]) -> Iterator[str]:
    """New connections take page faults in any program, so tests that make them do not count."""
    found: dict[str, list[tuple[int, float, float]]] = {}
    for one in measurements:
        client, server = Setup.parse(one.run.setup).ends
        for role, name in ((CLIENT_TERMINATOR, client), (SERVER_TERMINATOR, server)):
            if role in one.window.page_faults and one.count("ops") > 0 and not one.count("connects") > 0:
                faults = one.window.page_faults[role]
                found.setdefault(name, []).append((faults, one.window.usage[role].cpu_seconds, one.count("ops")))
    for name, tests in found.items():
        if sum(faults for faults, _, _ in tests) > MANY_PAGE_FAULTS * sum(seconds for _, seconds, _ in tests):
            most = phrases.number(max(faults / ops for faults, _, ops in tests))
            advice = f" {TERMINATORS[name].page_fault_advice}" if name in TERMINATORS else ""
            yield f"Page faults are a part of {name}'s cost here: it took up to {most} per operation.{advice}"


def of_whole(measurements: Sequence[Measurement]) -> list[str]:
    return [*_outdated(measurements), *_unlike_tls(measurements), *_page_faults(measurements)]


def beside_comparisons(measurements: Sequence[Measurement]) -> list[str]:
    """With the runs' own warnings that make one setup unlike another."""
    own = {warning.message for one in measurements for warning in one.warnings if warning.name == SESSION_RESUMPTION}
    return [*of_whole(measurements), *sorted(own)]
