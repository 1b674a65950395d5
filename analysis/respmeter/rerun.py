"""Makes of a result folder the request that measures the same again.

It starts from the stored plan and not from the scenario, whose flags and relative paths are already resolved there.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from typing import Any

from pydantic import ValidationError

from respmeter.errors import UsageError
from respmeter.results.model import GateManifest, Input, Manifest
from respmeter.results.reader import Gate, Study
from respmeter.results.writer import SCENARIO
from respmeter.rig.host.programs import file_digest
from respmeter.rig.study import StudyRequest
from respmeter.scenario.build import GIT, is_path
from respmeter.scenario.files import LARGEST_FILE, ScenarioFile
from respmeter.scenario.passwords import HIDDEN
from respmeter.scenario.plan import Overrides, Plan, check_program_applies, check_setup, given_server
from respmeter.scenario.tables.servers import Server, lines_of
from respmeter.text import read_text

_DROPPED_SWITCHES = ("--profile", "--explain", "--ssh")  # no finding rests on the extra runs of the first two
_MACHINE_FLAGS = ("--scheduler", "--server-on", "--load-from", "--server-address", "--link-mbps")


@dataclass(frozen=True)
class Replacements:
    """For what a folder cannot hold, or what is elsewhere by now."""

    inputs: Sequence[Path] = ()
    servers: Sequence[str] = ()  # each [NAME=]PROGRAM or [NAME=]URI
    uris: Sequence[str] = ()
    cacert: str | None = None
    cores: str | None = None


def _inputs(manifest: Manifest | GateManifest) -> list[Input]:
    """Older results have only each file's name and digest, among those of the programs."""
    if manifest.files:
        return manifest.files
    found = manifest.environment
    words = str([load.model_dump() for load in manifest.plan.workloads.values()])
    return [
        Input(role="file", path=path, origin=path, digest=digest)
        for path, digest in found.digests.items()
        if path not in found.programs and path in words
    ]


def _locate(wanted: Input, folder: Path, given: Mapping[Path, str]) -> Path:
    """`given` has the digest of each --input. One with the right name is taken even if its content has changed."""
    named = [path for path, digest in given.items() if digest == wanted.digest]
    named += [path for path in given if path.name == Path(wanted.path).name]
    if named:
        return named[0]
    places = [folder / (wanted.kept or wanted.path), Path(wanted.origin), Path(wanted.path)]
    present = [path for path in places if path.is_file()]
    for path in present:
        if file_digest(str(path)) == wanted.digest:
            return path
    if present:
        raise UsageError(
            f"{present[0]} has changed since it was measured; give the earlier {wanted.role} by --input FILE, "
            "or this one to use it all the same"
        )
    raise UsageError(f"cannot find the {wanted.role} {wanted.path}, and {folder} has no copy; add --input FILE")


def _find_inputs(stored: Study | Gate, replacements: Sequence[Path]) -> dict[str, Path]:
    """By the name that the plan has for each."""
    for path in replacements:
        if not path.is_file():
            raise UsageError(f"--input: there is no file {path}; check the path")
    given = {path: file_digest(str(path)) for path in replacements}
    wanted = _inputs(stored.manifest)
    found = {each.path: _locate(each, stored.folder, given) for each in wanted}
    if unused := [path for path in given if path not in found.values()]:
        names = ", ".join(each.path for each in wanted) or "it names none"
        raise UsageError(f"--input: {unused[0]} has neither the content nor the name of a file of the study ({names})")
    return {name: path.absolute() for name, path in found.items()}


def _link_inputs(stage: Path, found: Mapping[str, Path]) -> Path:
    """Returns a folder from which the relative names lead to the files, so that the plan stays as it was."""
    relative = [name for name in found if not Path(name).is_absolute()]
    base = stage.joinpath(*["in"] * max((Path(name).parts.count("..") for name in relative), default=0))
    base.mkdir(parents=True, exist_ok=True)
    for name in relative:
        (link := base / name).parent.mkdir(parents=True, exist_ok=True)
        if not link.exists():
            link.symlink_to(found[name])
    return base


def _restored(value: Any, moved: Mapping[str, str], password: str) -> Any:
    """With files at their new places, and a password wherever one was hidden: our own servers take any."""
    if isinstance(value, dict) and isinstance(renamed := value.get("rename-command"), tuple):
        lines = [[word.replace(HIDDEN, words[0] + password) for word in words] for words in lines_of(renamed)]
        value = value | {"rename-command": lines}  # no two commands may get one name
    if isinstance(value, dict):
        return {key: _restored(item, moved, password) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_restored(item, moved, password) for item in value]
    if not isinstance(value, str):
        return value
    if value == f"#{HIDDEN}":  # an ACL rule, with the hash of a password
        return f">{password}"
    flag, equals, rest = value.partition("=") if value.startswith("--") else ("", "", value)
    return (flag + equals + moved.get(rest, rest)).replace(HIDDEN, password)


def _chosen_servers(plan: Plan, given: Replacements) -> dict[str, list[str]]:
    """By name, the program or the URIs to use."""
    running = [name for name, server in plan.servers.items() if server.uris]
    if given.uris and len({tuple(plan.servers[name].uris) for name in running}) != 1:
        raise UsageError(
            "--uri: this result is not of one running server; "
            + ("give each by --server NAME=URI" if running else f"to measure one, run its {SCENARIO}")
        )
    chosen = {name: list(given.uris) for name in running if given.uris}
    for text in given.servers:
        name = max((name for name in plan.servers if text.startswith(f"{name}=")), key=len, default=None)
        if name is None and len({(one.program, *one.uris) for one in plan.servers.values()}) > 1:
            raise UsageError(f"--server: expected NAME=PROGRAM, where NAME is one of {', '.join(plan.servers)}")
        for each in plan.servers if name is None else [name]:
            chosen.setdefault(each, []).append(text.removeprefix(f"{name}="))
    return chosen


def _server(name: str, server: Server, chosen: Sequence[str], cacert: str | None) -> dict[str, Any]:
    if server.uris:
        # An address in a folder may be anyone's by now, so load goes only where the user says again.
        if not chosen:
            raise UsageError(
                f"{name} was a running server, at {' and '.join(server.uris)}; give it again, with its password, "
                "by --uri URI or --server NAME=URI"
            )
        return given_server(Overrides(uris=chosen, cacert=cacert or server.cacert))
    server = server.model_copy(update={"conf": None})  # its directives are in `config` by now
    if not chosen:
        return server.model_dump()
    if "://" in chosen[-1]:
        raise UsageError(f"--server: respmeter started {name} itself; give a program, not a URI")
    check_program_applies("--server", server)
    return server.model_dump() | {
        "program": str(Path(chosen[-1]).expanduser().absolute()) if is_path(chosen[-1]) else chosen[-1]
    }


def _plan(stored: Study | Gate, found: Mapping[str, Path], given: Replacements) -> Plan:
    before = stored.manifest.plan
    chosen, table = _chosen_servers(before, given), before.model_dump()
    for name, revision in stored.manifest.environment.revisions.items():
        chosen.setdefault(name, [GIT + revision.commit.hash])  # a branch may have moved since
    table["servers"] = {
        name: _server(name, one, chosen.get(name, ()), given.cacert) for name, one in before.servers.items()
    }
    if not any(server.get("program", "").startswith(GIT) for server in table["servers"].values()):
        table["build"] = None
    moved = {name: str(path) for name, path in found.items() if Path(name).is_absolute() and not _is_at(name, path)}
    table |= _restored({key: table[key] for key in ("servers", "workloads")}, moved, token_hex(16))
    if given.cores:
        table["cores"] = {key: table["cores"][key] for key in ("pin", "terminator_workers")} | {"use": given.cores}
    try:
        plan = Plan.model_validate(table)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UsageError(
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}"
        ) from error
    pairs = [(name, setup) for name in plan.servers for setup in plan.setups]
    if isinstance(stored, Gate):
        pairs = [pair for case in stored.manifest.gate.cases for pair in case.setups.items()]
    for name, setup in pairs:
        check_setup(name, plan.servers[name], setup, plan.tls)
    return plan


def _is_at(name: str, path: Path) -> bool:
    return Path(name).is_file() and file_digest(name) == file_digest(str(path))


def _flags(stored: Study | Gate, given: Replacements) -> list[str]:
    """The stored ones that still hold, and those that replace the others."""
    replaced = [*_MACHINE_FLAGS, *["--cores"] * bool(given.cores)]
    if given.servers or given.uris:
        replaced += ["--server", "--uri", *["--baseline", "--candidate"] * isinstance(stored, Gate)]
    old = stored.manifest.flags
    kept = [
        word
        for previous, word in zip(["", *old], old, strict=False)
        if word not in (*replaced, *_DROPPED_SWITCHES) and previous not in replaced
    ]
    return kept + Overrides(programs=given.servers, uris=given.uris, cores=given.cores).as_flags()


@contextmanager
def request_to_repeat(stored: Study | Gate, given: Replacements) -> Iterator[StudyRequest]:
    """The request holds until the context ends. It has no permissions, labels or other machines."""
    found = _find_inputs(stored, given.inputs)
    plan = _plan(stored, found, given)
    source = stored.folder / SCENARIO
    text = read_text(source, LARGEST_FILE, "scenario") if source.is_file() else ""
    with tempfile.TemporaryDirectory(prefix="inputs-") as stage:
        base = _link_inputs(Path(stage), found) if found else Path()
        yield StudyRequest(ScenarioFile(base / SCENARIO, text, {}), plan, _flags(stored, given))
