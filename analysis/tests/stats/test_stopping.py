import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import t

from benchmark.synthetic import Truth
from respmeter.results.model import Span
from respmeter.stats import stopping
from respmeter.stats.estimators import intervals
from respmeter.stats.figure import Change
from respmeter.stats.precision import precision_of

WANTED = 0.02
STUDIES, MOST_REPEATS = 20_000, 90


def coverage(deviation):
    """Of studies whose true ratio is 1, each stopped by the rule. For speed, the intervals are made all at once."""
    logs = np.random.default_rng(1).normal(0, deviation, (STUDIES, MOST_REPEATS))
    n = np.arange(1, MOST_REPEATS + 1)
    means = logs.cumsum(axis=1) / n
    with np.errstate(invalid="ignore", divide="ignore"):
        margins = t.ppf(0.975, n - 1) * np.sqrt(((logs**2).cumsum(axis=1) - n * means**2) / (n - 1) / n)
    margins[:, 0] = math.inf
    reported = intervals.overhead(np.exp(logs[0, :12]), np.ones(12))
    assert precision_of(Change(reported.value, reported.low, reported.high)) == pytest.approx(np.expm1(margins[0, 11]))
    held = 0
    for study, precisions in enumerate(np.expm1(margins).tolist()):
        end = next((at for at in range(2, MOST_REPEATS) if stopping.is_enough(precisions[:at], at, WANTED)), n[-1])
        held += abs(means[study, end - 1]) <= margins[study, end - 1]
    return held / STUDIES


@pytest.mark.parametrize("deviation", [0.017, 0.03, 0.04, 0.05, 0.06, 0.12])
def test_intervals_of_studies_that_stop_at_a_precision_cover_at_least_93_percent(deviation):
    assert coverage(deviation) >= 0.93


def test_stopping_at_the_first_sharp_interval_would_cover_less(monkeypatch):
    monkeypatch.setattr(stopping, "LEAST_REPEATS", 5)
    monkeypatch.setattr(stopping, "SHARP_IN_A_ROW", 1)
    assert coverage(0.04) < 0.925


@pytest.mark.parametrize("setups", ['["plain", "native"]', '["native"]'])
def test_a_study_needs_more_repeats_until_it_has_ten_and_is_sharp(study_of, setups):
    def truth(run):
        return Truth(100_000 * (1 + 0.03 * (-1) ** run.repeat * (run.setup != "plain-plain")))

    study = study_of(f'repeats = 10\nsetups = {setups}\nreport.lead = "throughput"\nworkloads.w.bench = ""', truth)

    def needs_more(precision, repeats=10):
        plan = study.manifest.plan.model_copy(update={"precision": precision})
        return stopping.needs_more_repeats(plan, [one for one in study.measurements if one.run.repeat <= repeats])

    reached = stopping.precision_reached(study.manifest.plan, study.measurements)
    assert reached == pytest.approx(0.0229, abs=0.001)
    assert not needs_more(0.05)
    assert needs_more(0.02)
    assert needs_more(0.05, repeats=9)
    assert needs_more(1.01 * reached)  # the repeat before was not that sharp
    assert not needs_more(0.02, repeats=0)
    assert not needs_more(None)


@pytest.mark.parametrize(
    ("timed", "precision"),
    [
        ('steps = [{ command = "PING" }, { command = "SAVE" }]', pytest.approx(0.078, abs=0.001)),
        ('events = [{ at = "1s", action = "freeze" }, { at = "2s", action = "thaw" }]', None),
    ],
)
def test_without_a_steady_load_the_least_sharp_step_leads(study_of, plan_of, timed, precision):
    def with_steps(one):
        seconds = (1, 2 + 0.2 * (-1) ** one.run.repeat)
        steps = [Span(name="step", start=0, seconds=each) for each in seconds]
        return replace(one, window=one.window.model_copy(update={"steps": steps}))

    scenario = 'repeats = 10\nworkloads.w.bench = "--duration 3"\n'
    runs = [with_steps(one) for one in study_of(scenario, lambda _: Truth(1000)).measurements]
    assert stopping.precision_reached(plan_of(f"{scenario}workloads.w.{timed}"), runs) == precision
