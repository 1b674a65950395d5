"""One respmeter-bench in its driven mode."""

import time
from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from respmeter.errors import RunError
from respmeter.results.generator.records import Done, Event, Ready, Slice, Start, Summary
from respmeter.rig.daemons.daemon import describe_exit
from respmeter.rig.host.child import Launch
from respmeter.rig.host.interfaces import Host

# The generator has its own timeouts for a silent server. This one is for a silent generator.
PATIENCE = 120

Awaited = TypeVar("Awaited", bound=Event)
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Start | Ready | Slice | Done | Summary, Field(discriminator="type")])


class Generator:
    def __init__(self, host: Host, launch: Launch, name: str) -> None:
        """`name` tells it from others, and is empty for a lone one on this machine."""
        self.host = host
        self.name = name
        self.cores = launch.cores
        self.patience: float = PATIENCE
        self.lines: list[str] = []
        self._unwatched: list[Slice] = []
        self._log = launch.log
        self._unread: list[Event] = []
        self._last_heard = time.monotonic()
        self.pid = host.spawn(launch)

    def failure(self, cause: str) -> RunError:
        return RunError(f"{self.name}: {cause}" if self.name else cause)

    def _complaint(self) -> str:
        lines = [line for line in self.host.read_tail(self._log).splitlines() if line.startswith("respmeter-bench: ")]
        if lines:
            return lines[-1]
        status = self.host.exit_status(self.pid, wait=5)
        return f"respmeter-bench {'stopped early' if status is None else describe_exit(status)}"

    def tell(self, line: str | None) -> None:
        """None closes its input."""
        self._last_heard = time.monotonic()
        if line is None:
            self.host.close_input(self.pid)
        else:
            self.host.send(self.pid, line)

    def listen(self, kind: type[Event], seconds: float) -> bool:
        """Returns whether a record of this type has come by then."""
        lines, ended = self.host.receive_until(self.pid, f'{{"type":"{kind.model_fields["type"].default}"', seconds)
        try:
            records = [EVENT.validate_json(line) for line in lines]
        except ValidationError as error:
            # A generator that is killed may leave half a line.
            cause = self._complaint() if ended else f"respmeter-bench wrote a record that we cannot read: {error}"
            raise self.failure(cause) from error
        self._unread += records
        self._unwatched += [one for one in records if isinstance(one, Slice)]
        self.lines += [line for line, one in zip(lines, records, strict=True) if not isinstance(one, Ready | Done)]
        if ended:
            raise self.failure(self._complaint())
        if records:
            self._last_heard = time.monotonic()
        elif time.monotonic() > self._last_heard + self.patience:
            raise self.failure(f"respmeter-bench was silent for {self.patience:.0f} s")
        return bool(records) and isinstance(records[-1], kind)

    def new_slices(self) -> list[Slice]:
        """For those who watch. `take` has them all the same."""
        slices, self._unwatched = self._unwatched, []
        return slices

    def take(self, kind: type[Awaited]) -> tuple[list[Slice], Awaited]:
        """The slices since the last call, and the record that `listen` found after them."""
        (*before, last), self._unread = self._unread, []
        assert isinstance(last, kind)
        return [one for one in before if isinstance(one, Slice)], last


def check_summary(start: Start, summary: Summary) -> None:
    if summary.errors and not start.allow_errors:
        causes = (f"{one.message} {one.remedy}" for one in summary.warnings if one.name == "error_replies")
        raise RunError(f"{summary.test}: {next(causes, 'some replies were errors')}")
