"""Nothing that happens to the terminal loses a result, and each kind of error reply has its own remedy."""

import fcntl
import json
import signal
import subprocess
import time

import pytest

from bench_driving import plain_only
from bench_scripted import answering

# Standard output becomes a pipe whose reader has already ended.
NO_READER = "exec > >(:); wait $!; exec"


def shell(script):
    return ["bash", "-c", script, "bash"]


@pytest.mark.parametrize(
    ("script", "status"),
    [('exec "$@" <&- >&- 2>&-', 0), (f'{NO_READER} "$@" 2>&1', 0), ('exec "$@" >/dev/full', 1)],
)
def test_the_json_file_is_whole_whatever_becomes_of_the_output(bench, server, script, status):
    run = bench.run(server, "-c 1 -n 20 -t set,get,incr", wrapper=shell(script), status=status)
    assert [summary["ops"] for summary in run.records("summary")] == [20] * 3
    assert not status or "No space left on device; the --json file has the results" in run.stderr


def test_a_loop_ends_when_its_reader_leaves(bench, server):
    run = bench.run(server, "-c 1 -n 20 -l PING", wrapper=shell(f'{NO_READER} "$@"'), status=1)
    assert run.summary["ops"] == 20


def test_a_hangup_leaves_what_was_measured(bench, server):
    run = bench.start(server, "-c 1 --rps 200 --duration 30 PING", wrapper=["env", "--default-signal=HUP"])
    run.wait_for_load()
    run.process.send_signal(signal.SIGHUP)
    assert run.finish(130).summary["interrupted"]


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (b"-NOSCRIPT No matching script.\r\n", "--script"),
        (b"-MOVED 1 127.0.0.1:1\r\n", "add --cluster"),
        (b"-LOADING Redis is loading the dataset in memory\r\n", "loading:0"),
        (b"-READONLY You can't write against a read only replica.\r\n", "its primary"),
        (b"-ERR anything else\r\n", "--allow-errors"),
    ],
)
def test_an_error_reply_gets_the_remedy_for_its_kind(bench, scripted, reply, remedy):
    run = bench.run(scripted(answering(reply)), "-c 1 -n 5 SET k v", status=1)
    assert remedy in run.stderr.splitlines()[-1]
    assert any(remedy in warning["remedy"] for warning in run.summary["warnings"])
    assert ("--allow-errors" in run.stderr) == (remedy == "--allow-errors")


@plain_only
def test_ctrl_c_stops_the_load_while_a_slow_reader_is_still_behind(bench, server):
    flags = "-c 1 --rps 500 --duration 50 --slice 10ms --json /dev/stderr PING"
    run = bench.start(server, flags, stderr=subprocess.PIPE)
    pipe, lines = run.process.stderr.raw, []
    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)  # about ten slices
    for number in range(80):
        lines.append(pipe.readline())
        time.sleep(0.03)
        if number == 30:
            run.process.send_signal(signal.SIGINT)
    still_behind = time.time()
    (summary,) = (json.loads(line) for line in [*lines, *pipe] if b'"type":"summary"' in line)
    run.finish(130)
    assert summary["began"] + summary["seconds"] < still_behind
