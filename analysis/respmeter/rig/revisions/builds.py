"""Builds a commit once, and keeps it in the cache by commit and command."""

import fcntl
import hashlib
import logging
import os
import shutil
from pathlib import Path

from respmeter import conda
from respmeter.errors import BuildError, UsageError
from respmeter.results.model import Commit, Revision
from respmeter.rig.host.child import Launch
from respmeter.rig.host.hosts import NamedHost
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.programs import Program
from respmeter.rig.revisions.repository import CHECKOUT_VARIABLES, Repository
from respmeter.scenario.build import EXAMPLE, GIT, Build
from respmeter.scenario.plan import Plan

LOG_LINES = 30


def find_revisions(plan: Plan) -> dict[str, Revision]:
    """By server. All are looked up before the first is built, so that a wrong name costs no build."""
    refs = {name: one.program.removeprefix(GIT) for name, one in plan.servers.items() if one.program.startswith(GIT)}
    if not plan.build:
        if refs:
            raise UsageError(f"say how to build {GIT}{next(iter(refs.values()))}, as in {EXAMPLE}")
        return {}
    if not refs:
        raise UsageError(f"--build is for revisions, and no program is one; name it as {GIT}REF, such as {GIT}main")
    repository = Repository(plan.build.repo)
    return {name: Revision(ref=ref, commit=repository.commit(ref)) for name, ref in refs.items()}


def _make(home: Host, build: Build, commit: Commit, tree: Path, log: Path) -> None:
    logging.getLogger(__name__).warning("Building %s; its log is %s", commit.title, log)
    shutil.rmtree(tree, ignore_errors=True)
    log.unlink(missing_ok=True)
    Repository(build.repo).check_out(commit, tree)
    unset = [word for name in CHECKOUT_VARIABLES for word in ("-u", name)]
    pid = home.spawn(Launch(["env", *unset, "sh", "-c", build.command], str(tree), str(log)))
    while (status := home.exit_status(pid, wait=60)) is None:
        pass
    if status:
        tail = "\n".join(home.read_tail(str(log)).splitlines()[-LOG_LINES:])
        raise BuildError(
            f"{commit.title} does not build: `{build.command}` exited with {status}. The end of its log, {log}:\n{tail}"
        )


def built(home: Host, build: Build, commit: Commit) -> Path:
    """The program. A build that failed or was cut short is begun afresh. Two processes may ask at once."""
    key = hashlib.sha256(os.fsencode(build.command)).hexdigest()[:12]
    folder = conda.cache_folder().absolute() / "builds" / f"{commit.hash}-{key}"
    folder.mkdir(parents=True, exist_ok=True)
    tree, finished = folder / "tree", folder / "finished"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (finished.exists() and tree.exists()):
            finished.unlink(missing_ok=True)
            _make(home, build, commit, tree, folder / "build.log")
            finished.touch()
    program = tree / build.program
    if not program.is_file() or not os.access(program, os.X_OK):
        raise BuildError(
            f"the build of {commit.title} left no program {build.program} in {tree}; check --program and --build"
        )
    return program


def built_server(home: Host, target: NamedHost, build: Build, commit: Commit) -> Program:
    """It is built here, where the repository is. Another machine gets a copy of the program."""
    path = str(program := built(home, build, commit))
    if target.name:
        path = f"{target.host.make_folder()}/{program.name}"
        target.host.write(path, program.read_bytes())
        target.host.run(["chmod", "700", path])
    try:
        return target.host.locate_server(path)
    except UsageError as error:
        raise BuildError(f"the build of {commit.title} is of no use: {error}") from error
