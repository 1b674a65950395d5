"""A workload given after `--`, and labels."""

import json
import shlex

import pytest

from respmeter.errors import UsageError
from respmeter.results.reader import read_study
from respmeter.rig.one_line import scenario_of


def made(line):
    found = scenario_of(shlex.split(line))
    (workload,) = found.file.table["workloads"].values()
    return workload, " ".join(found.notes), found.file


@pytest.mark.parametrize(
    ("line", "bench", "cut"),
    [
        ("-t set", "--warmup 0.1 --duration 1 -t set", False),
        ("-n 1000000 -P 16 HMSET h -n 5", "--warmup 0.1 --duration 1 -P 16 HMSET h -n 5", True),
        ("-n 5000 --per-client -t set", "--warmup 0.1 --duration 1 -t set", True),
        ("-n 2000 -t set", "--warmup 0 -n 2000 -t set", False),
        ("-n 2000 --rps 10 -t set", "--warmup 0.1 --duration 1 --rps 10 -t set", True),
        ("--duration=3m --warmup 2 -t set", "--duration 1 --warmup 2 -t set", True),
        ("--duration 0.2 --data-fill -n -t set", "--warmup 0.1 --duration 0.2 --data-fill -n -t set", False),
        ("-n 9000000 -t lpush,lpop", "--warmup 0 -n 100000 -t lpush,lpop", True),
        ("'$ taskset 1 ./src/valkey-benchmark -l -q --csv -t set'", "--warmup 0.1 --duration 1 -t set", False),
        ("SET k redis-benchmark", "--warmup 0.1 --duration 1 SET k redis-benchmark", False),
    ],
)
def test_a_line_gets_the_length_of_a_round(line, bench, cut):
    workload, notes, _ = made(line)
    assert workload == {"bench": bench}
    assert ("is cut" in notes) == cut


def test_the_connection_of_a_pasted_line_is_left_out_but_its_kind_is_kept():
    workload, notes, file = made("redis-benchmark -p 1 -a hunter2 --tls --cacert gone.crt --cluster -t set")
    assert workload["bench"].endswith("--duration 1 -t set")
    assert "Left out -p, -a, --tls, --cacert, --cluster" in notes
    assert "hunter2" not in file.text
    assert (file.scenario().setups, file.scenario().servers["redis"].cluster) == (["native-native"], 3)


def test_a_memtier_line_is_translated():
    workload, notes, _ = made("memtier_benchmark -p 1 -t 1 -c 7 --test-time 180 --key-maximum 99 -x 3")
    assert "--duration 1 --threads 1 -c 7" in workload["bench"]
    assert "from 180 s to 1 s" in notes
    assert workload["prefill"]


@pytest.mark.parametrize(
    ("line", "fills", "note"),
    [
        ("-t set,get -r 1000", True, "measures hits"),
        ("-t get -r 100000000", False, "most reads will miss"),
        ("-r 10 HGET h:__rand_int__ f", False, "Nothing makes the keys"),
    ],
)
def test_a_line_says_whether_its_reads_will_hit(line, fills, note):
    workload, notes, _ = made(line)
    assert workload.get("prefill", False) == fills
    assert note in notes


@pytest.mark.parametrize(
    ("line", "cause"), [("", "nothing follows"), ("-x set k", "remove -x"), ("--out x", "unknown flag"), ("-n", "-n")]
)
def test_a_line_that_is_no_workload_is_refused(line, cause):
    with pytest.raises(UsageError, match=cause):
        made(line)


def test_a_get_line_measures_hits_and_keeps_its_labels(in_process, tmp_path):
    done = in_process(*shlex.split("run --repeats 1 --label commit=a=1 --out r -- -t get -r 500 -n 900"))
    study = read_study(tmp_path / "r")
    assert study.measurements[0].counts["hits"] == 900
    assert study.manifest.plan.turns
    assert study.manifest.labels == {"commit": "a=1"}
    assert "commit=a=1" in done.out
    assert "measures hits" in (tmp_path / "r/report.md").read_text()


def test_the_dry_run_of_a_gate_shows_its_rules_and_writes_nothing(in_process, tmp_path):
    done = in_process(*shlex.split("gate --candidate-config hz=11 --tolerance 7% --dry-run --out g -- HMSET h f v"))
    assert "hz=11" in done.out
    assert "7%" in done.out
    assert not (tmp_path / "g").exists()


def test_a_dry_run_names_only_the_needs_that_it_foresees(in_process):
    def said(line):
        return " ".join(in_process(*shlex.split(line)).out.split())

    assert "data needs" not in said("gate --candidate-config hz=11 --dry-run -- HMSET h f v")
    in_memory = said("run --setup plain --dry-run -- -t set -r 50000")
    assert "MB of memory." in in_memory
    assert "MB of disk." in said("gate --candidate-config appendonly=yes --dry-run -- -t set -r 50000")


def test_two_dashes_may_still_stand_before_a_scenario(in_process):
    assert "Regression gate" in in_process("run", "--dry-run", "--setup", "plain", "--", "gate").out
    assert "either" in in_process("run", "gate", "--", "-t", "get", status=2).err
    assert "give a scenario" in in_process("run", status=2).err


def test_an_import_keeps_its_labels(in_process, tmp_path):
    (tmp_path / "a.csv").write_text('"test","rps"\n"GET","1000.0"\n')
    assert "NAME=VALUE" in in_process("import", "a.csv", "--label", "x", status=2).err
    assert "x=1" in in_process("import", "a.csv", "--label", "x=1", "--out", "i").out
    assert json.loads((tmp_path / "i/manifest.json").read_text())["labels"] == {"x": "1"}
