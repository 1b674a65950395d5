"""Keys and values, judged by what a server received. Seeds are fixed, so no verdict is left to chance."""

import zlib

import numpy as np
import pytest
from scipy import stats

from bench_driving import threaded

KEYS, DRAWS = 100, 20000
NUMBERS = np.arange(KEYS)


def fits(observed, weights):
    return stats.chisquare(observed, np.divide(weights, np.sum(weights)) * np.sum(observed)).pvalue > 0.001


def bell(mean, deviation):
    return np.diff(stats.norm.cdf(np.arange(KEYS + 1) - 0.5, mean, deviation))


def values(server):
    return server.client.mget(sorted(server.client.keys()))


DISTRIBUTIONS = {
    "uniform": np.ones(KEYS),
    "zipf": 1 / (NUMBERS + 1),
    "zipf --zipf-exponent 0.6 --zipf-first-rank 5": (NUMBERS + 5) ** -0.6,
    "gaussian": bell(49.5, KEYS / 6),
    "gaussian --key-mean 30 --key-stddev 25": bell(30, 25),
}


@pytest.mark.parametrize("pattern", DISTRIBUTIONS)
def test_keys_follow_their_distribution_and_no_other(bench, server, pattern):
    bench.run(server, f"--threads 2 -c 2 -P 50 -n {DRAWS} -r {KEYS} --seed 1 --key-pattern {pattern} -t incr")
    observed = [int(count or 0) for count in server.client.mget([f"counter:{number:012}" for number in NUMBERS])]
    assert sum(observed) == DRAWS
    assert [name for name, weights in DISTRIBUTIONS.items() if fits(observed, weights)] == [pattern]


@threaded
@pytest.mark.parametrize("pattern", ["sequential", "partitioned"])
@pytest.mark.parametrize("load", ["-c 50", "-c 7 -P 16", "-c 3 --warmup 10ms"])
def test_a_walk_with_two_threads_fills_the_keyspace_exactly(bench, server, pattern, load):
    run = bench.start(server, f"--driven --threads 2 {load} --drain 30 -n 1000 -r 1000 --key-pattern {pattern} -t set")
    run.wait_for("ready")
    server.reset()
    run.go()
    assert run.finish().summary["ops"] == server.client.dbsize() == 1000


def test_keys_take_their_prefix_and_range(bench, server):
    bench.run(server, "-c 2 -n 500 --key-prefix user: --key-min 8 --key-max 12 SET __key__ v")
    assert set(server.client.keys()) == {b"user:%d" % number for number in range(8, 13)}


@threaded
def test_a_seed_repeats_a_run_and_threads_do_not_repeat_each_other(bench, server):
    def written(seed):
        server.reset()
        run = bench.run(server, f"--threads 2 -c 4 -n 200 -r 1000000000 -d 1-50 --random-data {seed} -t set")
        return run.records("start")[0]["seed"], sorted(server.client.keys()), values(server)

    seed, keys, data = written("")
    assert written(f"--seed {seed}") == (seed, keys, data)
    assert len(set(keys + written(f"--seed {seed + 1}")[1])) > 390


@pytest.mark.parametrize(
    ("sizes", "weights"), [("64", {64: 1}), ("8-12", dict.fromkeys(range(8, 13), 1)), ("32:9,1024:1", {32: 9, 1024: 1})]
)
def test_values_have_the_sizes_asked_for(bench, server, sizes, weights):
    bench.run(server, f"-c 2 -P 20 -n 2000 -r 2000 --sequential --seed 1 -d {sizes} -t set")
    lengths = [len(value) for value in values(server)]
    assert set(lengths) == set(weights)
    assert len(weights) == 1 or fits([lengths.count(size) for size in weights], list(weights.values()))


def test_size_by_key_spreads_the_sizes_over_the_keys_in_order(bench, server):
    bench.run(server, "-c 2 -n 11 -r 11 --sequential -d 100-200 --size-by-key -t set")
    assert [len(value) for value in values(server)] == list(range(100, 201, 10))


def test_values_are_constant_unless_random_data_is_asked_for(bench, server):
    flags = "-c 2 -P 4 -n 100 -r 100 --sequential -d 1000 --seed 1 -t set"
    bench.run(server, flags)
    assert len(set(values(server))) == 1
    bench.run(server, f"--random-data {flags}")
    assert len(set(values(server))) == 100
    assert all(len(zlib.compress(value)) > 950 for value in values(server))


def test_expiry_times_cover_their_range_evenly(bench, server):
    with server.watching() as received:
        bench.run(server, "-c 2 -P 10 -n 1000 -r 1000 --ttl 100-104 --seed 1 -t set")
    seconds = [int(command.words[4]) for command in received]
    assert set(seconds) == set(range(100, 105))
    assert fits([seconds.count(ttl) for ttl in range(100, 105)], [1] * 5)
    assert server.stat("db0")["expires"] == server.client.dbsize()
