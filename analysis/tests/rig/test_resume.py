"""A study that is stopped, runs out of disk or meets another one loses nothing that it had finished."""

import errno
import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import psutil
import pytest

from benchmark.synthetic import Truth, write_study
from processes import is_gone, wait_for
from respmeter.errors import RespmeterError
from respmeter.results import writer
from respmeter.results.reader import read_study

STUDY = 'repeats = 3\n[workloads.w]\nbench = "-t set -n 200 -r 100 -c 2"\n'
RESUME = ("run", "study.toml", "--out", "result", "--resume")


def finished(folder):
    return {path: path.read_bytes() for path in folder.glob("runs/[0-9]*/*")}


def assert_whole(folder):
    study = read_study(folder)
    assert [(run.repeat, run.failure) for run in study.runs] == [(1, None), (2, None), (3, None)]
    assert not study.damaged


@pytest.fixture
def fill_disk(monkeypatch):
    """After so many more files under a folder, each is cut short as on a full disk. None makes room again."""
    state = {}
    write_bytes = Path.write_bytes

    def write(path, data, **how):
        data = data.encode(**how) if isinstance(data, str) else data
        if state and path.absolute().is_relative_to(state["folder"]) and next(state["written"]) >= state["files"]:
            write_bytes(path, data[: len(data) // 2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_bytes(path, data)

    def fill(folder, files=0):
        state.clear()
        state.update({"folder": folder, "files": files, "written": count()} if folder else {})

    monkeypatch.setattr(Path, "write_bytes", write)
    monkeypatch.setattr(Path, "write_text", write)
    return fill


def test_a_study_shares_the_machine_but_not_its_folder_and_when_killed_is_partial_and_resumes(respmeter, in_process):
    folder = respmeter.folder / "result"
    respmeter.scenario(STUDY.replace("-n 200", "--duration 0.3"))
    rig = respmeter.start(*RESUME)
    try:
        assert "repeat 1" in rig.stderr.readline()
        rig.send_signal(signal.SIGSTOP)  # so that it cannot end before the second
        assert "another respmeter is writing" in in_process(*RESUME, status=2).err
        in_process("run", respmeter.scenario(STUDY, "second.toml"), "--out", "second")
        assert_whole(respmeter.folder / "second")
        assert "other_study" in (respmeter.folder / "second/report.md").read_text()
        rig.send_signal(signal.SIGCONT)
        wait_for(lambda: finished(folder))
    finally:
        rig.kill()
    respmeter.finish(rig, -9)

    kept, missing = finished(folder), 3 - len(read_study(folder).runs)
    in_process("report", folder)
    assert f"partial: {missing} of 3 runs" in (folder / "report.md").read_text()
    assert f"repeat {4 - missing}" in in_process(*RESUME).err.splitlines()[0]
    assert kept.items() < finished(folder).items()
    assert_whole(folder)
    assert "partial" not in (folder / "report.md").read_text()


def signal_at(moment):
    """A tracer that sends SIGTERM as the rig enters the nth of its functions. Each counts once, since polls vary."""
    seen = set()

    def trace(frame, _event, _argument):
        if frame.f_globals.get("__name__", "").startswith(("respmeter.rig.", writer.__name__)):
            seen.add(frame.f_code)
            if len(seen) == moment:
                sys.settrace(None)
                signal.raise_signal(signal.SIGTERM)

    return trace


def test_a_signal_at_any_point_leaves_nothing_but_whole_runs(respmeter, in_process):
    respmeter.scenario(STUDY)
    folder, others, kept = respmeter.folder / "result", set(psutil.Process().children()), {}
    statuses = []
    while 0 not in statuses:
        sys.settrace(signal_at(23 * (len(statuses) + 1)))
        try:
            statuses.append(in_process(*RESUME, status=None).returncode)
        finally:
            sys.settrace(None)
        wait_for(lambda: all(map(is_gone, set(psutil.Process().children()) - others)))
        assert statuses[-1] in (0, 130)
        assert not list(respmeter.temporary.iterdir())
        assert kept.items() <= finished(folder).items()
        kept = finished(folder)
    assert len(statuses) > 5
    assert_whole(folder)


def test_resume_makes_a_damaged_run_again_and_refuses_a_changed_scenario(respmeter, in_process):
    respmeter.scenario(STUDY)
    in_process(*RESUME)
    assert "changed: repeats" in in_process(*RESUME, "--repeats", 4, status=2).err
    (respmeter.folder / "result/runs/0002/generator.jsonl").write_text("{")
    assert in_process(*RESUME).err.count("repeat ") == 1
    assert_whole(respmeter.folder / "result")


def test_resume_refuses_a_rebuilt_program_of_the_same_version_and_an_edited_script(respmeter, in_process):
    start = f'exec {shutil.which("redis-server")} "$@"'
    server, script = respmeter.stand_in("server", start), respmeter.folder / "one.lua"
    script.write_text("return 1")
    load = "-n 10 -c 1 --script one.lua evalsha __sha__ 0"
    respmeter.scenario(f'repeats = 1\nservers.s.program = "{server}"\nworkloads.w.bench = "{load}"')
    in_process(*RESUME)
    script.write_text("return 2")
    assert "changed: one.lua;" in in_process(*RESUME, status=2).err
    script.write_text("return 1")
    respmeter.stand_in("server", f"# built again\n{start}")
    assert "changed: server s;" in in_process(*RESUME, status=2).err


def test_whichever_file_fills_the_disk_the_folder_holds_whole_runs_or_can_be_begun_again(plan_of, tmp_path, fill_disk):
    plan = plan_of(STUDY)
    for files in range(8):
        fill_disk(folder := tmp_path / str(files), files)
        with pytest.raises(RespmeterError, match="No space left on device; free some space"):
            write_study(folder, plan, ["SET"], lambda _: Truth(1000))
        if files < 2:
            writer.refuse_if_used(folder)
        else:
            study = read_study(folder)
            assert (len(study.runs), study.damaged) == (files // 2 - 1, [])


def test_a_study_that_filled_either_disk_resumes_once_there_is_room(respmeter, in_process, fill_disk):
    respmeter.scenario(STUDY)
    folder = respmeter.folder / "result"
    fill_disk(folder, 8)
    assert "cannot write result/runs/0002: No space left" in in_process(*RESUME, status=1).err
    kept = finished(folder)
    fill_disk(respmeter.temporary)
    assert "No space left on device; free space, or set TMPDIR" in in_process(*RESUME, status=1).err
    fill_disk(None)
    in_process(*RESUME)
    assert kept.items() < finished(folder).items()
    assert_whole(folder)
    assert not list(respmeter.temporary.iterdir())


def test_a_full_disk_behind_standard_output_is_named(respmeter):
    respmeter.wrapper = ["sh", "-c", 'exec "$@" > /dev/full', "-"]
    assert "No space left on device; free some space" in respmeter("list", status=1).err


@pytest.mark.parametrize("out", ["mine", "mine/scenario.toml", "mine/scenario.toml/below"])
@pytest.mark.parametrize("command", [["run"], ["run", "--resume"], ["gate", "--candidate-config", "hz=20"]], ids=str)
def test_an_out_that_holds_something_else_is_left_alone(respmeter, in_process, command, out):
    (respmeter.folder / "mine").mkdir()
    own = respmeter.scenario(STUDY, "mine/scenario.toml")
    assert "choose another --out" in in_process(*command, own, "--out", out, status=2).err
    assert (list(own.parent.iterdir()), own.read_text()) == ([own], STUDY)


def test_an_output_that_is_a_pipe_is_written_to_and_a_folder_is_refused(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    writer.write_whole(pipe, "text")
    assert os.read(reader, 100) == b"text"
    os.close(reader)
    with pytest.raises(RespmeterError, match="Is a directory; choose another place"):
        writer.write_whole(Path(), "text")
