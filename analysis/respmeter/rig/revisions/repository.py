"""Reads a git repository, through the git program."""

import os
import shutil
import subprocess
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.results.model import Commit

# Git sets these for hooks and for `rebase --exec`. They would turn any later git command on the user's checkout.
CHECKOUT_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def _git(folder: str | Path, *arguments: str, **variables: str) -> str:
    done = subprocess.run(
        ["git", "-C", folder, *arguments],
        env={name: value for name, value in os.environ.items() if name not in CHECKOUT_VARIABLES} | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise UsageError(f"git says: {' '.join(done.stderr.removeprefix('fatal: ').split())}")
    return done.stdout.removesuffix("\n")


class Repository:
    def __init__(self, folder: str) -> None:
        if not shutil.which("git"):
            raise UsageError("git is not installed; install it with: sudo apt-get install git")
        self.folder = folder
        try:
            self._store = Path(folder, _git(folder, "rev-parse", "--git-common-dir")).resolve()
        except UsageError as error:
            raise UsageError(f"cannot read {folder} as a git repository ({error}); name one with --repo") from error

    def _commits(self, *selection: str) -> list[Commit]:
        lines = _git(self.folder, "rev-list", "--encoding=UTF-8", "--format=%H%x00%P%x00%cI%x00%s", *selection, "--")
        rows = [line.split("\0") for line in lines.split("\n") if "\0" in line]
        return [Commit(hash=name, parents=above.split(), date=date, subject=text) for name, above, date, text in rows]

    def commit(self, ref: str) -> Commit:
        try:
            found = _git(self.folder, "rev-parse", "--verify", "--end-of-options", ref)
            return self._commits("--max-count=1", _git(self.folder, "rev-parse", "--verify", f"{found}^{{commit}}"))[0]
        except (UsageError, IndexError) as error:
            shallow = (self._store / "shallow").exists()
            remedy = "this clone is shallow, so try `git fetch --unshallow`" if shallow else "check it, or fetch it"
            raise UsageError(f"{self.folder} has no commit {ref!r}; {remedy}") from error

    def first_parents(self, older: Commit, newer: Commit) -> list[Commit]:
        """From `newer` back to where its line meets the history of `older`, oldest first."""
        return self._commits("--first-parent", "--reverse", f"{older.hash}..{newer.hash}")

    def check_out(self, commit: Commit, tree: Path) -> None:
        """Into a repository of its own that borrows the objects, since `git worktree` would write to the user's."""
        hashes = _git(self.folder, "rev-parse", "--show-object-format")
        _git(tree.parent, "init", "--quiet", "--template=", f"--object-format={hashes}", tree.name)
        (tree / ".git/objects/info/alternates").write_bytes(bytes(self._store / "objects") + b"\n")
        if (self._store / "shallow").exists():
            shutil.copy(self._store / "shallow", tree / ".git")
        # The user's repository writes the files, since only it can fetch what a partial clone lacks.
        settings = ("core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "submodule.recurse")
        _git(
            tree,
            *(word for name in settings for word in ("-c", f"{name}=false")),
            *("read-tree", "--reset", "-u", commit.hash),
            GIT_DIR=str(self._store),
            GIT_WORK_TREE=str(tree),
            GIT_INDEX_FILE=str(tree / ".git/index"),
        )
        _git(tree, "update-ref", "--no-deref", "HEAD", commit.hash)
