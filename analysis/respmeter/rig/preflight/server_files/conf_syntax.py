"""Splits a redis.conf into directives, with its includes in place. What they mean is left to the server."""

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from respmeter.errors import UsageError
from respmeter.scenario.tables.servers import DIRECTIVE_NAME
from respmeter.text import read_text
from respmeter.words import split_words

LARGEST_FILE = 16 << 20
MOST_FILES = 1000


@dataclass(frozen=True)
class Directive:
    name: str
    words: tuple[str, ...]
    place: str  # its file and line


def _split(line: str, place: str) -> Iterator[str]:
    if (words := split_words(line.encode())) is None:
        raise UsageError(f"{place}: a quote is not closed, or no space follows it; check the quotes")
    for word in words:
        if b"\0" in word:
            raise UsageError(f"{place}: respmeter cannot pass on a NUL; remove the line from a copy of the file")
        yield word.decode(errors="replace")


def _lines(path: Path, kind: str) -> Iterator[tuple[str, str]]:
    text = read_text(path, LARGEST_FILE, kind)
    if "\0" in text:
        raise UsageError(f"{path} is not text; give the path of a {kind}, unpacked")
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not line.strip().startswith("#"):
            yield line.strip(), f"{path}, line {number}"


class _Reader:
    def __init__(self, path: Path) -> None:
        self._homes = [path.parent]  # that a relative path may start from; `dir` changes the server's
        self._files = 0

    def _find(self, name: str) -> Path:
        paths = [home / name for home in self._homes]
        return next((path for path in paths if glob.glob(str(path)) or os.access(path, os.F_OK)), paths[-1])  # noqa: PTH207

    def _included(self, directive: Directive, parents: tuple[Path, ...]) -> Iterator[Directive]:
        path = self._find(directive.words[0])
        is_pattern = bool(set(directive.words[0]) & set("*?["))
        for file in map(Path, sorted(glob.glob(str(path)))) if is_pattern else [path]:  # noqa: PTH207
            self._files += 1
            if not os.access(file, os.F_OK):
                raise UsageError(f"{directive.place}: it includes {file}, which is not there; mend the path")
            if any(map(file.samefile, parents)) or self._files > MOST_FILES:
                raise UsageError(f"{directive.place}: {file} is included again and again; remove this line")
            yield from self.directives(file, parents)

    def directives(self, path: Path, parents: tuple[Path, ...] = ()) -> Iterator[Directive]:
        """No message quotes a line, which may hold a password."""
        for line, place in _lines(path, "redis.conf"):
            name, *words = _split(line, place)
            if not DIRECTIVE_NAME.fullmatch(name):
                raise UsageError(f"{place}: expected a directive and its value, with a plain space, as in `hz 10`")
            directive = Directive(name.lower(), tuple(words), place)
            if directive.name == "dir" and words:
                self._homes.insert(0, self._homes[0] / words[0])
            if directive.name == "include" and len(words) == 1:
                yield from self._included(directive, (*parents, path))
            else:
                yield directive

    def with_whole_path(self, directive: Directive) -> Directive:
        if directive.name not in ("loadmodule", "aclfile") or not any(directive.words[:1]):
            return directive
        return Directive(directive.name, (str(self._find(directive.words[0])), *directive.words[1:]), directive.place)


def read_conf(path: Path) -> list[Directive]:
    reader = _Reader(path)
    directives = list(reader.directives(path))  # the server opens modules and the ACL file when it has read them all
    return [reader.with_whole_path(directive) for directive in directives]


def read_acl_file(path: Path) -> Iterator[Directive]:
    """Its lines are `user` directives, in which quotes mean nothing."""
    for line, place in _lines(path, "file of ACL users"):
        name, *words = line.split()
        if name != "user" or not words:
            raise UsageError(f"{place}: expected `user NAME RULES`, as ACL SAVE writes it")
        yield Directive(name, tuple(words), place)
