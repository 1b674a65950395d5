"""Drives the generators of a run as one: they connect first, start at one instant, and their records are merged."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from respmeter.live.feed import PERIOD, Feed, Source
from respmeter.results.generator import merging
from respmeter.results.generator.records import Done, Event, Ready, Slice, Start, Summary
from respmeter.results.model import Share, Skew
from respmeter.rig.host.interfaces import Host
from respmeter.rig.load import clocks
from respmeter.rig.load.generator import PATIENCE, Generator
from respmeter.scenario.plan import PlannedRun

# Every question to another machine costs CPU there, so they are rare. A generator's pipe holds this many slices.
POLL_SECONDS = 2
SLICES_IN_PIPE = 8
LEAST_NOTICE = 0.02

Closing = TypeVar("Closing", Done, Summary)


class GeneratorGroup:
    def __init__(self, server_host: Host, expects_outage: bool = False) -> None:
        """Where an outage is expected, one that outlasts the test is a result."""
        self._expects_outage = expects_outage
        self._feed: Feed | None = None
        self._run: PlannedRun | None = None
        self._source: Source | None = None
        self.members: list[Generator] = []
        self.shares: list[Share] = []  # of the last test that ended
        self.skew: Skew | None = None
        self.corrections: dict[Host, clocks.Offset] = {}  # given to generators that time each other's messages
        self._server_host = server_host
        self._merged: list[Event] = []
        self._starts: list[Start] = []  # of a test that is connected, until await_ready
        self._offsets: dict[Host, clocks.Offset] = {}
        self._slice: float = POLL_SECONDS
        self._ready_since = time.monotonic()
        self._timeline: merging.Timeline  # from await_ready
        self.last_burst: Done  # from go or follow

    @property
    def records(self) -> str:
        if len(self.members) == 1:
            return "".join(self.members[0].lines)
        return "".join(record.model_dump_json(exclude_unset=True) + "\n" for record in self._merged)

    def report_to(self, feed: Feed | None, run: PlannedRun) -> None:
        """The feed gets the slices as they come, under the names of the run."""
        self._feed, self._run = feed, run

    def clock_error_ms(self) -> float | None:
        return round(1000 * clocks.error_since(self.corrections), 3) if self.corrections else None

    def kill(self) -> None:
        for generator in self.members:
            generator.host.kill(generator.pid)

    def _listen(self, kind: type[Event], poll: float) -> Iterator[None]:
        """Gives way every `poll` seconds, until each generator has written a record of this type."""
        waiting = self.members
        while waiting:
            waiting = [one for one in waiting if not one.listen(kind, poll if one is waiting[0] else 0)]
            slices = [one.new_slices() for one in self.members]
            if self._feed and self._source and any(slices):
                self._feed.add(self._source, slices)
            if waiting:
                yield

    def _await(self, kind: type[Event]) -> None:
        for _ in self._listen(kind, min(PERIOD if self._feed else POLL_SECONDS, SLICES_IN_PIPE * self._slice)):
            pass

    def await_connected(self) -> None:
        """Runs in turns connect one after another, so that none disturbs another's handshakes."""
        if not self._starts:
            self._await(Start)
            self._starts = [generator.take(Start)[1] for generator in self.members]

    def await_ready(self) -> Start:
        """Until the next test is connected and warm."""
        self.await_connected()
        starts, self._starts = self._starts, []
        for generator, start in zip(self.members, starts, strict=True):
            generator.patience = PATIENCE + start.warmup + start.slice
        self._merged.append(start := merging.merge_starts(starts) if len(starts) > 1 else starts[0])
        self._slice, self._timeline, self.skew = start.slice, merging.Timeline(start), None
        if self._feed and (run := self._run):
            self._source = Source(run.server, run.setup, run.workload, start.test)
            self._feed.begin(self._source)
        self._await(Ready)
        self._ready_since = time.monotonic()
        hosts = {self._server_host, *(generator.host for generator in self.members)}
        self._offsets = {host: clocks.measure(host) for host in hosts}
        return start

    def _order(self, line: str) -> None:
        if len(self.members) == 1:
            self.members[0].tell(line)
            return
        offsets = [self._offsets[generator.host] for generator in self.members]
        # Time enough for every order to take several times as long as the quickest question did.
        instant = time.time() + LEAST_NOTICE + 8 * sum(offset.error for offset in offsets)
        for generator, offset in zip(self.members, offsets, strict=True):
            generator.tell(f"{line} at {instant + offset.ahead:.6f}")

    def _take(self, kind: type[Closing]) -> tuple[list[list[Slice]], list[Closing]]:
        """Each generator's slices, and the record that closes them, with their times on the server's clock."""
        slices, closings = [], []
        for generator in self.members:
            own, closing = generator.take(kind)
            ahead = self._offsets[generator.host].ahead - self._offsets[self._server_host].ahead
            slices.append([one.model_copy(update={"time": one.time and round(one.time - ahead, 5)}) for one in own])
            closings.append(closing.model_copy(update={"began": closing.began - ahead}))
        return slices, closings

    def _merge_burst(self, slices: Sequence[list[Slice]], closings: Sequence[Done | Summary]) -> None:
        ran = {one: closing for one, own, closing in zip(self.members, slices, closings, strict=True) if own}
        if len(self.members) == 1 or not ran:
            return
        starts = [closing.began for closing in ran.values()]
        end = max(closing.began + closing.seconds for closing in ran.values())
        self._merged += self._timeline.add_burst(slices, end - min(starts))
        errors = sorted(self._offsets[host].error for host in {generator.host for generator in ran})
        spread = max(round(1000 * (max(starts) - min(starts)), 3), self.skew.ms if self.skew else 0)
        self.skew = Skew(ms=spread, error_ms=round(1000 * sum(errors[-2:]), 3) if len(errors) > 1 else 0)

    def _end_burst(self) -> Done:
        slices, closings = self._take(Done)
        self._merge_burst(slices, closings)
        self.last_burst = merging.merge(closings, self._timeline.start, test=self._timeline.start.test)
        return self.last_burst

    def go(self, seconds: float | None = None) -> Done:
        """Runs a burst, or the test to its end."""
        self._order("go" if seconds is None else f"go for {seconds}")
        self._await(Done)
        return self._end_burst()

    def follow(self) -> Iterator[None]:
        """Runs the test, and gives way once in each slice."""
        self._order("go")
        yield from self._listen(Done, self._slice)
        self._end_burst()

    def end_test(self) -> Summary:
        return self._conclude("next")

    def halt(self) -> Summary:
        """Ends the test now, and the generators with it."""
        return self._conclude(None)

    def _conclude(self, order: str | None) -> Summary:
        """The summary's `began` is on the server's clock, as the server's log is."""
        for generator in self.members:
            generator.patience += time.monotonic() - self._ready_since  # to read writes back, as long as they took
            generator.tell(order)
        self._await(Summary)
        slices, summaries = self._take(Summary)
        pairs = list(zip(self.members, summaries, strict=True))
        for generator, summary in pairs:
            if summary.failure and not (self._expects_outage and summary.ended_in_gap):
                raise generator.failure(f"respmeter-bench: {summary.failure}")
        self._merge_burst(slices, summaries)
        self.shares = [_share(generator, summary) for generator, summary in pairs if generator.name]
        if len(summaries) == 1:
            return summaries[0]
        merged = merging.merge_summaries(summaries, [generator.name for generator in self.members], self._timeline)
        self._merged.append(merged)
        return merged


def _share(generator: Generator, summary: Summary) -> Share:
    return Share(
        generator=generator.name,
        machine=generator.name.partition(" #")[0],
        ops=summary.ops,
        seconds=summary.seconds,
        busy=summary.generator.busy,
        warnings=[warning.name for warning in summary.warnings],
    )
