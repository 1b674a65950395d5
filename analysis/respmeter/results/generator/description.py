"""What `respmeter-bench --check` says that a command line will do. docs/records.md describes the fields."""

import re

from respmeter.results.generator.records import Start, Summary
from respmeter.results.model import Record, ResultWarning


class KeyTemplate(Record):
    template: str
    keys: float | None  # None if they cannot be listed
    string: bool
    lookup: bool = False


class InputFile(Record):
    role: str
    path: str
    argument: int  # its index in argv


class Need(Record):
    name: str
    database: int
    stream: str = ""  # of a group


class Needs(Record):
    """What a capture takes for granted of its server."""

    scripts: tuple[Need, ...] = ()
    functions: tuple[Need, ...] = ()
    groups: tuple[Need, ...] = ()
    keys: tuple[Need, ...] = ()  # a sample


class Description(Start):
    """The `plan` record of one test."""

    sends: list[list[str]]
    reads: list[KeyTemplate]
    writes: list[KeyTemplate]
    files: list[InputFile]
    tls_resume: bool
    ended_by: str
    requests_per_job: float
    follow_ups: bool
    needs: Needs = Needs()
    warnings: tuple[ResultWarning, ...] = ()

    def request_rate(self, summary: Summary) -> float:
        """What a run of this test reached, in the unit of --rps: with error replies, and without follow-up SETs."""
        answered = summary.jobs * self.requests_per_job if self.follow_ups else summary.ops
        return (answered + summary.errors) / summary.seconds


def bytes_of(word: str) -> bytes:
    """Of a word in `sends` in which nothing varies."""
    return re.sub(rb"\\x(..)", lambda escape: bytes.fromhex(escape[1].decode()), word.encode())
