"""Typed, checked access to the flags of one command line."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from respmeter.errors import UsageError
from respmeter.memtier.flags import REFUSED
from respmeter.memtier.parsing import scan

# strtoul takes leading blanks and a plus sign.
_NUMBER = r"\s*\+?([0-9]{1,20})"


@dataclass(frozen=True)
class Settings:
    values: Mapping[str, str]  # by long name; the last one given
    commands: tuple["Settings", ...] = ()  # each --command, with the flags that apply to it
    strays: int = 0  # words that belong to no flag

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def text(self, name: str, default: str = "") -> str:
        return self.values.get(name, default)

    def count(self, name: str, default: int = 0, *, low: int = 1, high: int = 10**18 - 1) -> int:
        if name not in self:
            return default
        match = re.fullmatch(_NUMBER, self.values[name])
        if not match or not low <= int(match[1]) <= high:
            raise self.malformed(name, f"a whole number from {low} to {high}")
        return int(match[1])

    def real(self, name: str, default: float, *, below: float = math.inf) -> float:
        if name not in self:
            return default
        try:
            number = float(self.values[name])
        except ValueError:
            number = math.nan
        if not 0 < number < below:
            raise self.malformed(name, "a number above 0" + (f" and below {below:.15g}" if below < math.inf else ""))
        return number

    def amount(self, name: str, *, most: float = 10**9) -> float:
        """A number that may be 0, as it is if the flag is absent."""
        try:
            number = float(self.text(name, "0"))
        except ValueError:
            number = math.nan
        if not 0 <= number <= most:
            raise self.malformed(name, f"a number from 0 to {most}")
        return number

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """The first choice is the default."""
        value = self.text(name, choices[0])
        if value not in choices:
            raise self.malformed(name, f"one of {', '.join(choices)}")
        return value

    def ratio(self, name: str, default: tuple[int, int]) -> tuple[int, int]:
        return self._pair(name, ":", "two whole numbers, not both 0, as in 1:10") if name in self else default

    def span(self, name: str) -> tuple[int, int]:
        """LOW-HIGH in either order; (0, 0) if the flag is absent."""
        ends = self._pair(name, "-", "LOW-HIGH with HIGH above 0, as in 10-100") if name in self else (0, 0)
        return min(ends), max(ends)

    def malformed(self, name: str, expected: str) -> UsageError:
        return UsageError(f"{name}: expected {expected}, not {self.values[name][:60]!r}")

    def refuse_together(self, *names: str) -> None:
        given = [name for name in names if name in self]
        if len(given) > 1:
            raise UsageError(f"{' and '.join(given)} exclude each other; give one of them")

    def _pair(self, name: str, separator: str, expected: str) -> tuple[int, int]:
        match = re.fullmatch(_NUMBER + separator + _NUMBER, self.values[name])
        if not match or not (int(match[1]) or int(match[2])):
            raise self.malformed(name, expected)
        return int(match[1]), int(match[2])


def read_settings(arguments: Sequence[str]) -> Settings:
    values: dict[str, str] = {}
    commands: list[dict[str, str]] = []
    strays = 0
    for given in scan(arguments):
        flag = given.flag
        if flag is None:
            strays += 1
        elif flag in REFUSED:
            raise UsageError(f"{flag.name} is not supported: {flag.help}")
        elif flag.name == "--command":
            commands.append({flag.name: given.value})
        elif flag.name in ("--command-ratio", "--command-key-pattern", "--command-is-read"):
            if not commands:
                raise UsageError(f"{flag.name}: no --command comes before it; put it after the one it applies to")
            commands[-1][flag.name] = given.value
        else:
            values[flag.name] = given.value
    return Settings(values, tuple(map(Settings, commands)), strays)
