from collections import Counter

import pytest

from respmeter.errors import UsageError
from respmeter.rig.host.local import local_host
from respmeter.rig.preflight import cores, footprint
from respmeter.rig.preflight.resources import gather
from respmeter.scenario import files
from respmeter.scenario.plan import Overrides, make_plan
from respmeter.scenario.tables.schema import CorePlan

WORKLOAD = '[workloads.w]\nbench = "-t set"\n'


def test_tls_matrix_is_the_published_experiment():
    plan = make_plan(files.load("tls-matrix"), Overrides())
    assert (plan.repeats, len(plan.setups)) == (10, 10)
    assert " ".join(plan.workloads["unpipelined"].arguments) == "-t set,get -n 5000000 -r 4750000"
    assert " ".join(plan.workloads["pipelined"].arguments) == "-t set,get -n 25000000 -r 4750000 -P 5"
    assert not any(load.prefill for load in plan.workloads.values())


def test_its_quick_size_keeps_every_setup_and_workload_and_prefills():
    plan = make_plan(files.load("tls-matrix"), Overrides(quick=True))
    assert (plan.repeats, len(plan.setups), len(plan.workloads)) == (11, 10, 3)
    assert all(load.prefill for load in plan.workloads.values())


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("name", files.shipped())
def test_the_generator_accepts_every_shipped_workload(name, quick, monkeypatch):
    monkeypatch.setattr(footprint, "check", lambda *_: None)  # a full size need not fit on this machine
    plan = make_plan(files.load(name), Overrides(quick=quick, programs=["redis"]))
    with local_host() as host:
        assert all(load.tests for load in gather(host, plan, ".").loads.values())


def test_each_repeat_is_one_block_in_a_seeded_random_order():
    file = files.load("tls-matrix")
    runs = make_plan(file, Overrides()).runs()
    blocks = [[(run.workload, run.setup) for run in runs if run.repeat == repeat] for repeat in range(1, 11)]
    assert [run.repeat for run in runs] == sorted(run.repeat for run in runs)
    assert all(set(Counter(block).values()) == {1} and len(block) == 30 for block in blocks)
    assert len({tuple(block) for block in blocks}) == 10
    assert {workload for workload, _ in blocks[0][-10:]} == {"fixed-rate"}
    assert runs == make_plan(file, Overrides()).runs() != make_plan(file, Overrides(seed=2)).runs()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("repeets = 3\n" + WORKLOAD, "repeets: unknown key; did you mean repeats?"),
        ("repeats = 0\n" + WORKLOAD, "repeats: expected greater than or equal to 1"),
        ('repeats = "many"\n' + WORKLOAD, "repeats: expected a valid integer"),
        ("repeats = 99999999999\n" + WORKLOAD, "repeats: expected less than or equal to 1000"),
        ("title = 'x'", "workloads: missing"),
        ("[workloads]\nw = '-t set'", "workloads.w: expected a table"),
        ("[workloads.w]\nquick = '-t set'", "workloads.w: expected either bench"),
        ("[workloads.w]\nbench = 'set \"a'", "workloads.w.bench: no closing quotation"),
        ("[workloads.w]\nbench = '-p 6379 -t set'", "workloads.w.bench: remove -p"),
        ("[workloads.w]\nbench = '--sentinel=other:1 --master m -t set'", "workloads.w.bench: remove --sentinel"),
        ("[workloads.w]\nmemtier = '--no-such-flag x'", "workloads.w.memtier: .*--no-such-flag"),
        (WORKLOAD + "rate_from = 'w'", "workloads.w.rate_from: expected"),
        ("[setups]\nclient = ['natvie']\n" + WORKLOAD, "setups.client: expected one of plain, native, stunnel, hitch"),
        ("setups = ['plain-hitch']\n" + WORKLOAD, "plain pairs only with plain"),
        ("[setups]\nclient = 'plain'\nserver = 'hitch'\n" + WORKLOAD, "no setup is left"),
        ("[servers.r]\nconfig = {bind = '0.0.0.0'}\n" + WORKLOAD, "servers.r.config: respmeter sets bind itself"),
        ('[servers.r]\nconfig = {"a\\nport" = 1}\n' + WORKLOAD, "is not the name of a directive"),
        ("[tls]\nversion = 1.1\n" + WORKLOAD, "tls.version: expected '1.2' or '1.3'"),
        ("[cores]\nserver = '0-99999'\n" + WORKLOAD, "cores.server: expected core numbers"),
        ("title = What\n" + WORKLOAD, "not valid TOML.*line 1"),
        (b"\x1f\x8b\x08\x00\x81", "it is not text"),
    ],
)
def test_a_mistake_is_refused_with_its_key_and_what_was_expected(plan_of, text, expected):
    with pytest.raises(UsageError, match=expected):
        plan_of(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_scenario_as_people_type_it_means_the_same(plan_of, encoding):
    typed = 'Quick-Repeats = 2\n[SETUPS]\nClient = ["Null", "NATIVE"]\nserver = ["null", "Hitch"]\n'
    typed += '[tls]\nversion = 1.2\n[Workloads.w]\nBench = "redis-benchmark -t set"\n'
    clean = 'quick_repeats = 2\nsetups = ["hitch", "plain"]\n[tls]\nversion = "1.2"\n' + WORKLOAD
    assert plan_of(typed.replace("\n", "\r\n").encode(encoding), quick=True) == plan_of(clean, quick=True)


NEEDS = {"server": 1, "generator": 1, "server_terminator": 2}


def test_with_enough_cores_each_process_gets_its_own():
    placement = cores.place(CorePlan(), NEEDS, range(8))
    assert placement.cores == {"server": [0], "generator": [1], "server_terminator": [2, 3]}
    assert not placement.is_shared(NEEDS)


def test_with_too_few_the_two_sides_are_kept_apart_and_sharing_is_known():
    placement = cores.place(CorePlan(), NEEDS, range(2))
    assert placement.cores == {"server": [0], "generator": [1], "server_terminator": [0]}
    assert placement.is_shared(NEEDS)
    assert not placement.is_shared({"server": 1, "generator": 1})


def test_cores_can_be_chosen_but_only_among_those_there_are():
    placement = cores.place(CorePlan(use="2-7", server=[3]), NEEDS, range(8))
    assert placement.cores == {"server": [3], "generator": [2], "server_terminator": [4, 5]}
    with pytest.raises(UsageError, match=r"cores\.server: there is no core 9"):
        cores.place(CorePlan(server=[9]), NEEDS, range(8))
