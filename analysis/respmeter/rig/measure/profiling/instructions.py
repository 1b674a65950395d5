"""Counts the instructions of a server under Valgrind. Such a run is far slower than a real one, and tells no time."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

from respmeter import installed
from respmeter.errors import RunError
from respmeter.results.model import SERVER, ResultWarning, Window
from respmeter.rig.host.probes import CommandRefusedError
from respmeter.rig.load.generator import check_summary
from respmeter.rig.measure import audit
from respmeter.rig.measure.active_run import ActiveRun, Outcome, open_run
from respmeter.rig.measure.profiling import profiler
from respmeter.rig.preflight.resources import Resources
from respmeter.scenario.plan import PlannedRun

TRIAL_SECONDS = 0.2
MOST_INSTRUCTIONS = 60e6  # in a test: enough to dwarf the server's timer, and a second or two under Valgrind
# Work that goes by the clock would be a large and varying part of the count.
_STEADY = {"hz": "1", "activerehashing": "no"}
# What would let the clock decide how much work a side gets.
_LENGTH = {"-n", "--per-client", "--duration", "--warmup", "--ramp", "--ramp-clients"}

_FREE_SEED = ResultWarning(
    name="seed_not_fixed",
    message="The server did not load the library that fixes its hash seed, so its counts vary more.",
    remedy="Link it dynamically, and let a script that starts it keep $LD_PRELOAD.",
)


@cache
def open_fixed_seed() -> str:
    """A name for $LD_PRELOAD, which cannot quote a space in a path. It lasts as long as this process."""
    return f"/proc/{os.getpid()}/fd/{os.open(installed.fixed_seed_path(), os.O_RDONLY)}"


def has_fixed_seed(pids: set[int]) -> bool:
    with suppress(OSError):
        return all(installed.FIXED_SEED.encode() in Path(f"/proc/{pid}/maps").read_bytes() for pid in pids)
    return False


class InstructionCounter:
    def __init__(self, resources: Resources) -> None:
        """Raises UsageError if Valgrind is missing."""
        self._resources = resources
        self._host = host = resources.host
        self._valgrind = host.locate("valgrind")
        self._preload = host.call(open_fixed_seed)
        self._folder = host.make_folder()  # of Valgrind's pipes
        self._requests: dict[str, int] = {}  # by workload

    def _under_valgrind(self, planned: PlannedRun, *length: str) -> Resources:
        """Both sides of a round get the same hash seed, and each round another, so that no seed's luck decides."""
        resources, load = self._resources, self._resources.loads[planned.workload]
        checker, place = resources.checker, f"workloads.{planned.workload}"
        line = checker.check(place, [*length, *checker.split(place, load.arguments).without(_LENGTH).words])

        def prefix(node: str) -> Sequence[str]:
            return [
                *(
                    "env",
                    f"LD_PRELOAD={self._preload}",
                    f"RESPMETER_SEED={planned.repeat} {node} {resources.plan.seed}",
                ),
                *(self._valgrind.path, "--quiet", "--tool=callgrind", "--instr-atstart=no", "--trace-children=yes"),
                *("--callgrind-out-file=callgrind.%p", f"--vgdb-prefix={self._folder}/vgdb"),
            ]

        loads = {planned.workload: replace(load, arguments=line.arguments, files=line.files)}
        return replace(resources, loads=loads, server_prefix=prefix)

    def _tell(self, pids: set[int], *command: str) -> None:
        vgdb = [str(Path(self._valgrind.path).with_name("vgdb")), f"--vgdb-prefix={self._folder}/vgdb"]
        for pid in pids:
            done = self._host.run([*vgdb, "--max-invoke-ms=10", f"--pid={pid}", *command])
            if done.returncode:
                raise RunError(f"Valgrind did not answer: {done.stderr.strip()[-300:]}")

    def _start(self, run: ActiveRun) -> set[int]:
        run.prepare()
        backend = run.deployment.backend
        for endpoint, (name, value) in product(backend.primaries, _STEADY.items()):
            if all(name not in server.config for server in self._resources.plan.servers.values()):
                with suppress(CommandRefusedError):
                    self._host.ask(endpoint, "CONFIG", "SET", name, value)
        run.start_generators(())
        return profiler.pids_of(run.deployment, [SERVER])

    def _fitting_requests(self, workload: str, trial: Outcome) -> int:
        """For the heaviest test. As a power of two, it is mostly the same from one gate to the next."""
        tests = zip(trial.record.windows, trial.summaries, strict=True)
        heaviest = max((window.instructions or 1) / (summary.ops or 1) for window, summary in tests)
        test = self._resources.loads[workload].tests[0]
        fitting = max(1 << int(MOST_INSTRUCTIONS / heaviest + 1).bit_length() - 1, test.clients * test.pipeline)
        return min(fitting, int(test.requests)) if test.ended_by == "requests" and test.requests else fitting

    def _read_dump(self, run: ActiveRun, pid: int) -> int:
        dump = self._host.read_tail(f"{run.deployment.folder}/callgrind.{pid}.{len(run.windows) + 1}")
        if not (total := re.search(r"^totals: (\d+)", dump, re.MULTILINE)):
            raise RunError("Valgrind wrote no count; check that the temporary folder has room")
        return int(total[1])

    def _count_test(self, run: ActiveRun, pids: set[int]) -> None:
        backend, start = run.deployment.backend, run.generators.await_ready()
        before = backend.counters()
        self._tell(pids, *(["zero"] if run.windows else ["instrumentation", "on"]))
        run.generators.go()
        self._tell(pids, "dump")
        changes = audit.changes(before, backend.counters())
        counts = {name: count for name, count in changes.items() if not name.startswith("usec:")}
        check_summary(start, summary := run.generators.end_test())
        warnings = audit.audit(summary, counts, forks_planned=True, also_sent=set())
        warnings += [] if self._host.call(has_fixed_seed, pids) else [_FREE_SEED]
        total = sum(self._read_dump(run, pid) for pid in pids)
        run.summaries.append(summary)
        run.windows.append(
            Window(test=summary.test, usage={}, server_counts=counts, warnings=warnings, instructions=total)
        )

    def _run(self, planned: PlannedRun, *length: str) -> Outcome:
        with open_run(self._under_valgrind(planned, *length), planned) as run:
            with suppress(RunError), run.at_fault():
                pids = self._start(run)
                for _ in run.load.tests:
                    self._count_test(run, pids)
            return run.conclude()

    def count(self, planned: PlannedRun) -> Outcome:
        """Every run of a workload gets the same number of requests, which a trial before the first one sets."""
        if planned.workload not in self._requests:
            trial = self._run(planned, "--duration", str(TRIAL_SECONDS), "--drain", "30")
            if trial.record.failure:
                return trial
            self._requests[planned.workload] = self._fitting_requests(planned.workload, trial)
        return self._run(planned, "-n", str(self._requests[planned.workload]))
