"""A command line for the generator, with what the generator says of it. The rig adds flags, and reads none."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from respmeter.errors import UsageError
from respmeter.results.generator.description import Description, InputFile
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.programs import Program


@dataclass(frozen=True)
class CommandLine:
    arguments: tuple[str, ...]
    tests: Sequence[Description] = ()
    files: Mapping[int, InputFile] = field(default_factory=dict)  # by index from the end, which after() keeps

    def after(self, *flags: str) -> "CommandLine":
        """The line's own flags come later, and so they win."""
        return replace(self, arguments=(*flags, *self.arguments))

    def words(self, copies: Mapping[str, str], tls: bool) -> list[str]:
        """For a machine that has these copies of files, and a connection with TLS or without."""
        words = list(self.arguments)
        for index, file in self.files.items():
            words[index] = words[index].removesuffix(file.path) + copies.get(file.path, file.path)
        return ["--no-tls-resume", *words] if not tls and any(test.tls_resume for test in self.tests) else words


@dataclass(frozen=True)
class GivenFlag:
    name: str
    value: str
    words: tuple[str, ...]


@dataclass(frozen=True)
class SplitLine:
    """A command line as the generator divides it."""

    flags: Sequence[GivenFlag]
    command: Sequence[str]

    @property
    def words(self) -> list[str]:
        return [*(word for flag in self.flags for word in flag.words), *self.command]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(flag.name for flag in self.flags))

    def value(self, name: str) -> str:
        return next((flag.value for flag in reversed(self.flags) if flag.name == name), "")

    def without(self, names: Collection[str]) -> "SplitLine":
        return replace(self, flags=[flag for flag in self.flags if flag.name not in names])

    def after(self, name: str, value: str) -> "SplitLine":
        return replace(self, flags=[GivenFlag(name, value, (name, value)), *self.flags])


@dataclass(frozen=True)
class Checker:
    host: Host
    generator: Program
    folder: str  # that file names are relative to

    def _ask(self, place: str, argv: Sequence[str]) -> str:
        done = self.host.run(argv, self.folder)
        if done.returncode:
            raise UsageError(f"{place}: {done.stderr.strip().removeprefix('respmeter-bench: ')}")
        return done.stdout

    def split(self, place: str, arguments: Sequence[str]) -> SplitLine:
        flags, at = [], 0
        for flag in json.loads(self._ask(place, [self.generator.path, "--split", *arguments])):
            flags.append(GivenFlag(flag["name"], flag["value"], tuple(arguments[at : at + flag["words"]])))
            at += flag["words"]
        return SplitLine(flags, arguments[at:])

    def check(self, place: str, arguments: Sequence[str], *assumed: str) -> CommandLine:
        """`assumed` stand in for flags that the rig will add."""
        argv = [self.generator.path, "--check", "--tls", "--insecure", *assumed, *arguments]
        tests = [Description.model_validate_json(line) for line in self._ask(place, argv).split("\n") if line]
        return CommandLine(tuple(arguments), tests, {file.argument - len(argv): file for file in tests[0].files})
