"""Finds the examples in the manual."""

import re
import shlex
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from paths import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PROGRAMS = ("respmeter", "respmeter-bench")
_FENCED = re.compile(r"^```(\w*)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)
_SHELLS = ("", "sh", "bash", "console")
# Their arguments may name respmeter without running it.
_INSTALLERS = ("cd", "git", "pip", "pipx", "uv")


@dataclass(frozen=True)
class Shown:
    """A command, as the arguments of `respmeter`."""

    line: str
    words: list[str]
    output: str | None = None  # the file after >


def fenced(text, language):
    return [body for found, body in _FENCED.findall(text) if found == language]


def _arguments(words):
    return ["bench", *words[1:]] if words[0].endswith("-bench") else words[1:]


def _is_operator(word):
    return not word.strip("();<>|&")


def _commands_in(line):
    lexer = shlex.shlex(line, posix=False, punctuation_chars=True)  # which keeps quotes, so ';' is no operator
    lexer.whitespace_split = True
    words = list(lexer)
    for at, word in enumerate(words):
        lead = list(takewhile(lambda word: not _is_operator(word), reversed(words[:at])))
        if word.rpartition("/")[2] in PROGRAMS and not any(Path(word).name in _INSTALLERS for word in words[: at + 1]):
            assert all(re.fullmatch(r"\$|sudo|\w+=.*", word) for word in lead), f"cannot tell what runs in: {line}"
            own = list(takewhile(lambda word: not _is_operator(word), words[at:]))
            after = words[at + len(own) :]
            yield Shown(line, _arguments(shlex.split(" ".join(own))), after[1] if after[:1] == [">"] else None)


def commands(text):
    """Those in code blocks, which are there to be typed."""
    indented = _FENCED.sub(lambda block: re.sub("(?m)^", "    ", block[2]) if block[1] in _SHELLS else "", text)
    lines = re.findall(r"^ {4}\s*(.*respmeter.*)", re.sub(r"\\\n\s*", "", indented), re.MULTILINE)
    return [command for line in lines for command in _commands_in(line)]


def mentions(text):
    """Those within a sentence or a table, which may have placeholders and lack arguments."""
    spans = re.findall(r"`([^`]+)`", _FENCED.sub("", text))
    found = [(span, re.sub(r"[][]", "", span).split()) for span in spans]
    return [Shown(span, _arguments(words)) for span, words in found if words[1:] and words[0] in PROGRAMS]
