"""A command line for the generator, with what the generator says of it. The rig adds flags, and reads none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from respmeter.errors import UsageError
from respmeter.results.description import Description, InputFile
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
class Checker:
    host: Host
    generator: Program
    folder: str  # that file names are relative to

    def check(self, place: str, arguments: Sequence[str], *assumed: str) -> CommandLine:
        """`assumed` stand in for flags that the rig will add."""
        argv = [self.generator.path, "--check", "--tls", "--insecure", *assumed, *arguments]
        done = self.host.run(argv, self.folder)
        if done.returncode:
            raise UsageError(f"{place}: {done.stderr.strip().removeprefix('respmeter-bench: ')}")
        tests = [Description.model_validate_json(line) for line in done.stdout.split("\n") if line]
        return CommandLine(tuple(arguments), tests, {file.argument - len(argv): file for file in tests[0].files})
