"""A terminal's output as it stands in an issue, a Markdown file or a CI log, and the command lines above it."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from respmeter.results.imported import Figures

_MARGIN = re.compile(
    r"""^(?: \s | > | [-*+]\s | \d{1,3}[.)]\s | \#+\s | //\s  # a quotation, a list, a heading or a comment
    | \[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?Z?\]?\s  # a log's time
    | [\w.-]+[-_]\d+\s+\|\s  # Docker Compose's name of a container
    )*""",
    re.VERBOSE,
)
_MARKUP = re.compile(r"`+|\*\*|</?(?:pre|code|p|b|strong|details|summary)\b[^<>]*>|\\(?=[_=*#|<>().-])|\u200b")


def lines(text: str) -> Iterator[tuple[int, str]]:
    """Those that hold something, each with its number, without markup and with single spaces."""
    for number, line in enumerate(text.split("\n"), 1):
        for piece in re.split(r"<br ?/?>|\^M", line):
            if plain := " ".join(_MARGIN.sub("", html.unescape(_MARKUP.sub("", piece))).split()):
                yield number, plain


@dataclass(frozen=True)
class PastedFlag:
    spelling: str  # a pattern
    default: str = ""


class CommandLines:
    """Follows the flags that shape the load and that the output does not tell. The others may hold a password."""

    def __init__(self, program: str, flags: Mapping[str, PastedFlag]) -> None:
        self._program = re.compile(rf"(?:{program})(?:\.exe)?(?= -|$)")
        self._flags = flags
        self._unanswered: list[str] = []
        self._latest: list[str] = []
        self._continued = False

    def see(self, line: str) -> None:
        if self._continued:
            self._unanswered[-1] += f" {line}"
        elif found := self._program.search(line):
            self._unanswered.append(line[found.end() :])
        else:
            return
        self._continued = line.endswith("\\")

    def _settings(self, command: str) -> dict[str, str]:
        given = {
            name: found[-1]
            for name, flag in self._flags.items()
            if (found := re.findall(rf" (?:{flag.spelling})[ =]?[\"']?(\d[\d:-]*|[A-Z]:[A-Z])", command))
        }
        return {name: value for name, value in given.items() if value != self._flags[name].default}

    def of_result(self) -> dict[str, str]:
        """Below several commands, a result may be of any, so it gets only what they agree on."""
        self._latest, self._unanswered, self._continued = self._unanswered or self._latest, [], False
        first, *others = list(map(self._settings, self._latest)) or [{}]
        return {name: value for name, value in first.items() if all(one.get(name) == value for one in others)}


def repeats_note(figures: Sequence[Figures]) -> list[str]:
    """A page often sets two servers side by side, and only its prose says so."""
    kinds = [(one.test, str(one.settings)) for one in figures]
    note = "its results of one test count as repeats; if they are of different servers or flags, import each apart"
    return [note] * (len(set(kinds)) < len(kinds))
