"""What the rig decides from the generator's description of a workload: fills, seeds, rates and files."""

import hashlib
import json

import pytest

from respmeter.errors import UsageError
from respmeter.results.reader import read_study
from respmeter.rig import environment
from respmeter.rig.host.local import local_host
from respmeter.rig.load import capacity
from respmeter.rig.preflight.resources import gather

CACHE_ASIDE = 'bench = "-t get --cache-aside -r 100000000 --duration 0.1 -c 4"'


@pytest.fixture
def resources_of(plan_of, tmp_path):
    with local_host() as host:
        yield lambda workload, **flags: gather(host, plan_of(f"[workloads.w]\n{workload}", **flags), str(tmp_path))


@pytest.mark.parametrize(
    "workload",
    [
        'bench = "-n 500 -r 100 mget a:__rand_int__ b:__rand_int__"',
        'bench = "-n 500 --key-pattern zipf -r 20 get a:__rand_int__:__key__:__int:1-5__"',
        'bench = "-n 500 -r 100 get a:__key__"\nbeside = ["-n 500 -r 50 get b:__key__"]',
        'bench = "-n 500 -r 100 -t mget"\n[servers.s]\ncluster = 3',
        "memtier = \"-t 1 -c 2 -n 250 --key-maximum 99 --command 'MGET a__key__ b__key__' --command-key-pattern G\"",
    ],
)
def test_after_prefill_true_every_lookup_hits(plan_of, run_once, workload):
    (summary,) = run_once(plan_of(f"[workloads.w]\nprefill = true\n{workload}")).summaries
    assert summary.hits >= 500
    assert summary.misses == 0


@pytest.mark.parametrize(
    ("workload", "quick", "fills"),
    [
        ("bench = '-t get -r 10'", False, ["key:<000000000000-9>"]),
        ("bench = '-t set,get -r 10'", False, []),
        ("bench = '-t set,get -r 10'", True, ["key:<000000000000-9>"]),
        ("bench = '-t get -r 100000000'", False, []),
        ("bench = '-r 100000 get __key__:__key__'", False, []),
        ("bench = '-t get -r 10 --cache-aside'", True, []),
        ("bench = '-t get -r 10'\nprefill = false", True, []),
        ("bench = '-r 10 set user:__key__ v'\nprefill = true", False, ["user:key:<0-9>"]),
        ("memtier = '--ratio 0:1 --key-maximum 10'", False, ["memtier-<0-10>"]),
    ],
)
def test_keys_that_a_workload_only_reads_are_filled_first(resources_of, workload, quick, fills):
    prefills = resources_of(workload, quick=quick).loads["w"].prefills
    assert [key.template for line in prefills for key in line.tests[0].writes] == fills


NO_WORKLOADS = ["snapshot.rdb", "/data/dump", "true", "redis-cli --pipe", "python load.py"]


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        *((f"bench = '-t get'\nprefill = '{text}'", "prefill: expected true.* rdb, ") for text in NO_WORKLOADS),
        ("memtier = '-n 1'\nprefill = 'snapshot.rdb'", "prefill: expected true.* rdb, "),
        ("bench = '-t lpush'\nprefill = true", "no GET, MGET or SET.*give flags"),
        ("bench = 'get a ; hget h f'\nprefill = true", "nothing makes h; give flags"),
        ("bench = '-r 100000 get __key__:__key__'\nprefill = true", "names 10,000,000,000 keys"),
        ("bench = '-t get'\ncapacity.latency = '2ms'", "needs --duration"),
        ("bench = '-t get --duration 1 --rps=0'\ncapacity.latency = '2ms'", "the search sets the rate"),
        ("bench = '-t get --rps 0'\nrate_from = 'v'\n[workloads.v]\nbench = 'ping'", "both set the rate"),
    ],
)
def test_a_workload_that_cannot_be_run_as_asked_is_refused(resources_of, workload, expected):
    with pytest.raises(UsageError, match=expected):
        resources_of(workload)


@pytest.mark.parametrize(("flags", "duration"), [("set -n 5", 86400), ("-n 5 ping", None), ("--duration=2 ping", 2)])
def test_a_load_lasts_as_long_as_its_steps_unless_it_has_its_own_end(resources_of, flags, duration):
    assert resources_of(f"bench = '{flags}'\nsteps = [{{command = 'SAVE'}}]").loads["w"].tests[0].duration == duration


def test_the_scenarios_seed_decides_the_keys_of_a_memtier_workload_and_of_its_prefill(plan_of, run_once):
    def seeds(seed):
        line = "-t 1 -c 2 -n 20 --key-maximum 99"
        outcome = run_once(plan_of(f"[workloads.w]\nmemtier = '{line}'\nprefill = '{line}'", seed=seed))
        prefill = outcome.record.commands[0]
        assert prefill.count("--seed") == 1
        return json.loads(outcome.files["generator.jsonl"].partition("\n")[0])["seed"], prefill

    (first, filled), (second, _) = seeds(1), seeds(2)
    assert (first, second, filled[filled.index("--seed") + 1]) == (10_001, 20_001, "1")


@pytest.mark.parametrize("load", [CACHE_ASIDE, 'bench = "--duration 0.1 -c 4 --allow-errors ping ; nonsense"'])
def test_rate_from_takes_its_share_of_what_rps_counts_also_on_resume(respmeter, in_process, load):
    text = f'repeats = 1\n[workloads.peak]\n{load}\n[workloads.part]\n{load}\nrate_from = "peak"\nrate_share = 0.25'
    for flags in ([], ["--resume"]):
        in_process("run", respmeter.scenario(text), "--out", "result", *flags)
        peak, part = read_study(respmeter.folder / "result").measurements
        requests = (
            peak.commands["GET"].count("ops") if load == CACHE_ASIDE else peak.count("ops") + peak.count("errors")
        )
        assert part.offered.rps == pytest.approx(0.25 * requests / peak.seconds, rel=0.01)
        (respmeter.folder / "result/runs/0002").rename(respmeter.folder / f"removed{len(flags)}")


def test_a_search_for_capacity_begins_at_shares_of_what_rps_counts(plan_of, run_once):
    outcome = run_once(plan_of(f"[workloads.w]\n{CACHE_ASIDE}\ncapacity = {{ latency = '1s', halvings = 1 }}"))
    gets = outcome.summaries[0].commands["GET"].ops_per_sec
    assert outcome.record.trials[0].rps == pytest.approx(capacity.LOW_SHARES[0] * gets, rel=0.01, abs=1)


def test_the_files_that_a_workload_reads_are_known_by_role_and_found_on_other_machines(resources_of, tmp_path):
    texts = {"get": "return 1", "fill.lua": "return 2", "capture": '1.0 [0 127.0.0.1:5] "PING"\n'}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    resources = resources_of(
        "bench = '--script get --tls-resume get a'\nlua = 'return 0'\nbeside = ['--replay=capture']\n"
        "prefill = '-n 1 --script fill.lua evalsha __sha__ 0'"
    )
    roles = ["script 2", "prefill script 1", "beside 1 capture", "script 1"]
    digests = [hashlib.sha256(text.encode()).hexdigest() for text in (*texts.values(), "return 0")]
    found = environment.describe(resources)
    assert found.inputs == {"w": dict(zip(roles, digests, strict=True))}
    assert [found.digests[name] for name in texts] == digests[:3]
    load, copies = resources.loads["w"], {"get": "/1", "capture": "/2"}
    assert load.after("-q").words(copies, tls=True)[-5:] == ["--script", "/1", "--tls-resume", "get", "a"]
    assert load.beside[0].words(copies, tls=False) == ["--replay=/2"]
