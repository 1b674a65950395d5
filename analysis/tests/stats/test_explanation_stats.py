"""Which functions are named, from made-up samples whose right answer is known."""

import numpy as np
import pytest

from respmeter.results.explanation import CpuSamples, Pair, SampledPair, SampledTest
from respmeter.results.measurement import Measurement
from respmeter.results.model import RunRecord, Usage, Window
from respmeter.stats import attribution
from respmeter.stats.explanation import explain

PAIR = Pair(name="w", workload="w", baseline=("old", "plain-plain"), candidate=("new", "plain-plain"))
OPS = 500_000
# Nanoseconds per operation, 1,000 in all.
USUAL = {f"the server`f{number}": 10 for number in range(70)} | {"libc.so.6`malloc": 100, "tcp_sendmsg_[k]": 200}


def sampled(server, repeat, samples, unwound=False):
    window = Window(test="GET", usage={"server": Usage(user_seconds=sum(samples.values()) / 1e4, system_seconds=0)})
    run = RunRecord(number=1, server=server, setup="plain-plain", workload="w", repeat=repeat, windows=[window])
    return SampledTest(Measurement(run, window, counts={"ops": OPS}), CpuSamples(stacks=samples, unwound=unwound))


def explained(candidate, seed=1, noisy=True, stacks=(), drift=0):
    chance = np.random.default_rng(seed)
    tests = [
        sampled(server, repeat, {name: int(chance.poisson(5 * ns) if noisy else 5 * ns) for name, ns in costs.items()})
        for repeat in range(1, 11)
        for server, usual in (("old", USUAL), ("new", candidate))
        for costs in [{name: ns * (1 + drift * (repeat % 3 == 0)) for name, ns in usual.items()}]
    ]
    tests += [sampled(server, 11, folded, unwound=True) for server, folded in zip(("old", "new"), stacks, strict=False)]
    (found,) = explain([SampledPair(PAIR, tests)])
    return found


def test_rises_come_first_and_falls_last_with_new_and_gone_ones_marked():
    candidate = {name: ns for name, ns in USUAL.items() if name != "the server`f1"}
    found = explained(candidate | {"the server`added": 30, "tcp_sendmsg_[k]": 260})
    marks = [(one.name, one.is_new, one.is_gone) for one in found.functions]
    assert marks == [("tcp_sendmsg [kernel]", False, False), ("added", True, False), ("f1", False, True)]
    assert [one.change.excludes(ns) for one, ns in zip(found.functions, (60, 30, -10), strict=True)] == [False] * 3
    assert (found.kernel.value, found.user.value) == (pytest.approx(60, abs=10), pytest.approx(20, abs=15))


def test_a_machine_whose_speed_varies_between_rounds_hides_nothing():
    assert [one.name for one in explained(USUAL | {"the server`added": 30}, drift=4).functions] == ["added"]


def test_equal_builds_seldom_have_a_function_listed():
    assert sum(bool(explained(USUAL, seed).functions) for seed in range(30)) <= 2


def test_a_sure_change_below_the_floor_is_left_unexplained():
    found = explained(USUAL | {"the server`f1": 13, "the server`f2": 13, "the server`f3": 30}, noisy=False)
    assert [one.name for one in found.functions] == ["f3"]
    assert (found.cpu.value, found.unexplained.value) == (pytest.approx(26), pytest.approx(6))


def test_malloc_is_charged_to_the_function_that_newly_calls_it():
    before = {"the server`f1;libc.so.6`malloc": 100, "the server`f2": 10}
    stacks = before, before | {"the server`f2;libc.so.6`malloc": 50}
    (only,) = explained(USUAL | {"libc.so.6`malloc": 150}, noisy=False, stacks=stacks).functions
    assert (only.name, only.callees, only.change.value) == ("f2", ["malloc"], pytest.approx(50))


def test_a_call_that_only_moved_into_a_wrapper_is_charged_to_nobody():
    stacks = {"the server`?;tcp_sendmsg_[k]": 200}, {"the server`?;the server`wrapper;tcp_sendmsg_[k]": 200}
    assert not explained(USUAL, stacks=stacks).functions


def test_a_call_is_not_new_on_a_few_samples_or_where_the_other_side_has_no_stacks():
    usual = {"the server`f1;libc.so.6`malloc": 100}
    assert not attribution.charges(usual | {"the server`f2;libc.so.6`malloc": 5}, usual)
    assert not attribution.charges(usual, {"libc.so.6`malloc": 100})


@pytest.mark.parametrize(
    ("frame", "name"),
    [
        ("the server`lpFind.part.0.lto_priv.1", "lpFind"),
        ("libc.so.6`read@@GLIBC_2.2.5", "read"),
        ("libssl.so.3`?", "unnamed code in libssl"),
        ("tcp_ack.isra.0_[k]", "tcp_ack [kernel]"),
    ],
)
def test_a_function_has_the_same_name_in_every_build(frame, name):
    assert attribution.function_of(frame) == name
