"""A gate's verdict, from its rounds."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from respmeter.results.model import LINK_SATURATED, SATURATED, SERVER_SIDE, GateManifest, RunRecord
from respmeter.results.reader import Gate, Measurement
from respmeter.scenario.gate import BASELINE, CANDIDATE, SIDES, Case
from respmeter.scenario.metrics import CPU, MEMORY, P99, THROUGHPUT
from respmeter.stats.intervals import Estimate
from respmeter.stats.sequential import Design, Verdict

# A passing disturbance may saturate the generator in a round, which is then left out. More would bias the rest.
SPARE_ROUNDS = 2
SPARE_SHARE = 0.25
SMALLEST = 1e-9  # keeps a logarithm finite


def _memory(measurement: Measurement) -> float:
    usage = measurement.window.usage
    return sum(usage[role].memory_bytes or 0 for role in SERVER_SIDE if role in usage) / 1e6 or math.nan


VALUES: dict[str, Callable[[Measurement], float]] = {
    THROUGHPUT: lambda measurement: measurement.summary.ops_per_sec,
    CPU: lambda measurement: measurement.cpu_us_per_op(),
    MEMORY: _memory,
    P99: lambda measurement: measurement.histogram.percentile_ms(99),
}

Round = dict[tuple[str, str], Measurement]  # by side and test


@dataclass(frozen=True)
class Comparison:
    case: str
    test: str
    metric: str
    is_limit: bool  # the reference is an absolute limit, not the baseline
    reference: float
    change: Estimate  # of the candidate from the reference, as a fraction
    allowed: float  # the change that is still tolerated; negative where less is worse
    rounds: int
    verdict: Verdict
    one_of_several_tests: bool

    @property
    def candidate(self) -> float:
        """A median of its own would carry the drift between rounds, which the change does not."""
        return self.reference * (1 + self.change.value)

    @property
    def less_is_worse(self) -> bool:
        return self.metric == THROUGHPUT

    @property
    def detectable(self) -> float:
        """The regression at which, with this much noise, the bound would just have passed what is allowed."""
        bound = self.change.high if self.less_is_worse else self.change.low
        return abs((1 + self.allowed) * (1 + self.change.value) / (1 + bound) - 1)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    comparisons: list[Comparison]
    obstacles: list[str]  # why it could not measure
    left_out: int  # rounds
    design: Design

    def verdict_of(self, comparison: Comparison) -> Verdict:
        """Where the gate could not measure, none of its parts counts as passed."""
        return Verdict.UNMEASURED if self.obstacles else comparison.verdict

    def open_cases(self) -> set[str]:
        return {comparison.case for comparison in self.comparisons if comparison.verdict == Verdict.INCONCLUSIVE}


def _rounds(case: Case, tests: Sequence[str], measurements: Sequence[Measurement]) -> list[Round]:
    rounds: dict[int, Round] = defaultdict(dict)
    for measurement in measurements:
        run = measurement.run
        if run.workload == case.workload and run.setup == case.setups[run.server]:
            rounds[run.repeat][run.server, measurement.test] = measurement
    return [found for _, found in sorted(rounds.items()) if len(found) == len(SIDES) * len(tests)]


def _warns(found: Round, name: str) -> bool:
    return any(warning.name == name for measurement in found.values() for warning in measurement.warnings)


def _obstacles(case: Case, rounds: Sequence[Round], saturated: int) -> Iterator[str]:
    if saturated > SPARE_ROUNDS + SPARE_SHARE * len(rounds):
        yield (
            f"{case.name}: the generator was saturated in {saturated} of {len(rounds)} rounds, so they measure the "
            "generator. Give it a core of its own, or make the workload heavier for the server, as with a higher -P."
        )
    if any(_warns(found, LINK_SATURATED) for found in rounds):
        yield f"{case.name}: a network link was full, so the rounds measure the link. Use smaller values."
    if any(_warns(found, "count_mismatch") for found in rounds):
        yield f"{case.name}: the generator's counts disagree with the server's."
    for metric in (*case.tolerances, *case.limits):
        if any(math.isnan(VALUES[metric](run)) and run.summary.ops for found in rounds for run in found.values()):
            yield f"{case.name}: the server does not tell its {metric}."
    if any(not measurement.summary.ops for found in rounds for measurement in found.values()):
        yield f"{case.name}: a run completed no operation."


def _compare(
    case: Case,
    tests: Sequence[str],
    test: str,
    metric: str,
    limit: float | None,
    rounds: Sequence[Round],
    design: Design,
    time_is_up: bool,
) -> Comparison:
    sign = -1 if metric == THROUGHPUT else 1
    allowed = 0 if limit else sign * case.tolerances[metric]
    candidates = [max(SMALLEST, VALUES[metric](found[CANDIDATE, test])) for found in rounds]
    references = [limit or max(SMALLEST, VALUES[metric](found[BASELINE, test])) for found in rounds]
    worsening = [
        sign * math.log(candidate / reference) for candidate, reference in zip(candidates, references, strict=True)
    ]
    decision = design.decide(worsening, sign * math.log1p(allowed), time_is_up)
    estimate, used = decision.estimate, decision.rounds
    logs = estimate if sign > 0 else Estimate(-estimate.value, -estimate.high, -estimate.low)
    reference = limit or (float(np.median(references[:used])) if used else math.nan)
    change = logs.map(math.expm1)
    return Comparison(
        case.name, test, metric, bool(limit), reference, change, allowed, used, decision.verdict, len(tests) > 1
    )


def judge(
    manifest: GateManifest, runs: Sequence[RunRecord], measurements: Sequence[Measurement], time_is_up: bool
) -> Judgement:
    cases = manifest.gate.cases
    design = Design(
        sum(len(manifest.tests[case.workload]) * (len(case.tolerances) + len(case.limits)) for case in cases)
    )
    obstacles = [f"The {run.server} failed on {run.workload}: {run.failure}" for run in runs if run.failure]
    comparisons, left_out = [], 0
    for case in cases:
        tests = manifest.tests[case.workload]
        rounds = _rounds(case, tests, measurements)
        usable = [found for found in rounds if not _warns(found, SATURATED)]
        left_out += len(rounds) - len(usable)
        obstacles += _obstacles(case, rounds, len(rounds) - len(usable))
        rules = [*((metric, None) for metric in case.tolerances), *case.limits.items()]
        comparisons += [
            _compare(case, tests, test, *rule, usable, design, time_is_up) for test in tests for rule in rules
        ]

    verdicts = {comparison.verdict for comparison in comparisons}
    if left_out and time_is_up and not obstacles and any(not comparison.rounds for comparison in comparisons):
        obstacles.append("The generator was saturated in every round of a workload. Give it a core of its own.")
    if obstacles:
        verdict = Verdict.UNMEASURED
    else:
        verdict = next(worst for worst in (Verdict.FAIL, Verdict.INCONCLUSIVE, Verdict.PASS) if worst in verdicts)
    return Judgement(verdict, comparisons, obstacles, left_out, design)


def judge_stored(gate: Gate) -> Judgement:
    return judge(gate.manifest, gate.runs, gate.measurements, bool(gate.ending and gate.ending.time_is_up))
