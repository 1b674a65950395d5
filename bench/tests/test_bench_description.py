"""What --check says of a command line, and the keys that --fill sets for it."""

import json

import pytest


@pytest.fixture
def described(bench, closed_port):
    return lambda flags: json.loads(bench.run(f"-p {closed_port}", f"--check {flags}").stdout)


@pytest.mark.parametrize(
    ("flags", "sends"),
    [
        ("FLUSH__empty__ALL", [["FLUSHALL"]]),
        ("--key-prefix RESET 3 slowlog __prefix__", [["slowlog", "RESET"]]),
        ("-r 10 --ttl 5-6 set __key__ __data__ EX __ttl__", [["set", "key:<0-9>", "<data>", "EX", "<5-6>"]]),
        (r"""--command 'echo "<a>\x00\\"'""", [["echo", r"\x3ca>\x00\x5c"]]),
        (
            "-t get --cache-aside -r 5 --key-prefix k",
            [["GET", "k<000000000000-4>"], ["SET", "k<000000000000-4>", "<data>"]],
        ),
        ("auth me secret ';' config set requirepass secret", [["auth", "<...>"], ["config", "set", "<...>"]]),
    ],
)
def test_commands_are_described_as_they_will_be_sent(described, flags, sends):
    assert described(flags)["sends"] == sends


def test_a_capture_is_described_by_what_its_commands_do(described, tmp_path):
    lines = ['"SET" "a" "1"', '"SET" "b" "2"', '"slowlog" "reset"', '"EVAL" "return 1" "1" "a"']
    (capture := tmp_path / "capture").write_text("".join(f"1.0 [0 127.0.0.1:5] {line}\n" for line in lines))
    plan = described(f"--replay={capture}")
    assert plan["sends"] == [["SET", "<...>"], ["slowlog", "reset"], ["EVAL", "return 1", "1", "<...>"]]
    assert plan["files"] == [{"role": "capture", "path": str(capture), "argument": 6}]
    assert plan["ended_by"] == "capture"


def test_key_templates_and_units_are_described(described):
    plan = described("-r 10 -n 50 --seed 0 mget a:__key__ b:__int:1-3__:__key__ ';' hset h f v")
    assert [(key["template"], key["keys"]) for key in plan["reads"]] == [("a:key:<0-9>", 10), ("b:<1-3>:key:<0-9>", 30)]
    assert plan["writes"] == [{"template": "h", "keys": 1, "string": False}]
    units = [plan[name] for name in ("requests_per_job", "follow_ups", "ended_by", "seed_given")]
    assert units == [2, False, "requests", True]


@pytest.mark.parametrize(
    ("flags", "keys"),
    [
        ("-r 30 mget a:__rand_int__ b:__rand_int__", 60),
        ("get user:__int:1-1000__", 1000),
        ("-r 30 --key-pattern zipf get __key__:__rand_int__:__int:4-6__", 2700),
        ("-r 30 -d 5-50 --random-data get __rand_1st__:__rand_1st__", 30),
        ("--key-min 7 --key-max 9 --dbnum 0 -k 0 --rps 50000 --warmup 0.01 --threads 2 -t get", 3),
        ("-r 40 --command 'GET a__key__' --command-keys partitioned --command '2 GET b__key__ ; GET c'", 81),
    ],
)
def test_fill_sets_each_key_once_and_every_lookup_then_hits(bench, server, flags, keys):
    bench.run(server, f"--fill -c 4 -n 2000 {flags}")
    assert (server.calls("set"), server.client.dbsize()) == (keys, keys)
    summary = bench.run(server, f"-c 4 -n 200 {flags}").summary
    assert summary["hits"] >= summary["ops"] > 100
    assert summary["misses"] == 0


def test_fill_ignores_the_load_that_its_workload_asks_for(described):
    plan = described("--fill -t get -r 7 -c 1000000 --arrivals poisson --ramp-clients 3 --allow-errors")
    assert [plan[name] for name in ("clients", "requests", "paced", "allow_errors")] == [1, 7, False, False]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-t lpush", "no GET, MGET or SET"),
        ("-r 10000000 get __key__:__key__", "too many"),
        ("-d 1-9 get __data__", "cannot be listed"),
        ("select 1 ';' get a", "use --dbnum"),
    ],
)
def test_fill_refuses_keys_that_it_cannot_list(bench, closed_port, flags, cause):
    assert cause in bench.run(f"-p {closed_port}", f"--fill {flags}", status=2).stderr
