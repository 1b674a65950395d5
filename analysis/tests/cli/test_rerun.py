"""A result folder is enough to measure the same again."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from benchmark.synthetic import Truth
from paths import SAMPLES
from respmeter.errors import UsageError
from respmeter.report.compare.rerun import of_studies
from respmeter.report.render import markdown
from respmeter.rerun import Replacements, request_to_repeat
from respmeter.results.model import Commit, Revision
from respmeter.results.reader import read_study
from respmeter.stats.figure import Change
from respmeter.stats.replication import Fate, fate_of

SCRIPTED = """repeats = 1
servers.redis.config.requirepass = "hunter2"
workloads.w.bench = "-n 500 -c 2 --script={} evalsha __sha__ 1 n"
"""
CAPTURE = '1700000000.000001 [0 127.0.0.1:5000] "SET" "private" "v"\n'
PAIR = 'setups = ["plain", "native"]\nworkloads.w.bench = "-t get"\n'


@pytest.mark.parametrize("absolute", [False, True])
def test_a_study_is_repeated_after_its_script_is_gone(in_process, absolute):
    Path("first/inner").mkdir(parents=True)
    (script := Path("first/count.lua").absolute()).write_text("return redis.call('INCR', KEYS[1])")
    Path("first/inner/s.toml").write_text(SCRIPTED.format(script if absolute else "../count.lua"))
    in_process("run", "first/inner/s.toml", "--out", "kept")
    shutil.rmtree("first")
    Path("kept").rename("moved")
    assert "respmeter rerun . --out ../again" in Path("moved/report.md").read_text()

    said = in_process("rerun", "moved", "--out", "again").out
    assert "repeat against the original" in said
    assert absolute or "differ" not in said
    again = read_study(Path("again"))
    assert again.measurements[0].counts["ops"] == 500
    assert again.manifest.plan.servers["redis"].config["requirepass"] == "<hidden>"
    assert "INCR" in Path("again", again.manifest.files[0].kept).read_text()


def test_a_capture_is_kept_only_on_request_and_is_known_by_its_digest(in_process):
    (capture := Path("day.log")).write_text(CAPTURE)
    line = ["--repeats", "1", "--", "-c", "1", "-n", "50", "--replay", "day.log"]
    in_process("run", "--out", "bare", *line)
    assert not Path("bare/inputs").exists()
    shutil.copy(capture, "renamed.log")

    capture.write_text(CAPTURE * 2)
    assert "has changed" in in_process("rerun", "bare", "--dry-run", status=2).err
    capture.unlink()
    assert "add --input" in in_process("rerun", "bare", "--dry-run", status=2).err
    in_process("rerun", "bare", "--input", "renamed.log", "--keep-data", "--out", "whole")
    Path("renamed.log").unlink()
    in_process("rerun", "whole", "--dry-run")

    # An earlier version stored names and digests only.
    table = json.loads((manifest := Path("bare/manifest.json")).read_text())
    manifest.write_text(json.dumps({key: value for key, value in table.items() if key != "files"}))
    assert "add --input" in in_process("rerun", "bare", "--dry-run", status=2).err
    capture.write_text(CAPTURE)
    in_process("rerun", "bare", "--dry-run")


def test_a_data_set_is_prefilled_with_its_own_values_and_kept_on_request(in_process):
    (rows := Path("rows.csv")).write_text("id,text\n" + "".join(f"{n},{'x' * 500}\n" for n in range(50)))
    Path("s.toml").write_text("""
        repeats = 1
        workloads.w.prefill = true
        workloads.w.bench = '''--dataset rows.csv -c 1 -n 50 --in-order --command "GET k:__field:id__" --weight 50
                               --command "SET k:__field:id__ __field:text__" '''
    """)
    in_process("run", "s.toml", "--keep-data", "--out", "kept")
    rows.unlink()
    in_process("rerun", "kept", "--out", "again")
    [again] = read_study(Path("again")).measurements
    assert (again.count("hits"), again.count("bytes_received")) == (50, 50 * len(f"$500\r\n{'x' * 500}\r\n"))


def test_an_old_gate_is_repeated_and_an_import_is_not(in_process):
    said = in_process("rerun", SAMPLES / "format-1/gate", "--out", "again", status=None).out
    assert "Whether the verdict held cannot be told" in said
    assert "imported" in in_process("rerun", SAMPLES / "format-1/import", status=2).err


def test_a_stored_address_gets_no_load_unless_it_is_given_again(study_of):
    study = study_of('servers.s.uri = "redis://127.0.0.1:1"\nworkloads.w.bench = "-t get"', lambda _: Truth(1000))
    with pytest.raises(UsageError, match="give it again"), request_to_repeat(study, Replacements()):
        pass
    with request_to_repeat(study, Replacements(servers=["s=redis://:pw@127.0.0.1:2"])) as request:
        assert request.plan.servers["s"].uris == ["redis://:pw@127.0.0.1:2"]


def test_a_branch_is_repeated_at_the_commit_that_was_measured(study_of):
    study = study_of(PAIR, lambda _: Truth(1000))
    revisions = {"redis": Revision(ref="origin/main", commit=Commit.model_construct(hash="a" * 40))}
    environment = study.manifest.environment.model_copy(update={"revisions": revisions})
    study = replace(study, manifest=study.manifest.model_copy(update={"environment": environment}))
    for given, program in (([], "git:" + "a" * 40), (["git:origin/next"], "git:origin/next")):
        with request_to_repeat(study, Replacements(servers=given)) as request:
            assert request.plan.servers["redis"].program == program


@pytest.mark.parametrize(
    ("before", "after", "fate"),
    [
        ((0.3, 0.4), (0.35, 0.5), Fate.HELD),
        ((-0.01, 0.01), (-0.02, 0.01), Fate.HELD),
        ((0.3, 0.4), (0.1, 0.2), Fate.RESIZED),
        ((0.3, 0.4), (-0.1, 0.1), Fate.CONTRADICTED),
        ((0.05, 0.2), (-0.1, 0.1), Fate.UNCONFIRMED),
        ((-0.1, 0.1), (0.05, 0.2), Fate.NOW_CLEAR),
        ((-0.9, 9), (-0.9, 9), Fate.UNKNOWN),
        ((0.3, 0.4), (float("nan"),) * 2, Fate.UNKNOWN),
    ],
)
def test_a_finding_holds_when_direction_and_size_agree(before, after, fate):
    assert fate_of(*(Change(sum(bounds) / 2, *bounds, runs=5) for bounds in (before, after))) == fate


def test_the_comparison_says_which_findings_held(study_of):
    def made(name, native):
        return study_of(PAIR, lambda run: Truth((native if "native" in run.setup else 1000) + run.repeat), name)

    first = made("a", 700)
    assert "The findings held" in markdown.render(of_studies(first, made("b", 700)))
    assert "did not hold" in markdown.render(of_studies(first, made("c", 1300)))
