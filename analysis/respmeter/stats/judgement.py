"""A gate's verdict, from its rounds."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from respmeter.metrics import DISTURBANCES, LOST_WRITES, METRICS, UNDELIVERED, Metric
from respmeter.results.measurement import Measurement
from respmeter.results.model import (
    CORE_TAKEN,
    GENERATOR,
    LINK_SATURATED,
    SATURATED,
    SERVER_SIDE,
    GateManifest,
    RunRecord,
)
from respmeter.results.reader import Gate
from respmeter.scenario.gate import BASELINE, CANDIDATE, SIDES, Case
from respmeter.stats.estimators.sequential import Design
from respmeter.stats.figure import Estimate, Verdict
from respmeter.stats.sample import Sample

# A passing disturbance may saturate the generator in a round, which is then left out. More would bias the rest.
SPARE_ROUNDS = 2
SPARE_SHARE = 0.25
SMALLEST = 1e-9  # keeps a logarithm finite

Round = dict[tuple[str, str], Measurement]  # by side and test


@dataclass(frozen=True)
class Comparison:
    case: str
    test: str
    metric: Metric
    is_limit: bool  # the reference is an absolute limit, not the baseline
    reference: float
    change: Estimate  # of the candidate from the reference, as a fraction
    allowed: float  # the change that is still tolerated; negative where less is worse
    rounds: int
    verdict: Verdict
    one_of_several_tests: bool
    worst: float | None = None  # of the candidate's rounds, where each of them is held to the limit

    @property
    def worsening(self) -> Estimate:
        """The logarithm of the ratio, turned so that higher is worse."""
        logs = self.change.map(math.log1p)
        return Estimate(-logs.value, -logs.high, -logs.low) if self.less_is_worse else logs

    @property
    def candidate(self) -> float:
        """An estimate of its own would carry the drift between rounds, which the change does not."""
        return self.reference * (1 + self.change.value) if self.worst is None else self.worst

    @property
    def ratio(self) -> Estimate:
        return self.change.map(lambda change: 1 + change)

    @property
    def less_is_worse(self) -> bool:
        return self.metric.more_is_better

    @property
    def measurably_worse(self) -> bool:
        """Than the baseline, whatever the tolerance. It takes as much evidence as a FAIL does."""
        return not self.is_limit and (self.change.high < 0 if self.less_is_worse else self.change.low > 0)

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
    repeated: int = 0  # rounds that were disturbed, and so were played again
    disturbed: int = 0  # rounds that count though they were disturbed

    def verdict_of(self, comparison: Comparison) -> Verdict:
        """Where the gate could not measure, none of its parts counts as passed."""
        return Verdict.UNMEASURED if self.obstacles else comparison.verdict

    def worst_of(self, cases: Sequence[Case]) -> list[Case]:
        """Those that failed, or else the one that came out worst. None if the gate could not measure."""
        by_name = {case.name: case for case in cases}
        found = [one for one in self.comparisons if one.case in by_name and not self.obstacles]
        failed = [one for one in found if one.verdict == Verdict.FAIL]
        known = [one for one in found if one.change.known]
        worst = sorted(known, key=lambda one: one.change.value * (1 if one.less_is_worse else -1))[:1]
        chosen = [by_name[one.case] for one in failed or worst]
        return list({(case.workload, *case.setups.values()): case for case in chosen}.values())

    @property
    def clearest_regression(self) -> Comparison | None:
        """Of those that failed, or else that are undecided but surely worse, the one with the sharpest size."""
        worse = [
            one for one in self.comparisons if one.verdict == self.verdict != Verdict.PASS and one.measurably_worse
        ]
        return max(worse, key=lambda one: one.worsening.low / one.worsening.value, default=None)

    def open_cases(self) -> set[str]:
        return {comparison.case for comparison in self.comparisons if comparison.verdict == Verdict.INCONCLUSIVE}


def _rounds(case: Case, tests: Sequence[str], measurements: Sequence[Measurement]) -> list[Round]:
    rounds: dict[int, Round] = defaultdict(dict)
    for measurement in measurements:
        run = measurement.run
        alike = case.counts_instructions == (measurement.window.instructions is not None)
        if alike and run.workload == case.workload and run.setup == case.setups[run.server]:
            rounds[run.repeat][run.server, measurement.test] = measurement
    return [found for _, found in sorted(rounds.items()) if len(found) == len(SIDES) * len(tests)]


def _warns(found: Round, name: str) -> bool:
    return any(measurement.warns(name) for measurement in found.values())


def _is_disturbed(found: Round) -> bool:
    return any(_warns(found, name) for name in DISTURBANCES)


def _was_only_held_up(run: Measurement) -> bool:
    """Whether the generator had less to do than the server's side, but for the time that other programs took."""
    own = {role: load.busy - load.lost for role, load in run.window.loads.items()}
    return run.warns(CORE_TAKEN) and any(own.get(role, 0) > own.get(GENERATOR, 1) for role in SERVER_SIDE)


def _is_saturated(found: Round) -> bool:
    return any(run.warns(SATURATED) and not _was_only_held_up(run) for run in found.values())


def _set_aside(rounds: Sequence[Round], most: int) -> tuple[list[Round], list[Round]]:
    """The rounds that count, and the first disturbed ones. Later ones count, or a busy machine would get no verdict."""
    kept: list[Round] = []
    aside: list[Round] = []
    for found in rounds:
        (aside if len(aside) < most and _is_disturbed(found) else kept).append(found)
    return kept, aside


def _is_void(found: Round, metric: Metric) -> bool:
    """Only the baseline's counts: a candidate that cannot hold the baseline's rate must fail, not go unmeasured."""
    runs = Sample(run for (side, _), run in found.items() if side == BASELINE)
    return any(caveat.voids for caveat in runs.caveats(metric))


def _too_many(left_out: int, rounds: int) -> bool:
    return left_out > SPARE_ROUNDS + SPARE_SHARE * rounds


def _unknown_cost(metric: Metric, runs: Sequence[Measurement]) -> set[str]:
    """Why the candidate cannot be said to have kept a limit on a fault's cost."""
    causes = set()
    for run in (run for run in runs if run.run.server == CANDIDATE):
        causes |= {f"{step.name} was not done, since {step.missing}" for step in run.window.steps if step.missing}
        if metric is LOST_WRITES and not run.count("acknowledged") > 0:
            causes.add(
                "no write was counted as acknowledged; lost writes take -t durability, and a server that answers"
            )
        elif metric is LOST_WRITES and math.isnan(metric.value(run)):
            causes.add("the writes could not be read back, so it is unknown how many were lost")
        elif metric.unit == UNDELIVERED.unit and math.isnan(metric.value(run)):
            causes.add(f"{metric.title} are counted only by -t pubsub and -t stream")
        elif math.isnan(metric.value(run)):
            causes.add(f"the {metric.title} is unknown; it takes a fault, and a --duration that outlasts its effect")
    return causes


def _obstacles(case: Case, rounds: Sequence[Round], saturated: int) -> Iterator[str]:
    rules = [METRICS[name] for name in (*case.tolerances, *case.limits)]
    if _too_many(saturated, len(rounds)):
        yield (
            f"{case.name}: the generator was saturated in {saturated} of {len(rounds)} rounds, so they measure the "
            "generator. Give it a core of its own, or make the workload heavier for the server, as with a higher -P."
        )
    if any(_warns(found, LINK_SATURATED) for found in rounds):
        yield f"{case.name}: a network link was full, so the rounds measure the link. Use smaller values."
    if any(_warns(found, "count_mismatch") for found in rounds):
        yield f"{case.name}: the generator's counts disagree with the server's."
    runs = [run for found in rounds for run in found.values()]
    for metric in rules:
        if metric.of_fault:
            yield from (f"{case.name}: {cause}." for cause in _unknown_cost(metric, runs))
        elif any(math.isnan(metric.value(run)) and run.count("ops") for run in runs):
            yield f"{case.name}: its runs do not tell their {metric.title}."
        void = [found for found in rounds if _is_void(found, metric)]
        if metric.name in case.tolerances and _too_many(len(void), len(rounds)):
            cause = Sample(run for found in void for run in found.values()).caveats(metric)[0].text
            yield f"{case.name}: the baseline's {metric.title} is void in {len(void)} rounds, since {cause}."
    if any(not run.count("ops") for run in runs):
        yield f"{case.name}: a run completed no operation."


def _unseen_latency(case: Case, rounds: Sequence[Round], comparisons: Sequence[Comparison]) -> Iterator[str]:
    """A message that never arrived has no latency, so a candidate could pass by losing its slowest ones."""
    lossy = [
        test
        for found in rounds
        for (side, test), run in found.items()
        if side == CANDIDATE and run.warns(UNDELIVERED.name)
    ]
    for one in comparisons:
        at_stake = one.case == case.name and one.test in lossy and UNDELIVERED.name in one.metric.voided_by
        if at_stake and one.verdict == Verdict.PASS:
            yield (
                f"{case.name}: the candidate never delivered some messages, so its {one.metric.title} is only a lower "
                f"bound. Raise --drain, or judge the loss itself, as with --limit {UNDELIVERED.name}=0."
            )


def _hold_to_limit(
    case: Case, tests: Sequence[str], test: str, metric: Metric, rounds: Sequence[Round], design: Design
) -> Comparison:
    """One round over the limit fails. A write that was lost on a busy machine is lost too, so every round counts."""
    limit, values = case.limits[metric.name], Sample(found[CANDIDATE, test] for found in rounds).values(metric)
    worst = max(values.values(), default=math.nan)
    verdict = (
        Verdict.FAIL if worst > limit else Verdict.PASS if len(values) >= design.looks[0] else Verdict.INCONCLUSIVE
    )
    unknown = Estimate(math.nan)
    return Comparison(case.name, test, metric, True, limit, unknown, 0, len(values), verdict, len(tests) > 1, worst)


def _compare(
    case: Case,
    tests: Sequence[str],
    test: str,
    metric: Metric,
    limit: float | None,
    rounds: Sequence[Round],
    design: Design,
    time_is_up: bool,
) -> Comparison:
    sign = -1 if metric.more_is_better else 1
    allowed = 0 if limit else sign * case.tolerances[metric.name]
    rounds = [found for found in rounds if limit or not _is_void(found, metric)]
    baseline, candidate = (Sample(found[side, test] for found in rounds) for side in (BASELINE, CANDIDATE))
    references = baseline.values(metric)
    worsening = {
        number: sign * math.log(max(value, SMALLEST) / (limit or max(references[number], SMALLEST)))
        for number, value in candidate.values(metric).items()
        if limit or number in references
    }
    decision = design.decide([*worsening.values()], sign * math.log1p(allowed), time_is_up)
    estimate, used = decision.estimate, decision.rounds
    logs = estimate if sign > 0 else Estimate(-estimate.value, -estimate.high, -estimate.low)
    reference = limit or baseline.only([*worsening][:used]).estimate(metric).value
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
    if step := manifest.gate.step:
        design = Design(1, step.error_rate, step.indifference)
    if manifest.format == 1:  # its gates had no late looks, and keep their verdicts
        design = replace(design, late_looks=())
    obstacles = [f"The {run.server} failed on {run.workload}: {run.failure}" for run in runs if run.failure]
    comparisons, left_out, repeated, disturbed = [], 0, 0, 0
    for case in cases:
        tests = manifest.tests[case.workload]
        rounds = _rounds(case, tests, measurements)
        all_count = all(METRICS[name].of_fault for name in (*case.tolerances, *case.limits))
        kept, aside = _set_aside(rounds, 0 if all_count else design.looks[0])
        usable = [found for found in kept if all_count or not _is_saturated(found)]
        left_out += len(kept) - len(usable)
        obstacles += _obstacles(case, rounds, len(kept) - len(usable))
        if time_is_up and len(usable) < design.looks[0]:  # there was no time to repeat them
            usable += [found for found in aside if not _is_saturated(found)]
            left_out += sum(_is_saturated(found) for found in aside)
        else:
            repeated += len(aside)
        disturbed += sum(map(_is_disturbed, usable))
        rules = [
            (METRICS[name], limit) for name, limit in (*dict.fromkeys(case.tolerances).items(), *case.limits.items())
        ]
        comparisons += [
            _hold_to_limit(case, tests, test, metric, rounds, design)
            if metric.of_fault
            else _compare(case, tests, test, metric, limit, usable, design, time_is_up)
            for test in ([step.test] if step else tests)
            for metric, limit in rules
        ]
        obstacles += _unseen_latency(case, rounds, comparisons)

    verdicts = {comparison.verdict for comparison in comparisons}
    if left_out and time_is_up and not obstacles and any(not comparison.rounds for comparison in comparisons):
        obstacles.append("The generator was saturated in every round of a workload. Give it a core of its own.")
    if obstacles:
        verdict = Verdict.UNMEASURED
    else:
        verdict = next(worst for worst in (Verdict.FAIL, Verdict.INCONCLUSIVE, Verdict.PASS) if worst in verdicts)
    return Judgement(verdict, comparisons, obstacles, left_out, design, repeated, disturbed)


def judge_stored(gate: Gate) -> Judgement:
    return judge(gate.manifest, gate.runs, gate.measurements, bool(gate.ending and gate.ending.time_is_up))
