"""Programs that are given as git:REF."""

import pytest

from calibration.repository import BUILD_FLAGS, git, make_repository
from respmeter.errors import BuildError
from respmeter.results.reader import read_study
from respmeter.rig.host.local import local_host
from respmeter.rig.revisions.builds import built
from respmeter.rig.revisions.repository import Repository
from respmeter.scenario.build import parse_build

SCENARIO = 'repeats = 1\n[servers.s]\nprogram = "git:topic/x"\n[workloads.w]\nbench = "-t ping -n 100 --warmup 0"\n'


@pytest.fixture
def history(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return make_repository(tmp_path, [0, None, 1])


def build_of(repository, ref, command="sh build.sh", program="server"):
    with local_host() as home:
        return built(home, parse_build(command, program, str(repository)), Repository(str(repository)).commit(ref))


def test_a_study_stores_the_commit_that_it_built_and_a_rerun_builds_the_same(history, in_process, respmeter):
    repository, hashes = history
    git(repository, "tag", "--message", "annotated", "topic/x", hashes[0])
    in_process("run", respmeter.scenario(SCENARIO), *BUILD_FLAGS, "--repo", repository, "--out", "result")
    study = read_study(respmeter.folder / "result")
    commit = study.manifest.environment.revisions["s"].commit
    assert (commit.hash, commit.date) == (hashes[0], git(repository, "log", "-1", "--format=%cI", hashes[0]))
    assert study.measurements[0].count("ops") == 100
    assert commit.short in (respmeter.folder / "result/report.html").read_text()
    git(repository, "tag", "--force", "topic/x", hashes[2])
    in_process("rerun", "result", "--out", "again")
    assert read_study(respmeter.folder / "again").manifest.environment.revisions["s"].commit == commit


def test_a_commit_is_built_once_for_each_command(history, tmp_path):
    repository, hashes = history
    command = f"git rev-parse HEAD >> {tmp_path}/built; sh build.sh"
    for ref, words in (("main", command), (hashes[2], command), ("main~2", command), ("main", f"{command} again")):
        build_of(repository, ref, words)
    assert (tmp_path / "built").read_text().split() == [hashes[2], hashes[0], hashes[2]]


def test_the_checkout_is_untouched_even_from_a_hook(history, monkeypatch):
    repository, _ = history
    (repository / "build.sh").write_text("exit 1 # not committed")
    before = {path: path.is_file() and path.read_bytes() for path in repository.rglob("*")}
    monkeypatch.setenv("GIT_DIR", str(repository / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(repository / ".git/index"))
    build_of(repository, "main~2", "git diff --exit-code HEAD && sh build.sh && git add server")
    assert {path: path.is_file() and path.read_bytes() for path in repository.rglob("*")} == before


@pytest.mark.parametrize("kind", ["--depth=1", "--filter=blob:none", "--bare"])
def test_shallow_partial_and_bare_clones_build(history, tmp_path, kind):
    git(history[0], "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--quiet", "--no-checkout", kind, history[0].as_uri(), "clone")
    assert "PERCENT=1 " in build_of(tmp_path / "clone", "HEAD", "git log && sh build.sh").read_text()


def test_a_failed_build_shows_its_log_and_is_not_kept(history, tmp_path):
    with pytest.raises(BuildError, match=r"(?s)Change 1.*exited with 2.*a planted fault"):
        build_of(history[0], "main~1")
    command = f"test ! -e server && sh build.sh && test -e {tmp_path}/compiler"
    with pytest.raises(BuildError):
        build_of(history[0], "main", command)
    (tmp_path / "compiler").touch()
    assert build_of(history[0], "main", command).exists()
    with pytest.raises(BuildError, match="left no program src/server"):
        build_of(history[0], "main", command, "src/server")


@pytest.mark.parametrize(
    ("program", "flags", "message"),
    [
        ("git:main", [], "say how to build git:main"),
        ("git:main", ["--build", "make"], "both --build and --program"),
        ("git:main", ["--build", "make", "--program", "/usr/bin/redis-server"], "the same file for every revision"),
        ("git:main", [*BUILD_FLAGS, "--repo", "nowhere"], "name one with --repo"),
        ("git:--all", [*BUILD_FLAGS, "--repo", "repository"], "has no commit '--all'"),
        ("redis", BUILD_FLAGS, "name it as git:REF"),
    ],
)
def test_a_revision_that_cannot_be_had_is_bad_usage(history, in_process, respmeter, program, flags, message):
    assert message in in_process("run", respmeter.scenario(SCENARIO), "--server", program, *flags, status=2).err
