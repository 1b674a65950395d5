"""Seeded simulations of the gate's error rates, and its verdicts on made-up rounds."""

from collections import Counter
from itertools import count

import numpy as np
import pytest
from scipy import stats

from benchmark.synthetic import Truth, add_run, environment
from paths import ROOT
from respmeter.errors import UsageError
from respmeter.report.gate import verdict
from respmeter.results.model import Ending, GateManifest, ProcessLoad
from respmeter.results.reader import read_gate
from respmeter.results.writer import Writer
from respmeter.rig.preflight.workloads import paced
from respmeter.scenario import files
from respmeter.scenario.gate import GateFlags, Side, make_gate_plan
from respmeter.scenario.plan import Overrides, PlannedRun
from respmeter.stats.estimators import ranks
from respmeter.stats.estimators.sequential import Design, Verdict
from respmeter.stats.judgement import judge_stored

TOLERANCE = 0.05
GATES = 1500
SIDES = {"baseline": Side("a"), "candidate": Side("b")}
NOISES = {
    "normal": lambda random, size: random.normal(0, 0.025, size),
    "wild": lambda random, size: 0.02 * random.standard_t(1.5, size),
}


def simulate(slowdown, noise, comparisons=1, gates=GATES, looks=4):
    random, design = np.random.default_rng(7), Design(comparisons)
    rounds = slowdown + NOISES[noise](random, (gates, comparisons, design.looks[looks - 1] + 20))
    return [[design.decide(list(series), TOLERANCE, time_is_up=True) for series in gate] for gate in rounds]


@pytest.mark.parametrize("noise", NOISES)
def test_a_slowdown_exactly_on_the_tolerance_fails_or_passes_at_most_one_time_in_twenty(noise):
    verdicts = Counter(decision.verdict for (decision,) in simulate(TOLERANCE, noise, looks=6))
    assert 0.01 < verdicts[Verdict.FAIL] / GATES <= 0.05
    assert 0.01 < verdicts[Verdict.PASS] / GATES <= 0.05


def test_the_rate_of_false_failures_holds_over_many_comparisons():
    gates = simulate(TOLERANCE, "normal", comparisons=8, gates=600)
    assert np.mean([any(decision.verdict == Verdict.FAIL for decision in gate) for gate in gates]) <= 0.05


@pytest.mark.parametrize(("slowdown", "expected"), [(0, Verdict.PASS), (0.1, Verdict.FAIL)])
def test_clear_cases_are_decided_rightly_and_early(slowdown, expected):
    decisions = [decision for (decision,) in simulate(slowdown, "normal", gates=200)]
    assert {decision.verdict for decision in decisions} == {expected}
    assert np.median([decision.rounds for decision in decisions]) == Design(1).looks[0]


def balanced(rounds):
    return [sign * size for size in np.random.default_rng(1).uniform(size=rounds // 2) for sign in (-1, 1)]


def test_a_noisy_series_need_not_wait_for_the_end_of_its_time():
    design = Design(1)
    values = balanced(design.looks[3]) + [-1.0] * design.looks[3]
    assert design.decide(values[:-1], 0, time_is_up=False).verdict == Verdict.INCONCLUSIVE
    decision = design.decide(values, 0, time_is_up=False)
    assert (decision.verdict, decision.rounds) == (Verdict.PASS, 2 * design.looks[3])


def test_the_late_looks_are_paid_for_by_the_last_one():
    values = balanced(700)
    found = Design(1).decide(values, 0, time_is_up=True).estimate
    assert found == ranks.hodges_lehmann(values, 0.01 * 0.4, 0.01 * 0.4)


def test_a_gate_of_format_1_is_judged_by_the_looks_that_it_had():
    assert len(judge_stored(read_gate(ROOT / "analysis/tests/samples/format-1/gate")).design.looks) == 4


def test_no_look_comes_before_the_test_can_reach_its_level():
    design = Design(4)
    first = design.looks[0]
    assert 0.5**first <= design.fail_level < 0.5 ** (first - 1)
    assert design.decide([-1.0] * (first - 1), TOLERANCE, time_is_up=True).verdict == Verdict.INCONCLUSIVE
    assert design.decide([1.0] * first, TOLERANCE, time_is_up=False).verdict == Verdict.FAIL


@pytest.mark.parametrize("size", [8, 25, 260])
def test_the_bounds_are_where_the_signed_rank_test_turns(size):
    values = np.random.default_rng(size).normal(size=size)
    estimate = ranks.hodges_lehmann(values, 0.005, 0.02)
    method = "exact" if size <= ranks.LARGEST_EXACT else "asymptotic"

    def chance(centre, side):
        return stats.wilcoxon(values - centre, alternative=side, method=method, correction=True).pvalue

    assert chance(estimate.low - 1e-9, "greater") <= 0.005 < chance(estimate.low + 1e-9, "greater")
    assert chance(estimate.high + 1e-9, "less") <= 0.02 < chance(estimate.high - 1e-9, "less")


def plan_gate(workload, **flags):
    return make_gate_plan(
        files.load("gate"), Overrides(workloads=workload, setups=["plain"]), GateFlags(SIDES, **flags), paced
    )


@pytest.fixture
def judged(tmp_path):
    def make(candidate, rounds=12, workload="strings", **flags):
        plan, gate = plan_gate([workload], **flags)
        found = environment().model_copy(update={"programs": {f"server {side}": "1.0" for side in SIDES}})
        writer, numbers = Writer(tmp_path), count(1)
        writer.begin(
            GateManifest(created="", flags=[], plan=plan, environment=found, gate=gate, tests={workload: ["GET"]}), ""
        )
        for repeat in range(1, rounds + 1):
            for side, truth in (("baseline", Truth(100_000)), ("candidate", candidate(repeat))):
                add_run(writer, PlannedRun(next(numbers), side, "plain-plain", workload, repeat), ["GET"], truth)
        writer.end(Ending(time_is_up=True, seconds=1))
        return judge_stored(read_gate(tmp_path))

    return make


@pytest.mark.parametrize(
    ("candidate", "flags", "expected"),
    [
        (lambda _: Truth(200_000), {}, Verdict.PASS),
        (lambda _: Truth(95_100, server_cpu_seconds=0.95), {}, Verdict.PASS),
        (lambda _: Truth(94_900, server_cpu_seconds=0.95), {}, Verdict.FAIL),
        (lambda _: Truth(100_000, server_cpu_seconds=1.08), {}, Verdict.FAIL),
        (lambda _: Truth(100_000, server_cpu_seconds=1.08), {"tolerances": ["cpu=10%", "1%"]}, Verdict.PASS),
        (lambda _: Truth(100_000), {"limits": ["throughput=101k"]}, Verdict.FAIL),
        (lambda _: Truth(100_000), {"limits": ["throughput=99k", "cpu=5.1us"]}, Verdict.PASS),
        (lambda _: Truth(100_000, median_us=400), {"workload": "fixed-rate", "metrics": ["p99"]}, Verdict.FAIL),
        (lambda _: Truth(100_000, median_us=400), {"workload": "fixed-rate", "limits": ["p99=2ms"]}, Verdict.PASS),
        (lambda _: Truth(100_000, median_us=900), {"workload": "fixed-rate", "limits": ["p99=2ms"]}, Verdict.FAIL),
        (lambda n: Truth(100_000, failure="It crashed." if n == 12 else None), {}, Verdict.UNMEASURED),
        (lambda _: Truth(100_000, warnings=["count_mismatch"]), {}, Verdict.UNMEASURED),
        (lambda n: Truth(100_000, warnings=["generator_saturated"] * (n % 2)), {}, Verdict.UNMEASURED),
        (lambda n: Truth(100_000, warnings=["generator_saturated"] * (n == 1)), {}, Verdict.PASS),
    ],
)
def test_each_rule_gives_its_verdict(judged, candidate, flags, expected):
    assert judged(candidate, **flags).verdict == expected


@pytest.mark.parametrize(
    ("disturbed", "rounds", "repeated", "counted"),
    [(3, 12, 3, 0), (20, 20, 8, 12), (9, 9, 0, 9)],
    ids=["for a while", "always", "with no time to repeat"],
)
def test_disturbed_rounds_are_repeated_but_never_keep_a_gate_from_its_verdict(
    judged, disturbed, rounds, repeated, counted
):
    judgement = judged(lambda n: Truth(100_000, warnings=["core_taken"] * (n <= disturbed)), rounds)
    assert (judgement.verdict, judgement.repeated, judgement.disturbed) == (Verdict.PASS, repeated, counted)


@pytest.mark.parametrize(("server_busy", "expected"), [(0.7, Verdict.PASS), (0.1, Verdict.UNMEASURED)])
def test_a_generator_that_was_held_up_is_no_obstacle_if_the_server_had_more_work(judged, server_busy, expected):
    loads = {
        "server": ProcessLoad(busy=server_busy, waiting=0, lost=0),
        "generator": ProcessLoad(busy=0.95, waiting=0.5, lost=0.5),
    }
    truth = Truth(100_000, warnings=["core_taken", "generator_saturated"], loads=loads)
    assert judged(lambda _: truth, rounds=20).verdict == expected


def test_a_repeated_round_has_no_say_in_the_verdict(judged):
    judgement = judged(lambda n: Truth(50_000, warnings=["cpu_steal"]) if n <= 8 else Truth(100_000), rounds=16)
    assert (judgement.verdict, judgement.comparisons[0].change.value) == (Verdict.PASS, 0)


def test_an_inconclusive_gate_says_what_it_could_have_detected(judged):
    judgement = judged(lambda n: Truth(95_000 * (1.1 if n % 2 else 1 / 1.1)))
    assert judgement.verdict == Verdict.INCONCLUSIVE
    assert "a regression of about 14% or more could have been detected" in verdict.explain(judgement.comparisons[0], 8)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"tolerances": ["0.05"]}, "--tolerance: expected a percentage"),
        ({"tolerances": ["speed=5%"]}, "expected one of throughput, .*memory"),
        ({"limits": ["p99=2"]}, 'limit for p99 such as "2ms"'),
        ({"metrics": ["p99"]}, "p99 is judged only at a fixed rate"),
        ({"time_budget": "soon"}, "--time-budget: expected a time"),
    ],
)
def test_a_bad_rule_is_refused(flags, expected):
    with pytest.raises(UsageError, match=expected):
        plan_gate(["strings"], **flags)
