"""Faults on real servers. The keys that a server holds at the end are the independent count of what it lost."""

import csv
import json
import math
import re

import pytest

from respmeter.errors import UsageError
from respmeter.metrics import CPU, DIP, DOWNTIME, LOST_WRITES
from respmeter.results.reader import read_study

WRITES = "-t durability -c 4 --rps 500 --slice 50ms"


def scenario(server, flags, *events, more=""):
    listed = ", ".join(f"{{ at = {at}, action = '{action}' }}" for at, action in events)
    return (
        f"repeats = 1\n{more}\nservers.s = {{ {server} }}\n[workloads.w]\nbench = '{WRITES} {flags}'\n"
        f"probes = 'info:db0'\nevents = [{listed}]\n"
    )


@pytest.fixture
def measured(respmeter, in_process):
    def run(text):
        out = in_process("run", respmeter.scenario(text), "--out", "result").out
        (found,) = read_study(respmeter.folder / "result").measurements
        assert not [step.missing for step in found.window.steps if step.missing]
        assert not found.warns("count_mismatch")
        return found, " ".join(out.split())

    return run


def assert_holds_the_rest(run, others=0):
    keys = sum(map(int, re.findall(r"keys=(\d+)", run.window.info["db0"]))) - others
    kept = run.count("acknowledged") - run.count("lost")
    assert 0 < kept <= keys <= kept + run.count("indeterminate")


def test_a_planned_sentinel_failover_over_tls_loses_what_the_old_primary_still_took(measured, in_process):
    server = "replicas = 1, sentinels = 1, config.requirepass = 'hush-hush'"
    text = scenario(server, "--duration 2.5", (0.3, "failover"), more="setups = 'native+mutual'")
    run, out = measured(text + "beside = ['-t set -c 1 --rps 100 --duration 2.5 --slice 50ms']")

    assert run.count("lost") > 0
    assert_holds_the_rest(run, others=1)
    assert re.search(
        rf"lost {run.counts['lost']:,} of [\d,]+, acknowledged in the last [\d.]+ s before the failover", out
    )
    assert math.isnan(CPU.value(run))  # a replica did a part of the work
    assert not run.warns("unplanned_failover")
    (row,) = csv.DictReader(in_process("export", "result").out.splitlines())
    assert int(row["lost_writes"]) == sum(map(int, re.findall(r"=(\d+)", row["lost_periods"]))) == run.count("lost")


@pytest.mark.long
def test_a_failover_that_no_fault_explains_is_flagged(measured):
    server = "replicas = 1, sentinels = 1, down_after = 1.2"
    text = scenario(server, "--duration 6 --timeout 1s --reconnect --allow-errors")
    run, _ = measured(text + "beside = ['-c 1 -n 1 --slice 50ms CLIENT PAUSE 4000']")

    assert run.warns("unplanned_failover")


def test_a_cluster_over_tls_hands_a_shard_to_its_replica_and_loses_nothing(measured):
    events = (0.2, "failover"), (0.2, "kill")
    text = scenario("cluster = 2, replicas = 1, down_after = 2", "--duration 1", *events, more="setups = 'native'")
    run, out = measured(text.replace("'kill'", "'kill', node = 'replica'"))

    assert [step.node for step in run.window.steps] == ["server", "server"]  # which had become the first replica
    assert run.count("lost") == 0
    assert_holds_the_rest(run)
    assert "No acknowledged write was lost" in out


@pytest.mark.long
def test_a_killed_shard_loses_what_its_cut_off_replica_never_got(measured):
    server = "cluster = 3, replicas = 1, down_after = 1"
    run, _ = measured(scenario(server, "--duration 8", (0.3, "cut"), (1.3, "kill")))
    cut, kill = run.window.steps

    assert run.count("lost") > 0
    assert_holds_the_rest(run)
    assert all(cut.start - 0.5 < period.t < kill.start + kill.seconds + 0.5 for period in run.lost_periods)
    assert DOWNTIME.value(run) > 0.9  # no node is replaced before down_after


def test_a_freeze_counts_as_downtime_though_no_connection_broke(measured):
    run, _ = measured(scenario("", "--duration 1.5", (0.3, "freeze"), (0.8, "thaw")))
    freeze, thaw = run.window.steps

    assert not run.gaps
    assert DOWNTIME.value(run) >= thaw.start - freeze.start - freeze.seconds - 0.1
    assert DIP.value(run) == 100


def test_wait_falls_short_while_the_replica_is_cut_off(measured):
    flags = "--duration 0.8 --wait-replicas 1 --wait-timeout 50ms"
    run, out = measured(scenario("replicas = 1", flags, (0.3, "cut")))

    assert 0 < run.count("short_waits") <= run.count("indeterminate")
    assert f"Up to {run.counts['short_waits']} WAITs of a run found too few replicas" in out
    assert_holds_the_rest(run)


def test_clients_whose_writes_are_refused_are_down_though_their_waits_are_answered(measured):
    flags = "--duration 1.5 --wait-replicas 1 --wait-timeout 10ms"
    run, out = measured(scenario("replicas = 1, config.min-replicas-to-write = 1", flags, (0.3, "cut")))

    assert run.errors_by_kind["NOREPLICAS"] > 0
    assert "still down" in out


def test_a_server_that_is_stopped_gracefully_saves_every_write(measured):
    run, _ = measured(scenario("config.save = '900 1'", "--duration 1.2", (0.2, "stop"), (0.2, "restart")))

    assert run.gaps
    assert run.count("lost") == 0
    assert_holds_the_rest(run)


def test_what_a_dead_server_lost_is_unknown_and_not_zero(measured, in_process):
    run, out = measured(scenario("", "--duration 0.6 --read-back-timeout 0.1", (0.2, "kill")))

    assert math.isnan(LOST_WRITES.value(run))
    assert run.window.info["db0"] is None
    assert "How many writes were lost is unknown" in out
    assert "still down" in out
    (row,) = json.loads(in_process("export", "result", "--format", "json").out)
    assert (row["lost_writes"], row["down_seconds"]) == (None, None)


def test_a_limit_of_no_lost_writes_fails_a_candidate_without_persistence(respmeter, in_process):
    text = scenario("", "--duration 0.7", (0.2, "kill"), (0.2, "restart"))
    flags = ["--baseline-config", "appendonly=yes", "--limit", "lost_writes=0", "--json", "verdict.json"]
    out = in_process("gate", respmeter.scenario(text), *flags, status=1).out
    (found,) = json.loads((respmeter.folder / "verdict.json").read_text())["comparisons"]

    assert (found["metric"], found["limit"], found["verdict"], found["rounds"]) == ("lost_writes", 0, "FAIL", 1)
    assert f"reached {found['candidate']:.0f} writes" in out


@pytest.mark.parametrize(
    ("server", "action", "said"),
    [
        ("replicas = 1", "failover", "needs a server with replicas, and with sentinels or cluster"),
        ("", "cut", "there is no replica 1 to cut"),
        ("sentinels = 3", "kill", "give replicas"),
        ("down_after = 1", "kill", "add sentinels or cluster"),
        ("cluster = 3", "kill', node = 'primary 4", "there is no primary 4"),
        ("", "kill', node = 'leader", "expected primary, replica or sentinel"),
        ("replicas = 1", "cut', node = 'primary", "cut is done to a replica"),
    ],
)
def test_an_action_without_its_node_is_refused_before_anything_starts(plan_of, server, action, said):
    with pytest.raises(UsageError, match=said):
        plan_of(scenario(server, "", (1, action)))
