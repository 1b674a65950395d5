"""Has the generator check a plan's workloads, and decides what depends on their descriptions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from respmeter.errors import UsageError
from respmeter.installed import GENERATOR
from respmeter.results.generator.description import Description
from respmeter.rig.host.interfaces import Host
from respmeter.rig.host.local import local_host
from respmeter.rig.preflight import prefill
from respmeter.rig.preflight.command_line import Checker, CommandLine
from respmeter.scenario.files import ScenarioFile
from respmeter.scenario.plan import Load, Plan

# Stands in for a rate that is yet to be measured. Nobody types it, so another in the description is the line's own.
ASSUMED_RATE = 29_999.875


@dataclass(frozen=True, kw_only=True)
class CheckedLoad(CommandLine):
    prefills: Sequence[CommandLine]
    beside: Sequence[CommandLine]

    @property
    def lines(self) -> list[CommandLine]:
        return [*self.prefills, self, *self.beside]

    @property
    def all_tests(self) -> list[Description]:
        return [test for line in self.lines for test in line.tests]

    @property
    def measured_tests(self) -> list[Description]:
        return [test for line in (self, *self.beside) for test in line.tests]

    @property
    def threads(self) -> int:
        return sum(max(test.threads for test in line.tests) for line in (self, *self.beside))


def _script_flags(host: Host, load: Load) -> list[str]:
    flags: list[str] = []
    folder = host.make_folder() if load.lua else ""
    for number, text in enumerate(load.lua, 1):
        host.write(path := f"{folder}/script-{number}.lua", text)
        flags += ["--script", path]
    return flags


def _assumed(parts: int, paced: bool) -> list[str]:
    return ["--part", f"1/{parts}", *(["--rps", str(ASSUMED_RATE)] if paced else [])]


def _check_first_line(checker: Checker, place: str, load: Load, parts: int) -> CommandLine:
    arguments = (*_script_flags(checker.host, load), *load.arguments)
    assumed = _assumed(parts, paced=bool(load.rate_from))
    if not load.steps:
        return checker.check(place, arguments, *assumed)
    with suppress(UsageError):  # a ramp may lack only its length
        if (line := checker.check(place, arguments, *assumed)).tests[0].ended_by in ("duration", "requests"):
            return line
    return checker.check(place, ("--duration", "24h", *arguments), *assumed)  # the load ends with the last step


def _check_rate(checker: Checker, place: str, load: Load, line: CommandLine, parts: int) -> None:
    if load.capacity and (
        load.rate_from
        or not line.tests[0].duration
        or checker.check(place, line.arguments, *_assumed(parts, paced=True)).tests[0].rps != ASSUMED_RATE
    ):
        raise UsageError(f"{place}.capacity: the search sets the rate, and needs --duration, the length of each trial")
    if load.rate_from and line.tests[0].rps != ASSUMED_RATE:
        raise UsageError(f"{place}: rate_from and --rps both set the rate; keep one")


def check(checker: Checker, plan: Plan, name: str, parts: int) -> CheckedLoad:
    """`parts` is the number of generators that will share each line."""
    place, load = f"workloads.{name}", plan.workloads[name]
    line = _check_first_line(checker, place, load, parts)
    _check_rate(checker, place, load, line, parts)
    if load.beside and (load.rate_from or load.capacity):
        raise UsageError(f"{place}: rate_from and capacity set the rate of one client; drop the others")
    beside = [checker.check(place, arguments, *_assumed(parts, paced=False)) for arguments in load.beside]
    tests = [test for one in (line, *beside) for test in one.tests]
    if (load.steps or load.events or load.capacity or beside) and len(tests) > 1 + len(beside):
        raise UsageError(
            f"{place}: steps, events, capacity and several clients go with one test; give each test its own workload"
        )
    if len({test.slice for test in tests}) > 1:
        raise UsageError(f"{place}: its clients differ in --slice, so their slices cannot be merged")
    gives_rate = any(other.rate_from == name for other in plan.workloads.values())
    if gives_rate and beside and any(test.follow_ups for test in tests):
        raise UsageError(f"{place}: rate_from cannot tell its clients' requests from cache-aside SETs; use --rps")
    is_copy = any(server.conf or server.rdb for server in plan.servers.values())
    if is_copy and any("MIGRATE" in test.commands for test in tests):
        raise UsageError(f"{place}: MIGRATE would have the copy write to another server; remove those commands")
    if load.prefill is None and all(server.rdb for server in plan.servers.values()):
        load = load.model_copy(update={"prefill": False})  # it would overwrite the snapshot's keys
    prefills = prefill.command_lines(checker, f"{place}.prefill", load, [line, *beside], plan.quick)
    seeded = [one.after("--seed", str(plan.seed)) for one in prefills]
    return CheckedLoad(line.arguments, line.tests, line.files, prefills=seeded, beside=beside)


def paced(file: ScenarioFile, plan: Plan, parts: int = 1) -> set[str]:
    """The names of the workloads that run at a set rate."""
    with local_host() as host:
        checker = Checker(host, host.locate(GENERATOR), str(file.path.parent.absolute()))
        return {
            name
            for name, load in plan.workloads.items()
            if _check_first_line(checker, f"workloads.{name}", load, parts).tests[0].paced
        }
