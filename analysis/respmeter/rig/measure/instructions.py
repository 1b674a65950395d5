"""Counts the instructions of a server under Valgrind. Such a run is far slower than a real one, and tells no time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from respmeter import installed
from respmeter.errors import RunError
from respmeter.results.model import SERVER, ResultWarning, Window
from respmeter.rig.host.probes import CommandRefusedError
from respmeter.rig.load.generator import check_summary
from respmeter.rig.measure import audit, profiler
from respmeter.rig.measure.active_run import ActiveRun, Outcome, open_run
from respmeter.rig.preflight.resources import Resources
from respmeter.scenario.plan import PlannedRun

TRANSLATING_SECONDS = 0.3  # for Valgrind to meet the code of a workload
TRIAL_SECONDS = 0.7
# What would let the clock decide how much work a side gets.
_LENGTH = {"-n", "--per-client", "--duration", "--warmup", "--ramp", "--ramp-clients"}

_FREE_SEED = ResultWarning(
    name="seed_not_fixed",
    message="The server did not load the library that fixes its hash seed, so its counts vary more.",
    remedy="Link it dynamically, and let a script that starts it keep $LD_PRELOAD.",
)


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
        self._preload = host.call(installed.fixed_seed_path)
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
        # The server's timer goes by the clock, so under Valgrind it would be a large and varying part of the count.
        for endpoint in backend.primaries if "hz" not in run.deployment.server.config else ():
            with suppress(CommandRefusedError):
                self._host.ask(endpoint, "CONFIG", "SET", "hz", "1")
        run.start_generators(())
        return profiler.pids_of(run.deployment, [SERVER])

    def _try_size(self, run: ActiveRun) -> int:
        """The requests that the slowest test gets through in a trial. As a power of two, it seldom varies."""
        pids, done = self._start(run), []
        for _ in run.load.tests:
            run.generators.await_ready()
            self._tell(pids, "instrumentation", "on")
            first = run.generators.go(TRANSLATING_SECONDS)
            done.append(first.ops if first.finished else run.generators.go(TRIAL_SECONDS).ops)
            run.generators.end_test()
        test = run.load.tests[0]
        fitting = max(1 << (min(done) or 1).bit_length() - 1, test.clients * test.pipeline)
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
        run.windows.append(
            Window(test=summary.test, usage={}, server_counts=counts, warnings=warnings, instructions=total)
        )

    def count(self, planned: PlannedRun) -> Outcome:
        """Every run of a workload gets the same number of requests, which a trial before the first one sets."""
        if planned.workload not in self._requests:
            with open_run(self._under_valgrind(planned, "--duration", "60"), planned) as run:
                with suppress(RunError), run.at_fault():
                    self._requests[planned.workload] = self._try_size(run)
                if run.failure:
                    return run.conclude()
        with open_run(self._under_valgrind(planned, "-n", str(self._requests[planned.workload])), planned) as run:
            with suppress(RunError), run.at_fault():
                pids = self._start(run)
                for _ in run.load.tests:
                    self._count_test(run, pids)
            return run.conclude()
