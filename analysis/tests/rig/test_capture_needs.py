"""What a capture takes for granted is named by a dry run, and asked of the server before the load."""

import pytest

from respmeter.rig.host.local import local_host
from respmeter.rig.measure.single_run import measure
from respmeter.rig.preflight.resources import gather

READ = '"XREADGROUP" "GROUP" "g" "c" "BLOCK" "0" "STREAMS" "jobs" ">"'
GROUP = "XGROUP CREATE jobs g $ MKSTREAM"
SHA = "a" * 40


def write_capture(folder, *commands):
    lines = (f"1.0 [0 10.0.0.1:{client}] {command}\n" for client, command in enumerate(commands))
    (folder / "capture").write_text("".join(lines))


def test_a_dry_run_says_what_may_not_work(respmeter, in_process):
    write_capture(respmeter.folder, READ, f'"EVALSHA" "{SHA}" "0"', '"GET" "old"')
    said = " ".join(in_process("run", "--dry-run", "--", "--replay", "capture").out.split())
    assert all(text in said for text in (SHA, "g of jobs", "hit ratio of a pass is at most 0%"))


@pytest.mark.parametrize(("command", "named"), [(READ, "group g of jobs"), (f'"EVALSHA" "{SHA}" "0"', SHA)])
def test_a_run_that_could_only_meet_errors_ends_before_the_load(plan_of, tmp_path, command, named):
    write_capture(tmp_path, command)
    plan = plan_of("[workloads.w]\nbench = '--replay capture'")
    with local_host() as host:
        outcome = measure(gather(host, plan, str(tmp_path)), plan.runs()[0])
    assert named in outcome.record.failure
    assert not outcome.summaries


@pytest.mark.parametrize(("key", "warns"), [("old", False), ("other", True)])
def test_only_data_that_is_really_absent_is_warned_of(plan_of, run_once, tmp_path, key, warns):
    write_capture(tmp_path, '"GET" "old"', READ)
    load = f"bench = '--drain 0 --replay {tmp_path}/capture'\ninit_commands = ['{GROUP}', 'SET {key} 1']"
    record = run_once(plan_of(f"[workloads.w]\n{load}")).record
    names = {warning.name for warning in record.windows[0].warnings}
    assert (record.failure, "replay_data" in names, "count_mismatch" in names) == (None, warns, False)
