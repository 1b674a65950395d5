"""Turns a memtier_benchmark command line into one for respmeter-bench, so that the generator has one vocabulary.

It starts nothing. A flag that cannot be honoured is refused by name; one that is honoured with a difference
leaves a note.
"""

from respmeter.memtier.flags import HELP
from respmeter.memtier.parsing import wants_help
from respmeter.memtier.rewriting import first_pass, load_of, request_bytes, shortened, without
from respmeter.memtier.translation import Translation, translate

__all__ = [
    "HELP",
    "Translation",
    "first_pass",
    "load_of",
    "request_bytes",
    "shortened",
    "translate",
    "wants_help",
    "without",
]
