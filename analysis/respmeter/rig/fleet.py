"""Drives the generators of a run as one: they connect first, start at one instant, and their records are merged."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from respmeter.results import merging
from respmeter.results.merging import Fields
from respmeter.results.model import Share, Skew
from respmeter.results.records import Start, Summary
from respmeter.rig import clocks
from respmeter.rig.generator import PATIENCE, Generator
from respmeter.rig.host import Host

# Every question to another machine costs CPU there, so they are rare. A generator's pipe holds this many slices.
POLL_SECONDS = 2
SLICES_IN_PIPE = 8
LEAST_NOTICE = 0.02


@dataclass(frozen=True)
class Burst:
    seconds: float
    finished: bool


class Fleet:
    def __init__(self, server_host: Host) -> None:
        self.generators: list[Generator] = []
        self.shares: list[Share] = []  # of the last test that ended
        self.skew: Skew | None = None
        self._server_host = server_host
        self._merged: list[Fields] = []
        self._offsets: dict[Host, clocks.Offset] = {}
        self._timeline = merging.Timeline("")
        self._start: Fields = {"slice": POLL_SECONDS}

    @property
    def records(self) -> str:
        if len(self.generators) == 1:
            return "".join(self.generators[0].lines)
        return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in self._merged)

    def kill(self) -> None:
        for generator in self.generators:
            generator.host.kill(generator.pid)

    def _listen(self, kind: str, poll: float) -> Iterator[None]:
        """Gives way every `poll` seconds, until each generator has written a record of this type."""
        waiting = self.generators
        while waiting := [one for one in waiting if not one.listen(kind, poll if one is waiting[0] else 0)]:
            yield

    def _await(self, kind: str) -> list[list[Fields]]:
        for _ in self._listen(kind, min(POLL_SECONDS, SLICES_IN_PIPE * self._start["slice"])):
            pass
        return [generator.take() for generator in self.generators]

    def await_ready(self) -> Start:
        """Until the next test is connected and warm."""
        starts = [records[-1] for records in self._await("start")]
        for generator, start in zip(self.generators, starts, strict=True):
            generator.patience = PATIENCE + start["warmup"] + start["slice"]
        self._merged.append(start := merging.merge_starts(starts))
        self._start, self._timeline, self.skew = start, merging.Timeline(start["test"]), None
        self._await("ready")
        hosts = {self._server_host, *(generator.host for generator in self.generators)}
        self._offsets = {host: clocks.measure(host) for host in hosts}
        return Start.model_validate(start)

    def _order(self, line: str) -> None:
        if len(self.generators) == 1:
            self.generators[0].tell(line)
            return
        offsets = [self._offsets[generator.host] for generator in self.generators]
        # Time enough for every order to take several times as long as the quickest question did.
        instant = time.time() + LEAST_NOTICE + 8 * sum(offset.error for offset in offsets)
        for generator, offset in zip(self.generators, offsets, strict=True):
            generator.tell(f"{line} at {instant + offset.ahead:.6f}")

    def _began(self, generator: Generator, record: Fields) -> float:
        """On this machine's clock."""
        return float(record["began"]) - self._offsets[generator.host].ahead

    def _merge_burst(self, heard: Sequence[list[Fields]]) -> None:
        """Each list has a generator's slices, and then the record that says when they began."""
        ran = [(one, records[-1]) for one, records in zip(self.generators, heard, strict=True) if records[:-1]]
        if len(self.generators) == 1 or not ran:
            return
        starts = [self._began(generator, closing) for generator, closing in ran]
        end = max(start + closing["seconds"] for start, (_, closing) in zip(starts, ran, strict=True))
        self._merged += self._timeline.add_burst([records[:-1] for records in heard], end - min(starts))
        errors = sorted(self._offsets[host].error for host in {generator.host for generator, _ in ran})
        spread = max(round(1000 * (max(starts) - min(starts)), 3), self.skew.ms if self.skew else 0)
        self.skew = Skew(ms=spread, error_ms=round(1000 * sum(errors[-2:]), 3) if len(errors) > 1 else 0)

    def _end_burst(self, heard: Sequence[list[Fields]]) -> Burst:
        self._merge_burst(heard)
        closings = [records[-1] for records in heard]
        return Burst(max(done["seconds"] for done in closings), all(done["finished"] for done in closings))

    def go(self, seconds: float | None = None) -> Burst:
        """Runs a burst, or the test to its end."""
        self._order("go" if seconds is None else f"go for {seconds}")
        return self._end_burst(self._await("done"))

    def follow(self) -> Iterator[None]:
        """Runs the test, and gives way once in each slice."""
        self._order("go")
        yield from self._listen("done", self._start["slice"])
        self._end_burst([generator.take() for generator in self.generators])

    def end_test(self) -> Summary:
        return self._conclude("next")

    def halt(self) -> Summary:
        """Ends the test now, and the generators with it."""
        return self._conclude(None)

    def _conclude(self, order: str | None) -> Summary:
        """The summary's `began` is on the server's clock, as the server's log is."""
        for generator in self.generators:
            generator.tell(order)
        heard = [[one for one in records if one["type"] != "done"] for records in self._await("summary")]
        pairs = [(generator, records[-1]) for generator, records in zip(self.generators, heard, strict=True)]
        for generator, summary in pairs:
            if summary["failure"]:
                raise generator.failure(f"respmeter-bench: {summary['failure']}")
        self._merge_burst(heard)
        began = min(self._began(*pair) for pair in pairs) + self._offsets[self._server_host].ahead
        merged = pairs[0][1] | {"began": began}
        if len(pairs) > 1:
            names, summaries = [generator.name for generator, _ in pairs], [summary for _, summary in pairs]
            merged = merging.merge_summaries(summaries, names, self._start["test"], self._timeline.seconds)
            self._merged.append(merged := merged | {"began": began})
        self.shares = [_share(generator, summary) for generator, summary in pairs if generator.name]
        return Summary.model_validate(merged)


def _share(generator: Generator, summary: Fields) -> Share:
    return Share(
        generator=generator.name,
        machine=generator.name.partition(" #")[0],
        ops=summary["ops"],
        seconds=summary["seconds"],
        busy=summary["generator"]["busy"],
        warnings=[warning["name"] for warning in summary["warnings"]],
    )
