"""A git repository whose commits build a redis-server that is slower by known shares."""

import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from calibration.slowed import slowed_server

BUILD_FLAGS = ("--build", "sh build.sh", "--program", "server")


def git(repository: Path, *arguments: str) -> str:
    settings = ["-c", "user.name=respmeter", "-c", "user.email=respmeter@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", "-C", repository, *settings, *arguments], text=True).strip()


def make_repository(folder: Path, slowdowns: Sequence[float | None]) -> tuple[Path, list[str]]:
    """A commit for each slowdown, in percent; one of None does not build. Returns the repository and the hashes."""
    repository = folder / "repository"
    repository.mkdir()
    git(repository, "init", "--quiet", "--initial-branch=main")
    hashes = []
    for number, percent in enumerate(slowdowns):
        script = "echo 'server.c:1: error: a planted fault' >&2; exit 2"
        if percent is not None:
            script = f"cp {shlex.quote(str(slowed_server(folder, percent)))} server"
        (repository / "build.sh").write_text(f"{script}\n")
        git(repository, "add", "build.sh")
        git(repository, "commit", "--quiet", "--allow-empty", "--message", f"Change {number}")
        hashes.append(git(repository, "rev-parse", "HEAD"))
    return repository, hashes
