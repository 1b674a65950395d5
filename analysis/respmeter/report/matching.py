"""Which cases of two results can be set against each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from respmeter.report import phrases
from respmeter.report.cases import Case
from respmeter.results.imported import Imported
from respmeter.results.reader import Measurement, Study


@dataclass(frozen=True)
class Pair:
    name: str
    a: Case
    b: Case


def by_name(ours: Sequence[Case], theirs: Sequence[Case], with_server: bool) -> list[Pair]:
    """For two studies. A lone server on each side is matched whatever its name."""

    def key(case: Case) -> tuple[str, ...]:
        return case.server if with_server else "", case.setup, case.workload, case.test

    others = {key(case): case for case in theirs}
    pairs = [Pair(", ".join(filter(None, key(case))), case, others[key(case)]) for case in ours if key(case) in others]
    return sorted(pairs, key=lambda pair: (pair.a.workload, pair.a.test))


def _commands(case: Case) -> frozenset[str]:
    return frozenset(case.test.upper().split("+"))


def _settings(case: Case, other: Case) -> dict[str, str]:
    """As far as they can be compared with the other's."""
    run = case.runs[0]
    if isinstance(run, Measurement):
        return {"connections": str(run.start.clients), "pipeline": str(run.start.pipeline)}
    settings = run.run.figures.settings
    if not isinstance(other.runs[0], Measurement):
        return settings
    threads, clients, pipeline = (settings.get(name, "") for name in ("threads", "clients", "pipeline"))
    known = threads.isdecimal() and clients.isdecimal()
    return {"connections": str(int(threads) * int(clients)), "pipeline": pipeline} if known else {}


def _differences(a: Case, b: Case) -> list[str]:
    ours, theirs = _settings(a, b), _settings(b, a)
    return [
        f"{name} is {ours.get(name, 'unset')} in A and {theirs.get(name, 'unset')} in B"
        for name in (ours | theirs if ours and theirs else ())
        if ours.get(name) != theirs.get(name)
    ]


def by_test(ours: Sequence[Case], theirs: Sequence[Case]) -> list[Pair]:
    """Where a side is imported, and so has no setup. Among several workloads, names decide, and then settings."""
    sides = []
    for test in dict.fromkeys(map(_commands, ours)):
        found = [(a, b) for a in ours if _commands(a) == test for b in theirs if _commands(b) == test]
        lone = min(len({pair[side].workload for pair in found}) for side in (0, 1)) == 1
        sides += (
            [(a, b) for a, b in found if a.workload == b.workload]
            or [(a, b) for a, b in found if _settings(a, b) and _settings(a, b) == _settings(b, a)]
            or (found if lone else [])
        )

    def name(a: Case, b: Case) -> str:
        """Only what tells it from the other cases of its result."""
        words = [
            getattr(case, part)
            for part in ("server", "setup", "workload")
            for case, cases in ((a, ours), (b, theirs))
            if len({getattr(other, part) for other in cases}) > 1
        ]
        return ", ".join([*dict.fromkeys(words), a.test])

    return [Pair(name(a, b), a, b) for a, b in sides]


def _tool(result: Study | Imported) -> str:
    return "respmeter" if isinstance(result, Study) else phrases.listing(sorted(set(result.manifest.tools.values())))


def _doubts(a: Study | Imported, b: Study | Imported, pairs: Sequence[Pair]) -> Iterator[str]:
    yield "Imported files name no machine, no server version and no CPU time, so those could not be compared."
    if _tool(a) != _tool(b):
        yield f"A was measured by {_tool(a)} and B by {_tool(b)}, so a change may be the generator's, not the server's."
    for pair in pairs:
        if not (_settings(pair.a, pair.b) and _settings(pair.b, pair.a)):
            yield "The files name no flags. Tests are matched by name: check that the load was equal."
        elif differences := _differences(pair.a, pair.b):
            yield f"The load of {pair.name} differs: {'; '.join(differences)}."


def doubts(a: Study | Imported, b: Study | Imported, pairs: Sequence[Pair]) -> list[str]:
    """About what by_test() has matched."""
    return list(dict.fromkeys(_doubts(a, b, pairs)))
