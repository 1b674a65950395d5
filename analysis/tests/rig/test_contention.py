"""What the machine did to a run, which process was its limit, and the choice of cores."""

import os
import subprocess

import pytest

from benchmark.synthetic import Truth
from respmeter.metrics import THROUGHPUT
from respmeter.report import machines
from respmeter.results.model import ProcessLoad, RunRecord
from respmeter.results.reader import read_study
from respmeter.rig.host.scheduler import ThreadTime, read_throttled
from respmeter.rig.measure.contention import MachineTime, ProcessTime, assess, unplanned_threads
from respmeter.rig.preflight.cores import Topology, place
from respmeter.rig.servers.config import busy_threads
from respmeter.scenario.tables.schema import CorePlan
from respmeter.scenario.tables.servers import Server
from respmeter.stats.sample import Sample


def process(role, core, *threads, machine=""):
    times = [ThreadTime(*thread) for thread in threads]
    return ProcessTime(role, machine, frozenset([core]), sum(time.ran for time in times), times)


def second(**seconds):
    return MachineTime(
        **{"elapsed": 1, "rig": 0, "not_ours": 0, "interrupts": 0, "stolen": 0, "throttled": 0} | seconds
    )


def names(warnings):
    return [warning.name for warning in warnings]


GENERATOR = process("generator", 1, (0.5, 0))
WITH_TERMINATOR = [process("server", 0, (0.4, 0.55)), process("server_terminator", 0, *[(0.06, 0.9)] * 10)]


def test_a_busy_loop_on_the_servers_core_is_measured_and_warned_of(plan_of, run_once):
    core = min(os.sched_getaffinity(0))
    plan = plan_of(
        f'setups = ["plain"]\n[cores]\nserver = [{core}]\n[workloads.w]\n'
        'bench = "-c 4 --duration 0.6 --warmup 0 sort list limit 0 1"\n'
        'prefill = "-n 5000 -r 1000000 lpush list __rand_int__"\n'
    )
    with subprocess.Popen(["sh", "-c", f"while kill -0 {os.getpid()}; do :; done"]) as loop:
        try:
            os.sched_setaffinity(loop.pid, [core])
            (window,) = run_once(plan).record.windows
        finally:
            loop.kill()
    assert {"core_taken", "other_programs"} <= set(names(window.machine_warnings))
    assert window.loads["server"].waiting >= window.loads["server"].lost > 0.1


@pytest.mark.parametrize(
    ("processes", "machine", "expected"),
    [
        ([process("server", 0, (0.51, 0.48))], second(not_ours=0.49), ["core_taken", "other_programs"]),
        (WITH_TERMINATOR[:1], second(), []),  # the other side of a gate did its background work
        (WITH_TERMINATOR[:1], second(rig=0.55, not_ours=0.2), []),
        ([WITH_TERMINATOR[0], process("server_terminator", 0, (0.6, 0.4))], second(not_ours=0.2), []),
        (WITH_TERMINATOR, second(not_ours=0.3, interrupts=0.3), []),
        ([process("server", 0, (0.9, 0))], second(stolen=0.1), ["cpu_steal"]),
        ([process("server", 0, (0.9, 0))], second(throttled=0.1), ["cpu_throttled"]),
        ([process("server", 0, (0.9, 0))], second(stolen=None, throttled=None), []),
    ],
)
def test_only_time_that_went_to_something_else_than_the_run_is_warned_of(processes, machine, expected):
    assert names(assess([*processes, GENERATOR], {"": machine}, 1, 0.5).warnings) == expected


def test_a_disturbed_machine_among_several_is_named():
    processes = [process("server", 0, (0.5, 0), machine="a"), process("generator", 0, (0.4, 0.4), machine="b")]
    found = assess(processes, {"a": second(), "b": second(not_ours=0.6)}, 1, 0.8)
    assert "the generator on b for 40%" in found.warnings[0].message
    assert [found.contention[name].other_cores for name in "ab"] == [0, 0.6]


@pytest.mark.parametrize(
    ("others", "generator_busy", "limit"),
    [
        ([process("server", 0, (0.97, 0))], 0.9, "server"),
        ([process("server", 0, (0.7, 0))], 0.95, "generator"),
        ([process("server", 0, (0.5, 0))], 0.5, None),
        ([process("server", 0, (1, 0))], 0.99, None),
        ([process("server", 1, (0.5, 0.48))], 0.95, None),
        ([], 0.95, None),
        (
            [process("server", 0, (0.2, 0.79)), process("server_terminator", 0, *[(0.08, 0.4)] * 10)],
            0.5,
            "server_terminator",
        ),
        ([process("server", 0, (0.7, 0.25)), process("server_terminator", 0, (0.3, 0.69))], 0.5, "server"),
        (
            [process("server", 0, (0.3, 0)), process("server_terminator", 2, *[(0.1, 0.1)] * 10)],
            0.5,
            "server_terminator",
        ),
    ],
)
def test_the_limit_is_the_busiest_process_where_that_is_clear(others, generator_busy, limit):
    assert assess([*others, GENERATOR], {"": second()}, 1, generator_busy).limit == limit


def test_a_generator_that_was_less_busy_than_the_server_casts_no_doubt(study_of):
    scenario = 'setups = ["plain"]\nrepeats = 1\n[workloads.w]\nbench = "-t get"\n'
    study = study_of(scenario, lambda _: Truth(1000, warnings=["generator_saturated"]))
    assert Sample(study.measurements).caveats(THROUGHPUT)
    (path,) = study.folder.glob("runs/*/run.json")
    run = RunRecord.model_validate_json(path.read_text())
    loads = {role: ProcessLoad(busy=busy, waiting=0, lost=0) for role, busy in (("server", 0.97), ("generator", 0.91))}
    run.windows[0] = run.windows[0].model_copy(update={"limit": "server", "loads": loads})
    path.write_text(run.model_dump_json())
    measurements = read_study(study.folder).measurements
    assert Sample(measurements).warnings == []
    (sentence,) = machines.limits(measurements)
    assert sentence.startswith("The server was the limit")
    assert sentence.endswith("97% of the time, and the generator 91%.")


@pytest.mark.parametrize(
    ("membership", "root", "kind", "field"),
    [
        ("0::/pod/box", "/", "cgroup2 cgroup2 rw", "throttled_usec 2000000"),
        ("3:cpuset:/\n2:cpu,cpuacct:/pod/box", "/", "cgroup cgroup rw,cpu,cpuacct", "throttled_time 2000000000"),
        ("2:cpu:/docker/1f/pod/box", "/docker/1f", "cgroup cgroup rw,cpu", "throttled_time 2000000000"),
    ],
    ids=["v2", "v1", "v1 in a container"],
)
def test_a_quota_on_a_cgroup_further_up_is_found(tmp_path, membership, root, kind, field):
    for name, text in {
        "7/cgroup": membership,
        "self/mountinfo": f"1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 0:9 {root} {tmp_path}/fs rw shared:4 - {kind}",
        "fs/pod/cpu.stat": f"nr_throttled 5\n{field}",
        "fs/pod/box/cpu.stat": "usage_usec 9",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert read_throttled([7], tmp_path) == {f"{tmp_path}/fs/pod": pytest.approx(2)}


PAIR = {"server": 1, "generator": 1}


@pytest.mark.parametrize("siblings", [[[0, 1], [2, 3]], [[0, 2], [1, 3]]])
def test_the_siblings_of_a_core_stay_on_one_side_and_count_as_shared(siblings):
    needs = PAIR | {"server_terminator": 1, "client_terminator": 1}
    placement = place(CorePlan(), needs, range(4), Topology(siblings))
    assert placement.cores["server"] + placement.cores["server_terminator"] == siblings[0]
    assert placement.cores["generator"] + placement.cores["client_terminator"] == siblings[1]
    assert placement.is_shared(needs)
    assert not placement.is_shared(PAIR)
    assert not names(placement.warnings(needs))


def test_siblings_on_opposite_sides_are_avoided_or_else_warned_of():
    topology = Topology([[0, 1], [2, 3]])
    assert place(CorePlan(server=[0]), PAIR, range(4), topology).cores["generator"] == [2]
    assert names(place(CorePlan(use="0-1"), PAIR, range(4), topology).warnings(PAIR)) == ["smt_shared"]


def test_a_run_stays_on_one_numa_node_where_it_fits():
    topology = Topology(numa_nodes=[[0, 2, 4], [1, 3, 5]])
    assert place(CorePlan(), PAIR, range(6), topology).cores == {"server": [0], "generator": [2]}
    assert place(CorePlan(server=[3]), PAIR, range(6), topology).cores["generator"] == [1]
    assert names(place(CorePlan(), PAIR | {"server": 3}, range(6), topology).warnings(PAIR)) == ["numa_split"]


@pytest.mark.parametrize(
    ("keys", "threads"),
    [
        ({}, 1),
        ({"threads": 3, "config": {"io-threads": 8}}, 3),
        ({"config": {"workers": 2}}, 2),
        ({"config": {"server-threads": 2, "appendonly": True}}, 3),
        ({"command": "{program} --bind {host} --port {port} --workers 2"}, 2),
        ({"command": "{program} --bind {host} --port {port} --proactor_threads=4"}, 4),
    ],
)
def test_a_servers_threads_come_from_its_key_or_a_known_directive(keys, threads):
    assert busy_threads(Server(**keys)) == threads


def test_busy_threads_that_nobody_declared_are_warned_of():
    server = [process("server", 0, *[(0.12, 0.5)] * 8)]
    assert names(unplanned_threads(server, 1, planned=1)) == ["unplanned_threads"]
    assert not names(unplanned_threads(server, 1, planned=8))
