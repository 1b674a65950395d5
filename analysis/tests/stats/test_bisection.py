"""The search of a bisection, on simulated rounds that the gate's own rule decides."""

import math
from collections import Counter

import numpy as np
import pytest

from respmeter.stats.bisection import INDIFFERENCE, Answer, Conclusion, Purpose, search
from respmeter.stats.estimators.sequential import Design
from respmeter.stats.figure import Estimate, Verdict

LAST = 32


def simulate(costs, seed, noise=0.02, broken=(), most_rounds=100):
    """`costs` has what each commit adds. Returns the finding, or None without a regression, and the questions."""
    chance, asked = np.random.default_rng(seed), []

    def compare(design, older, newer, threshold):
        truth = sum(cost for commit, cost in costs.items() if older < commit <= newer)
        return design.decide(truth + noise * chance.standard_t(5, most_rounds), threshold, time_is_up=True)

    def ask(question):
        asked.append(question)
        if question.newer in broken:
            return None
        design = Design(1, question.error_rate, INDIFFERENCE)
        decision = compare(design, question.older, question.newer, question.threshold)
        return Answer(decision.verdict, decision.estimate)

    ends = compare(Design(2), 0, LAST, math.log(1.02))
    return search(LAST, ends.estimate.value, ask) if ends.verdict == Verdict.FAIL else None, asked


@pytest.mark.parametrize("noise", [0.01, 0.03])
def test_five_percent_at_one_commit_is_found_and_no_other_is_blamed(noise):
    found = 0
    for seed in range(160):
        finding, _ = simulate({seed % LAST + 1: 0.05}, seed, noise)
        assert seed % LAST + 1 in finding.suspects
        found += finding.conclusion == Conclusion.CULPRIT
    assert found >= 0.95 * 160


def test_the_steps_share_the_error_rate_and_the_culprit_meets_its_parent():
    finding, asked = simulate({11: 0.05}, 0, noise=0.001)
    assert (finding.conclusion, list(finding.suspects)) == (Conclusion.CULPRIT, [11])
    assert sum(one.error_rate for one in asked if one.purpose == Purpose.SEARCH) == pytest.approx(0.05)
    assert [(one.purpose, one.older, one.newer) for one in asked[5:]] == [("confirm", 10, 11), ("rest", 11, LAST)]


@pytest.mark.parametrize(
    "costs",
    [{9: 0.03, 22: 0.03}, {9: 0.03, 10: 0.03}, {5: 0.02, 16: 0.02, 27: 0.02}, dict.fromkeys(range(1, 33), 0.002)],
)
def test_a_regression_that_is_spread_has_suspects_and_no_culprit(costs):
    findings = [simulate(costs, seed, noise=0.015)[0] for seed in range(60)]
    assert Counter(finding.conclusion for finding in findings)[Conclusion.SPREAD] >= 57
    assert sum(set(costs) <= set(finding.suspects) for finding in findings) >= 54


def test_commits_that_do_not_build_are_passed_over_unless_they_hide_the_culprit():
    assert simulate({20: 0.1}, 0, broken={15, 16, 17})[0].conclusion == Conclusion.CULPRIT
    finding, _ = simulate({20: 0.1}, 0, broken={19, 20})
    assert (finding.conclusion, list(finding.suspects)) == (Conclusion.SKIPPED, [19, 20, 21])
    assert list(simulate({20: 0.1}, 0, broken=range(1, LAST))[0].suspects) == list(range(1, LAST + 1))


@pytest.mark.parametrize("verdict", [Verdict.INCONCLUSIVE, Verdict.UNMEASURED])
@pytest.mark.parametrize("purpose", [Purpose.SEARCH, Purpose.CONFIRM, Purpose.REST])
def test_a_comparison_that_is_not_decided_blames_nobody(verdict, purpose):
    def ask(question):
        size = 0.05 * (question.older < 11 <= question.newer)
        usual = Verdict.FAIL if size else Verdict.PASS
        return Answer(verdict if question.purpose == purpose else usual, Estimate(size, size, size))

    finding = search(LAST, 0.05, ask)
    assert finding.conclusion in (Conclusion.UNDECIDED, Conclusion.UNMEASURED)
    assert 11 in finding.suspects


def test_a_step_that_erred_is_caught_by_the_confirmation():
    def ask(question):
        size = 0.05 * (question.older < 11 <= question.newer and question.newer != 16)
        return Answer(Verdict.FAIL if size else Verdict.PASS, Estimate(size, size, size))

    finding = search(LAST, 0.05, ask)
    assert finding.conclusion != Conclusion.CULPRIT
    assert 11 in finding.suspects
