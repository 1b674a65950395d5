"""The variants of a study: their names, and which of them the others are compared with."""

from collections.abc import Sequence
from dataclasses import dataclass

from respmeter.errors import UsageError
from respmeter.scenario.setups import Setup
from respmeter.scenario.tables.schema import Report

VariantKey = tuple[str, str]  # a server and a setup, as they are stored


def _spellings(setup: str) -> set[str]:
    parsed = Setup.parse(setup)
    both_ends = "+".join([parsed.server, *parsed.options])
    return {setup, parsed.label, *[both_ends] * (parsed.client == parsed.server)}


@dataclass(frozen=True)
class Variants:
    servers: Sequence[str]
    setups: Sequence[str]
    workloads: Sequence[str]
    settings: Report

    @property
    def keys(self) -> list[VariantKey]:
        return [(server, setup) for server in self.servers for setup in self.setups]

    def label(self, server: str, setup: str) -> str:
        if len(self.setups) == 1:
            return server
        return Setup.parse(setup).label + f" on {server}" * (len(self.servers) > 1)

    def _chosen(self) -> tuple[str | None, str | None, str | None]:
        """The server, setup and workload that the baseline's name gives, as far as it does."""
        if not (name := self.settings.baseline):
            return None, None, None
        if name in self.servers:
            return name, None, None
        for server, setup in self.keys:
            if name.lower() in _spellings(setup):
                return None, setup, None
            if name in {f"{spelling} on {server}" for spelling in _spellings(setup)}:
                return server, setup, None
        workloads = self.workloads if self.settings.across == "workloads" else ()
        if name in workloads:
            return None, None, name
        names = ", ".join(map(repr, [*(self.label(*key) for key in self.keys), *workloads]))
        raise UsageError(f"there is no {name!r} to take as the baseline; expected one of {names}")

    def reference(self) -> tuple[VariantKey, str | None]:
        """The study's baseline, with its workload if one was named. Raises UsageError for an unknown name."""
        server, setup, workload = self._chosen()
        return (server or self.servers[0], setup or self.setups[0]), workload

    def baseline(self, server: str, setup: str) -> VariantKey | None:
        """Of one variant. Where it can, it differs from that variant in one thing only."""
        named_server, named_setup, _ = self._chosen()
        first = self.reference()[0]
        nearest = first if named_server and named_setup else (first[0], setup) if named_server else (server, first[1])
        return next((key for key in (nearest, first) if key != (server, setup)), None)
