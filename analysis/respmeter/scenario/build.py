"""How a program that is given as git:REF is built."""

import os
from pathlib import PurePath

from pydantic import BaseModel, ConfigDict

from respmeter.errors import UsageError
from respmeter.text import user_path

GIT = "git:"
EXAMPLE = "--build 'make -j4' --program src/redis-server"


class Build(BaseModel):
    model_config = ConfigDict(frozen=True)

    command: str  # for a shell, at the top of the work tree
    program: str  # within the work tree
    repo: str

    @property
    def flags(self) -> dict[str, str]:
        return {"build": self.command, "program": self.program, "repo": self.repo}


def is_path(program: str) -> bool:
    return "/" in program and not program.startswith(GIT)


def parse_build(command: str | None, program: str | None, repo: str | None) -> Build | None:
    if command is None and program is None and repo is None:
        return None
    if not command or not program:
        raise UsageError(f"a revision needs both --build and --program, as in {EXAMPLE}")
    path = PurePath(os.path.normpath(program))
    if path.is_absolute() or program.startswith("~") or ".." in path.parts:
        raise UsageError(
            f"--program: {program} would be the same file for every revision; give its path from the top of the "
            "repository, such as src/redis-server"
        )
    return Build(command=command, program=str(path), repo=str(user_path(repo or ".").absolute()))
