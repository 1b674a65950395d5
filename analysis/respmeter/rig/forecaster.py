"""What the finished runs tell about the coming ones: how long they will take, and at what rate."""

from collections import defaultdict
from collections.abc import Sequence

from respmeter.results.generator.records import Start, Summary
from respmeter.results.model import RunRecord
from respmeter.results.reader import Study, read_summaries
from respmeter.results.writer import RECORDS, RUNS
from respmeter.rig.load.capacity import LOW_SHARES
from respmeter.rig.load.steps import PAUSE
from respmeter.rig.preflight.resources import Resources

# For the first guess at the time left, until a workload has been timed.
GUESSED_RATE = 60_000
GUESSED_OVERHEAD = 0.2
GUESSED_KEYS_PER_SECOND = 1_000_000  # in a step


def _guess(test: Start) -> float:
    return test.warmup + (
        test.duration or (test.requests or 0) / (test.rps or GUESSED_RATE * float(test.pipeline**0.6))
    )


class Forecaster:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._seconds: dict[str, list[float]] = defaultdict(list)
        self._first_rates: dict[str, list[float]] = defaultdict(list)
        self._fixed_rates: dict[str, str] = {}

    def add(self, record: RunRecord, summaries: Sequence[Summary]) -> None:
        if record.failure:
            return
        self._seconds[record.workload].append(record.wall_seconds / (record.turns.runs if record.turns else 1))
        if record.repeat == 1:
            tests = self._resources.loads[record.workload].tests
            by_title = {test.test: test for test in tests}
            # With other clients beside it, a workload has one test, under a merged title.
            self._first_rates[record.workload] += [
                by_title.get(one.test, tests[0]).request_rate(one) for one in summaries
            ]

    def recall(self, study: Study) -> None:
        for run in study.runs:
            self.add(run, [] if run.failure else read_summaries(study.folder / RUNS / f"{run.number:04}" / RECORDS))
        for measurement in study.measurements:
            if measurement.offered.rps:
                self._fixed_rates[measurement.run.workload] = f"{measurement.offered.rps:.10g}"

    def rate_flags(self, workload: str) -> list[str] | None:
        """One rate for the whole study, from the first repeat. None if there is nothing to take it from."""
        load = self._resources.plan.workloads[workload]
        if not load.rate_from:
            return []
        if workload not in self._fixed_rates:
            if not (slowest := min(self._first_rates[load.rate_from], default=0)):
                return None
            self._fixed_rates[workload] = f"{float(f'{slowest * load.rate_share:.3g}'):.10g}"
        return ["--rps", self._fixed_rates[workload]]

    def expected_seconds(self, workload: str) -> float:
        if timed := self._seconds[workload]:
            return sum(timed) / len(timed)
        load, checked = self._resources.plan.workloads[workload], self._resources.loads[workload]
        filling = sum(_guess(test) for line in checked.prefills for test in line.tests)
        if load.steps:
            keys = max((footprint.keys for footprint in self._resources.footprints), default=0)
            return GUESSED_OVERHEAD + filling + len(load.steps) * (PAUSE + keys / GUESSED_KEYS_PER_SECOND)
        trials = len(LOW_SHARES) + 1.5 * load.capacity.halvings if load.capacity else 0
        longest = max(sum(map(_guess, line.tests)) for line in (checked, *checked.beside))
        return GUESSED_OVERHEAD + filling + (1 + trials) * longest
