"""Rewrites one of memtier's commands as a native template that sends the same bytes."""

import re
from collections.abc import Sequence

from respmeter.errors import UsageError
from respmeter.words import split_words

# Wider than today's placeholders, so that a new one cannot change what an old command line sends.
_PLACEHOLDER_OPENING = re.compile(rb"_(?=_[a-z])|\{(?=tag\})")


def split_command(text: bytes) -> list[bytes]:
    """memtier quotes as redis-cli does."""
    if (words := split_words(text)) is None:
        raise _refusal(text, "a quote is not closed, or has no space after it; mend the quoting")
    if not words:
        raise _refusal(text, "it is empty; give a command, as in 'GET __key__'")
    return words


def native_words(words: Sequence[bytes]) -> list[str]:
    name = words[0]
    if b"__key__" in name or b"__data__" in name:
        raise _refusal(name, "a placeholder stands for the command's name; begin with a name, as in 'GET __key__'")
    templates = [_template(word) for word in words]
    if name.isdigit():  # the generator would take it for a count of repeats
        templates[0] += b"__empty__"
    return [_quote(template) for template in templates]


def _template(word: bytes) -> bytes:
    before, key, after = word.partition(b"__key__")
    if word == b"__data__":
        return word
    if not key and b"__data__" in word:
        raise _refusal(word, "__data__ is joined to other text; make it an argument of its own")
    if word == b";":
        return b";__empty__"
    return _literal(before) + key + _literal(after)


def _literal(text: bytes) -> bytes:
    return _PLACEHOLDER_OPENING.sub(rb"\g<0>__empty__", text)


def _quote(word: bytes) -> str:
    if re.fullmatch(rb"[!-~]+", word) and not re.search(rb"[\"']", word):
        return word.decode()
    escaped = re.sub(rb'["\\]', rb"\\\g<0>", word)
    return '"' + re.sub(rb"[^ -~]", lambda match: b"\\x%02x" % ord(match[0]), escaped).decode() + '"'


def _refusal(text: bytes, problem: str) -> UsageError:
    return UsageError(f"--command {text[:60].decode(errors='replace')!r}: {problem}")
