"""A cluster, a proxy and other servers that the rig did not start."""

import json
import subprocess
from contextlib import ExitStack, closing

import pytest
import trustme

import other_servers
from bench_servers import Certificates, Cluster, Server
from proxies import twemproxy
from respmeter.errors import RunError, UsageError
from respmeter.installed import GENERATOR
from respmeter.results.reader import read_gate
from respmeter.rig.host import probes, programs, sampling
from respmeter.rig.host.local import local_host
from respmeter.rig.measure.single_run import measure
from respmeter.rig.preflight.permissions import Permissions
from respmeter.rig.preflight.resources import gather
from respmeter.rig.servers import info

PASSWORD = "hush-hush"
COUNTED = '[workloads.w]\nbench = "-t set,get -n 1003 -P 4 -c 6 -r 500"\nprefill = true\n'
CAPACITY = '[workloads.w]\nbench = "-t get -c 3 -r 50 --duration 0.05"\ncapacity = { latency = "1s", halvings = 1 }\n'
ALLOWED = Permissions(writes=True, administration=True)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def start_server(certificates):
    with ExitStack() as stack:
        yield lambda **config: stack.enter_context(closing(Server(certificates, **config)))


@pytest.fixture(scope="module")
def shared_cluster(start_server):
    return Cluster(lambda **config: start_server(requirepass=PASSWORD, masterauth=PASSWORD, **config))


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.reset()
    return shared_cluster


@pytest.fixture(scope="module")
def proxy(start_server):
    shards = [start_server(requirepass=PASSWORD) for _ in range(2)]
    with twemproxy([shard.port for shard in shards], PASSWORD) as port:
        yield port, shards


def uri_of(port, scheme="redis", host="127.0.0.1"):
    return f"{scheme}://:{PASSWORD}@{host}:{port}"


@pytest.fixture
def run_at(plan_of):
    def run(text, uri, allowed=ALLOWED, **overrides):
        plan = plan_of(text, uris=[uri], **overrides)
        with local_host() as host:
            outcome = measure(gather(host, plan, ".", allowed), plan.runs()[0])
        assert outcome.record.failure is None, outcome.record.failure
        return outcome

    return run


def cpu_seconds(node):
    return node.stat("used_cpu_user") + node.stat("used_cpu_sys")


@pytest.mark.parametrize("tls", [False, True])
def test_any_node_leads_to_all_primaries_whose_counts_add_up(cluster, certificates, run_at, tls):
    node = cluster.replicas[0]
    uri = uri_of(node.tls_port, "rediss", "localhost") if tls else uri_of(node.port)
    outcome = run_at(COUNTED + 'probes = ["info:keyspace_hits", "info:role"]', uri, cacert=str(certificates.ca))
    windows = outcome.record.windows
    assert [window.server_counts[f"calls:{window.test}"] for window in windows] == [1003, 1003]
    assert outcome.summaries[1].hits == cluster.total(lambda one: one.stat("keyspace_hits")) == 1003
    assert all(one.calls("get") for one in cluster.primaries)
    assert windows[1].info == {"keyspace_hits": "1003", "role": "master"}
    assert windows[1].usage["server"].memory_bytes > 2 * min(one.stat("used_memory_rss") for one in cluster.primaries)


def test_steps_reach_every_primary_and_its_cpu_is_summed(cluster, run_at):
    burn = "local n = 0 for i = 1, 2e7 do n = n + i end return 1"
    steps = f'steps = [{{ command = ["EVAL", "{burn}", "0"] }}, {{ command = "SET owned-by-one v" }}]'
    before = cluster.total(cpu_seconds)
    outcome = run_at(f'[workloads.w]\nbench = "--rps 30 -c 3 ping"\n{steps}', uri_of(cluster.primaries[0].port))
    spent, (window,) = cluster.total(cpu_seconds) - before, outcome.record.windows
    assert [one.calls("eval") for one in cluster.primaries] == [1, 1, 1]
    assert [(step.missing, step.keys) for step in window.steps] == [(None, (0, 0)), (None, (0, 1))]
    assert 0.6 * spent < window.usage["server"].cpu_seconds <= spent


def test_a_cluster_that_hides_its_slots_is_refused_with_the_cause(cluster, run_at):
    node = cluster.primaries[0]
    node.client.execute_command("ACL", "SETUSER", "blind", "on", ">x", "~*", "+@all", "-cluster")
    with pytest.raises(UsageError, match="allow this user CLUSTER SLOTS"):
        run_at(COUNTED, f"redis://blind:x@127.0.0.1:{node.port}")


def test_a_node_reached_by_address_must_have_the_name_in_the_uri(start_server, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("cache.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "node.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    port = start_server(pem=tmp_path / "node.pem").tls_port
    assert probes.ask(probes.Endpoint(port, tls=True, server_name="cache.test"), ["PING"], 10) == "PONG"
    with pytest.raises(RunError, match="mismatch"):
        probes.ask(probes.Endpoint(port, tls=True, server_name="other.test"), ["PING"], 10)


def test_capacity_is_searched_on_a_cluster_and_through_a_proxy(cluster, proxy, run_at):
    for port in (cluster.primaries[0].port, proxy[0]):
        assert len(run_at(CAPACITY, uri_of(port)).record.trials) >= 3


def test_a_gate_on_two_ports_of_one_cluster_charges_each_side_its_own_work(cluster, certificates, in_process, tmp_path):
    node = cluster.primaries[0]
    (tmp_path / "g.toml").write_text('[workloads.w]\nbench = "-t set -n 300 -c 3 -r 50 --warmup 0"')
    sides = ["--baseline", uri_of(node.port), "--candidate", uri_of(node.tls_port, "rediss", "localhost")]
    flags = ["--cacert", certificates.ca, "--allow-writes", "--time-budget", "1s", "--out", "gate"]
    done = in_process("gate", "g.toml", *sides, *flags, status=None)
    assert done.returncode in (0, 1), done.out + done.err
    runs = read_gate(tmp_path / "gate").runs
    assert {(run.server, bool(run.tls_version)) for run in runs} == {("baseline", False), ("candidate", True)}
    assert {run.windows[0].server_counts["calls:SET"] for run in runs} == {300}
    assert not any(PASSWORD.encode() in path.read_bytes() for path in (tmp_path / "gate").rglob("*") if path.is_file())


def test_a_proxy_is_written_to_only_when_allowed_and_what_it_cannot_tell_is_missing(proxy, run_at):
    port, shards = proxy
    with pytest.raises(UsageError, match="--allow-writes"):
        run_at(COUNTED, uri_of(port), Permissions())
    before = [shard.calls("get") for shard in shards]
    outcome = run_at(COUNTED + 'probes = ["memory", "info:used_memory"]', uri_of(port), Permissions(writes=True))
    served = [shard.calls("get") - calls for shard, calls in zip(shards, before, strict=True)]
    assert all(served)
    assert sum(served) == outcome.summaries[1].hits == 1003
    window = outcome.record.windows[1]
    assert "server" not in window.usage
    assert (window.server_counts, window.memory, window.info) == ({}, [], {"used_memory": None})


def test_a_step_that_a_proxy_hangs_up_on_is_missing(proxy, run_at):
    text = '[workloads.w]\nbench = "--rps 30 -c 1 ping"\nsteps = [{ command = "BGSAVE" }]'
    (step,) = run_at(text, uri_of(proxy[0])).record.windows[0].steps
    assert (step.seconds, step.missing) == (None, "the server hung up on BGSAVE")


def test_the_generator_does_not_take_a_proxy_that_hangs_up_for_tls(proxy):
    argv = [programs.locate(GENERATOR).path, "-h", "127.0.0.1", "-p", str(proxy[0]), "-t", "ping_inline", "-n", "9"]
    complaint = subprocess.run(argv, capture_output=True, text=True, check=False).stderr
    assert "may be a proxy" in complaint
    assert "--tls" not in complaint


def test_valkey_tells_its_cpu_and_kvrocks_counts_too_coarsely(valkey, kvrocks, run_at):
    for server, tells in ((valkey, True), (kvrocks, False)):
        windows = run_at(COUNTED, server.uri).record.windows
        assert [window.server_counts[f"calls:{window.test}"] for window in windows] == [1003, 1003]
        assert ["server" in window.usage for window in windows] == [tells, tells]


@pytest.mark.parametrize(
    ("before", "after", "more", "seconds"),
    [
        ("1.000100 2.500000", "1.000400 2.500100", {}, 0.0004),
        ("0.00 0.00", "0.00 0.00", {}, None),
        ("7.123456 1.500000", "7.123456 1.500000", {}, None),
        ("3.05 1.20", "3.06 1.20", {}, None),
        ("3.05 1.20", "4.05 1.70", {}, 1.5),
        ("3.000000 1.000000", "4.000000 1.000000", {}, None),
        ("3 1", "33 11", {}, 40),
        ("2.900000 1.0", "3.50000 1.0", {"dragonfly_version": "df-v1.30"}, 0.15),
        ("2.900000 1.0", "3.50000 1.0", {}, None),
        ("9.123456 1.500000", "0.123456 0.500000", {}, None),
    ],
)
def test_cpu_from_info_is_missing_unless_its_counter_can_carry_the_figure(before, after, more, seconds):
    first, last = (
        info.cpu(dict(zip(("used_cpu_user", "used_cpu_sys"), text.split(), strict=True)) | more)
        for text in (before, after)
    )
    found = last.seconds - first.seconds if sampling.can_subtract(first, last) else None
    assert found == pytest.approx(seconds)


@pytest.mark.parametrize("text", ["", "nan", "-1.5", "n/a"])
def test_cpu_that_is_no_number_is_missing(text):
    assert info.cpu({"used_cpu_user": text, "used_cpu_sys": "1.000001"}) is None


def test_a_field_of_several_primaries_is_summed_only_if_it_adds_up():
    told = [{"evicted_keys": "2", "latest_fork_usec": "5", "lone": "1"}, {"evicted_keys": "2", "latest_fork_usec": "7"}]
    assert [info.combined(told, name) for name in told[0]] == ["4", "5 / 7", None]


@pytest.mark.parametrize("started_by_rig", [True, False])
def test_the_load_waits_while_a_server_loads_its_snapshot(start_server, plan_of, run_once, run_at, started_by_rig):
    source = start_server(enable_debug_command="yes", rdbcompression="no")
    source.client.execute_command("DEBUG", "POPULATE", 1000, "k", 1000)
    source.client.save()
    slowly = f"--dir {source.folder.name} --key-load-delay 700 --loading-process-events-interval-bytes 1024"
    workload = '[workloads.w]\nbench = "-n 20 -c 1 get k:999"\nprefill = false\n'
    if started_by_rig:
        command = json.dumps(f"{{program}} --bind {{host}} --port {{port}} {slowly}")
        outcome = run_once(plan_of(f"servers.r.command = {command}\n{workload}"))
    else:
        with other_servers.running("redis", *slowly.split()) as server:
            outcome = run_at(workload, server.uri, Permissions())
    assert outcome.summaries[0].hits == 20


def test_shards_that_hold_as_many_keys_are_each_listed():
    told = [{"db0": "keys=5,expires=0", "role": "master"}] * 2
    assert info.combined(told, "db0") == "keys=5,expires=0 / keys=5,expires=0"
    assert info.combined(told, "role") == "master"
