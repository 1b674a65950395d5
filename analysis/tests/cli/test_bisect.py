"""`respmeter bisect` on a small repository, whose commits build real servers."""

import json
import time

import pytest

from calibration.repository import BUILD_FLAGS, git, make_repository
from respmeter.bisection import commits_between
from respmeter.errors import UsageError
from respmeter.rig.measure.profiling import explanation

# Sorting keeps the server busy and the generator idle, however loaded the machine is.
HEAVY = """[gate]
metrics = ["cpu"]
[workloads.w]
bench = "-c 4 --duration 0.05 --warmup 0.01 sort list limit 0 1"
prefill = "-n 500 -r 1000000 lpush list __rand_int__"
"""


@pytest.fixture
def bisect_flags(respmeter, monkeypatch):
    respmeter.environment["XDG_CACHE_HOME"] = cache = str(respmeter.folder / "cache")
    monkeypatch.setenv("XDG_CACHE_HOME", cache)
    return [respmeter.scenario(HEAVY), *BUILD_FLAGS, "--repo", "repository", "--json", "answer.json"]


def answer_in(respmeter):
    return json.loads((respmeter.folder / "answer.json").read_text())


def test_a_killed_bisection_goes_on_skips_what_does_not_build_and_explains_the_culprit(
    respmeter, in_process, bisect_flags, monkeypatch
):
    monkeypatch.setattr(explanation, "ROUNDS", 2)
    monkeypatch.setattr(explanation, "TURNS", 2)
    _, hashes = make_repository(respmeter.folder, [0, None, 0, 200])
    command = ["bisect", hashes[0], "main", *bisect_flags]
    first = respmeter.start(*command)
    try:
        while first.poll() is None and not list(respmeter.folder.glob("runs/*/search-*/runs/0002")):
            time.sleep(0.05)
    finally:
        first.kill()
        first.communicate()
    [ending] = respmeter.folder.glob("runs/*/ends-*/ending.json")
    written = ending.stat().st_mtime_ns

    done = in_process(*command)
    answer = answer_in(respmeter)
    assert (answer["culprit"], answer["suspects"], answer["skipped"]) == (hashes[3], [hashes[3]], [hashes[1]])
    assert ending.stat().st_mtime_ns == written
    assert (answer["steps"][-1]["against"], answer["steps"][-1]["result"]) == (hashes[2], "confirmed")
    assert f"The culprit is {hashes[3][:10]} (Change 3)" in done.out
    assert "a planted fault" in done.err
    [explained] = respmeter.folder.glob("runs/*/*/explanations")
    assert explained.parent.name == answer["steps"][-1]["folder"]

    other = in_process(*command, "--tolerance", "9%", "--out", ending.parent.parent, status=2)
    assert "with other flags" in other.err


@pytest.mark.parametrize(
    ("flags", "status", "conclusion"),
    [(["--tolerance", "90%"], 0, "no regression"), (["--time-budget", "0.1"], 3, "regression not confirmed")],
)
def test_nobody_is_blamed_without_a_regression(respmeter, in_process, bisect_flags, flags, status, conclusion):
    make_repository(respmeter.folder, [0, 200, 0])
    done = in_process("bisect", "main~2", "git:main", *bisect_flags, *flags, "--prometheus", 0, status=status)
    assert "Prometheus metrics: http://127.0.0.1:" in done.err
    answer = answer_in(respmeter)
    assert (answer["conclusion"], answer["culprit"], answer["suspects"]) == (conclusion, None, [])
    assert "No regression" in done.out


def test_an_end_that_does_not_build_shows_its_log(respmeter, in_process, bisect_flags):
    make_repository(respmeter.folder, [0, None])
    assert "a planted fault" in in_process("bisect", "main~", "main", *bisect_flags, status=4).err


def test_only_first_parents_are_searched_and_ends_off_their_line_are_refused(tmp_path):
    repository, hashes = make_repository(tmp_path, [0, 0, 0])
    git(repository, "switch", "--quiet", "--create", "topic", hashes[1])
    git(repository, "commit", "--quiet", "--allow-empty", "--message", "Aside")
    git(repository, "switch", "--quiet", "main")
    git(repository, "merge", "--quiet", "--message", "Merge", "topic")
    found = commits_between(str(repository), hashes[0], "main")
    assert [commit.subject for commit in found] == ["Change 0", "Change 1", "Change 2", "Merge"]
    for good, bad, message in (("main", hashes[0], "good commit first"), ("topic", "main", f"try {hashes[1][:10]}")):
        with pytest.raises(UsageError, match=message):
            commits_between(str(repository), good, bad)
