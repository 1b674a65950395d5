"""What differs between two studies, apart from their figures."""

import hashlib
from collections.abc import Iterator, Mapping

from respmeter.report import cautions, phrases
from respmeter.results.model import GateManifest, Manifest
from respmeter.results.reader import Gate, Study
from respmeter.text import as_typed

# Paths and addresses say where something was, not what it was. The programs' versions and digests say that.
_PLACES = {"program", "folder", "uri", "tls_uri", "cacert", "conf", "rdb"}


def _environment(study: Study | Gate) -> dict[str, str]:
    found, plan = study.manifest.environment, study.manifest.plan
    facts = {name: str(getattr(found.machine, name)) for name in ("cpu", "cores", "usable_cores", "system", "kernel")}
    facts |= found.machine.settings | found.programs
    facts |= {f"cores of the {role}": str(cores) for run in study.runs for role, cores in run.cores.items()}
    facts["machines"] = phrases.listing([phrases.listing(one.roles) for one in found.stations]) or "one"
    for name, server in plan.servers.items():
        whose = name if len(plan.servers) > 1 else "the server"  # a lone one is matched whatever its name
        facts |= {f"{key} of {whose}": str(value) for key, value in server.model_dump(exclude=_PLACES).items()}
        facts[f"the snapshot of {whose}"] = found.digests.get(server.rdb or "", "none")[:12]
        facts[f"how {whose} was started"] = "by its owner" if server.uris else "by respmeter"
    for what, choice in (("cipher", cautions.bulk_cipher), ("key exchange", cautions.group)):
        if chosen := {one for run in study.runs if (one := choice(run))}:
            facts[f"the negotiated {what}"] = phrases.listing(sorted(chosen))
    facts["terminator_workers"] = str(plan.cores.terminator_workers)
    return facts | {"memory": phrases.size(found.machine.memory_bytes), "TLS": str(plan.tls)}


def workload_facts(manifest: Manifest | GateManifest, name: str) -> dict[str, str]:
    """Every key of the workload counts, so a new one cannot be overlooked."""
    load, found = manifest.plan.workloads[name], manifest.environment
    facts = {key: str(value) for key, value in load.model_dump(exclude={"arguments", "lua", "memory"}).items()}
    # Format 1 gave a load with steps this duration.
    facts["flags"] = " ".join(load.arguments).removeprefix("--duration 24h ")
    facts["lua"] = " ".join(hashlib.sha256(text.encode()).hexdigest()[:12] for text in load.lua) or "none"
    # Format 1 has the digests of files by their names alone.
    files = {path: digest for path, digest in found.digests.items() if any(path in word for word in load.arguments)}
    inputs = files | found.inputs.get(name, {})
    return facts | {f"the content of {key}": digest[:12] for key, digest in inputs.items()}


def _workload(study: Study | Gate, name: str) -> dict[str, str]:
    facts = workload_facts(study.manifest, name)
    rates = {f"{as_typed(run.offered.rps)} requests/s" for run in study.measurements if run.run.workload == name}
    return facts | ({"rate": phrases.listing(sorted(rates))} if rates else {})


def _changed(ours: Mapping[str, str], theirs: Mapping[str, str]) -> Iterator[str]:
    for key, value in ours.items():
        if theirs.get(key, value) != value:
            yield f"{key}: {value:.200} in A, {theirs[key]:.200} in B."


def between(a: Study | Gate, b: Study | Gate) -> Iterator[str]:
    yield from (f"The environments differ in {text}" for text in _changed(_environment(a), _environment(b)))
    for name in a.manifest.plan.workloads:
        if name in b.manifest.plan.workloads:
            changes = _changed(_workload(a, name), _workload(b, name))
            yield from (f"The workload {name} differs in {text}" for text in changes)
