"""Which cases of two results can be set against each other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from respmeter.stats.sample import Sample


@dataclass(frozen=True)
class Match:
    name: str
    a: Sample
    b: Sample


def _label(case: Sample, key: str) -> str:
    return str(case.first.labels[key] or "")


def by_name(ours: Sequence[Sample], theirs: Sequence[Sample], with_server: bool) -> list[Match]:
    """For two studies. A lone server on each side is matched whatever its name."""

    def key(case: Sample) -> tuple[str, ...]:
        return tuple(_label(case, name) for name in ("server",) * with_server + ("setup", "workload", "test"))

    others = {key(case): case for case in theirs}
    pairs = [Match(", ".join(key(case)), case, others[key(case)]) for case in ours if key(case) in others]
    return sorted(pairs, key=lambda pair: key(pair.a)[-2:])


def _commands(case: Sample) -> frozenset[str]:
    return frozenset(case.first.test.upper().split("+"))


def _settings(case: Sample, other: Sample) -> Mapping[str, str]:
    """As far as they can be compared with the other's: in a tool's own words if both are in those."""
    offered = case.offered
    if offered.settings and other.offered.settings:
        return offered.settings
    return {"connections": str(offered.connections), "pipeline": str(offered.pipeline)} if offered.connections else {}


def by_test(ours: Sequence[Sample], theirs: Sequence[Sample]) -> list[Match]:
    """Where a side has no scenario, and so no setup. Among several workloads, names decide, and then settings."""
    sides = []
    for test in dict.fromkeys(map(_commands, ours)):
        found = [(a, b) for a in ours if _commands(a) == test for b in theirs if _commands(b) == test]
        lone = min(len({_label(pair[side], "workload") for pair in found}) for side in (0, 1)) == 1
        sides += (
            [(a, b) for a, b in found if _label(a, "workload") == _label(b, "workload")]
            or [(a, b) for a, b in found if _settings(a, b) and _settings(a, b) == _settings(b, a)]
            or (found if lone else [])
        )

    def name(a: Sample, b: Sample) -> str:
        """Only what tells it from the other cases of its result."""
        words = [
            _label(case, part)
            for part in ("server", "setup", "workload")
            for case, cases in ((a, ours), (b, theirs))
            if len({_label(other, part) for other in cases}) > 1
        ]
        return ", ".join([*dict.fromkeys(words), a.first.test])

    return [Match(name(a, b), a, b) for a, b in sides]


def load_differences(pairs: Sequence[Match]) -> Iterator[str]:
    """Among what by_test() has matched."""
    for pair in pairs:
        ours, theirs = _settings(pair.a, pair.b), _settings(pair.b, pair.a)
        if not (ours and theirs):
            yield "The files name no flags. Tests are matched by name: check that the load was equal."
        elif differences := [
            f"{name} is {ours.get(name, 'unset')} in A and {theirs.get(name, 'unset')} in B"
            for name in {**ours, **theirs}
            if ours.get(name) != theirs.get(name)
        ]:
            yield f"The load of {pair.name} differs: {'; '.join(differences)}."
