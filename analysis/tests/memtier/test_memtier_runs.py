"""What a real server receives from a translated command line."""

import json
import shlex
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
import redis
from hdrh.histogram import HdrHistogram
from hypothesis import example, given, settings
from hypothesis import strategies as st

from paths import ROOT
from respmeter.memtier import translate

GENERATOR = ROOT / "build" / "respmeter-bench"
SAMPLES = ROOT / "analysis/tests/samples/imports"
ONE_CLIENT = "-t 1 -c 1"


class Server:
    def __init__(self, port):
        self.port = port
        self.client = redis.Redis("127.0.0.1", port, socket_timeout=10)

    def run(self, arguments):
        """Returns the generator's records."""
        self.client.flushall()
        native = translate([*arguments, "-s", "127.0.0.1", "-p", str(self.port)]).arguments
        done = subprocess.run([GENERATOR, "--json", "-", *native], capture_output=True, timeout=20)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def receives(self, text):
        with self.client.monitor() as monitor:
            self.run(shlex.split(text))
            self.client.echo("end")
            commands = list(iter(lambda: monitor.next_command()["command"], "ECHO end"))
        return commands[commands.index("FLUSHALL") + 1 :]

    def is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture(scope="module")
def memtier_server(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        server = Server(probe.getsockname()[1])
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(server.port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path_factory.mktemp("redis"), stdout=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 10
            while not server.is_up():
                assert time.monotonic() < deadline, "redis-server did not start"
                time.sleep(0.02)
            yield server
        finally:
            server.client.close()
            process.kill()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-n 5 --ratio 2:1 --key-maximum 2", "SET k0 xx, SET k1 xx, GET k0, SET k2 xx, SET k0 xx"),
        ("-n 2 --expiry-range 50-50 --key-minimum 7", "SETEX k7 50 xx, GET k7"),
        ("-n 2 --data-offset 4", "SETRANGE k0 4 xx, GETRANGE k0 4 -1"),
        ("-n 3 --ratio 1:4 --multi-key-get 2", "SET k0 xx, MGET k0 k1, MGET k2 k3"),
        ("-n 4 --ratio 1:0 --wait-ratio 1:1", "SET k0 xx, SET k1 xx, WAIT 0 0, SET k2 xx"),
    ],
)
def test_commands_arrive_in_memtiers_order(memtier_server, flags, expected):
    received = memtier_server.receives(f"{ONE_CLIENT} --key-pattern S:S --key-prefix k -d 2 {flags}")
    assert ", ".join(received) == expected


def test_every_client_of_every_thread_sends_n_requests_and_walks_alone(memtier_server):
    received = memtier_server.receives("-t 2 -c 3 -n 2 --ratio 0:1 --key-pattern S:S --pipeline 5")
    assert Counter(received) == {"GET memtier-0": 6, "GET memtier-1": 6}


@pytest.mark.parametrize("first", [0, 1])
def test_a_preload_writes_every_key(memtier_server, first):
    flags = f"-t 2 -c 3 -n allkeys --ratio 1:0 --key-pattern P:P --key-minimum {first} --key-maximum 600"
    memtier_server.run(flags.split())
    assert set(memtier_server.client.keys()) == {b"memtier-%d" % number for number in range(first, 601)}
    assert memtier_server.client.get("memtier-600") == b"x" * 32


def test_parts_start_where_memtiers_do(memtier_server):
    received = memtier_server.receives("-t 1 -c 3 -n 1 --ratio 0:1 --key-pattern P:P --key-maximum 9")
    assert sorted(received) == ["GET memtier-0", "GET memtier-4", "GET memtier-8"]


def test_sizes_can_follow_the_key_number(memtier_server):
    flags = "-n 5 --ratio 1:0 --key-pattern S:S --key-maximum 4 --data-size-range 10-50 --data-size-pattern S"
    memtier_server.run(f"{ONE_CLIENT} {flags}".split())
    assert [memtier_server.client.strlen(f"memtier-{number}") for number in range(5)] == [10, 20, 30, 40, 50]


def test_zipf_weights_go_by_key_number(memtier_server):
    flags = "-n 9000 --pipeline 50 --key-minimum 4 --key-maximum 5 --command 'INCR __key__' --command-key-pattern Z"
    memtier_server.run(shlex.split(f"{ONE_CLIENT} {flags}"))
    assert int(memtier_server.client.get("memtier-4")) == pytest.approx(5000, abs=250)


def test_a_staircase_adds_clients_on_time(memtier_server):
    flags = "-t 1 -c 5 --clients-start 1 --clients-step 2 --step-duration 1 --test-time 2 --command 'BLPOP q 0.01'"
    slices = [record for record in memtier_server.run(shlex.split(flags)) if record["type"] == "slice"]
    assert sum(record["connects"] for record in slices if record["t"] <= 1) == 0
    assert sum(record["connects"] for record in slices if record["t"] < 2) == 2


FRAGMENTS = "_ __ __key__ key__ __data __rand_int__ __rand_1st__ __empty__ __int:1-9__ __ttl__ {tag} { tag} ; 7 ' \" \\"
WORDS = st.lists(st.sampled_from([*FRAGMENTS.encode().split(), b" "]) | st.binary(max_size=2), max_size=5).map(b"".join)


@settings(derandomize=True, database=None, max_examples=80, deadline=None)
@given(st.lists(WORDS.filter(lambda word: b"__data__" not in word), min_size=1, max_size=12))
@example([b";", b"", b"__rand_int__key__", b"__key____key____data__", b"__empty__", b"\0\xff\n"])
def test_any_argument_arrives_unchanged_but_for_its_first_key(memtier_server, words):
    quoted = ('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"' for word in words)
    flags = f"{ONE_CLIENT} -n 1 --key-minimum 7 --key-maximum 7 --command".split()
    memtier_server.run([*flags, " ".join(["RPUSH list", *quoted])])
    expected = [word.replace(b"__key__", b"memtier-7", 1) for word in words]
    assert memtier_server.client.lrange("list", 0, -1) == expected


def test_quotes_and_escapes_are_read_as_memtier_reads_them(memtier_server):
    memtier_server.run([*ONE_CLIENT.split(), "-n1", "--command", r"""RPUSH list a\n "b\n\"\q" 'c\'\n' d"e f" é"""])
    assert memtier_server.client.lrange("list", 0, -1) == [b"a\\n", b'b\n"q', b"c'\\n", b"de f", "é".encode()]


def test_a_leading_number_is_a_command_not_a_count(memtier_server):
    summary = memtier_server.run([*ONE_CLIENT.split(), "-n1", "--allow-errors", "--command", "3 PING"])[-1]
    assert (summary["ops"], summary["errors"]) == (0, 1)


def test_the_command_repeats_runs_and_writes_the_asked_percentiles_to_a_file(memtier_server, respmeter):
    memtier_server.client.flushall()
    flags = f"-s 127.0.0.1 -p {memtier_server.port} -t 2 -c 3 -n 10 -x 2 -o out.txt --print-percentiles 50,97.5"
    respmeter("memtier", *flags.split(), "--command", "INCR n")
    assert memtier_server.client.get("n") == b"120"
    text = (respmeter.folder / "out.txt").read_text()
    assert text.count("throughput summary") == 2
    assert text.count("p97.5 Latency") == text.count("\nIncrs ") == 3  # the best, the worst and their average


def test_the_table_and_the_json_give_each_command_the_bytes_that_the_server_counted(memtier_server, in_process):
    memtier_server.client.flushall()
    flags = f"-s 127.0.0.1 -p {memtier_server.port} -t 2 -c 2 --test-time 1.2 --rate-limiting 100 --ratio 1:1"
    flags += " --key-minimum 1 --key-maximum 1 -d 50000 --print-table --print-percentiles 50,99.99999"
    memtier_server.client.config_resetstat()
    out = in_process("memtier", *flags.split(), "--json-out-file", "out.json").out
    calls = memtier_server.client.info("commandstats")
    found = json.loads(Path("out.json").read_text())["ALL STATS"]
    sizes = {"Sets": (50038, 5), "Gets": (28, 50010)}
    for name, command in (("Sets", "set"), ("Gets", "get")):
        count, seconds = calls[f"cmdstat_{command}"]["calls"], found[name]["Time-Serie"].values()
        assert len(seconds) > 1
        sums = [sum(second[key] for second in seconds) for key in ("Count", "Bytes TX", "Bytes RX")]
        assert sums == [count, *(count * size for size in sizes[name])]
        assert found[name]["KB/sec"] == pytest.approx(found[name]["Ops/sec"] * sum(sizes[name]) / 1024, rel=1e-3)
    rows = {line.split()[0]: line.split()[1:] for line in out.splitlines() if line}
    assert rows["1.2"] == ["Seconds"]
    assert "p99.99999" in rows["Type"]
    assert rows["Sets"][1:3] == ["---", "---"]
    assert rows["Waits"] == ["0.00", *["---"] * 5, "0.00"]
    for name in ("Gets", "Totals"):
        keys = ("Ops/sec", "Hits/sec", "Misses/sec", "Latency", "KB/sec")
        assert [float(rows[name][at]) for at in (0, 1, 2, 3, 6)] == pytest.approx(
            [found[name][k] for k in keys], abs=1e-3
        )


@pytest.mark.parametrize("more", [(), ("--transaction",)])
def test_each_line_can_have_a_row_of_its_own(memtier_server, in_process, more):
    memtier_server.client.flushall()
    memtier_server.client.set("there", 1)
    flags = f"-s 127.0.0.1 -p {memtier_server.port} {ONE_CLIENT} -n 50 --print-table --json-out-file out.json"
    flags += " --command 'GET there' --command 'GET absent' --command-ratio 3 --command 'EXISTS there'"
    out = in_process("memtier", *shlex.split(flags), "--command-stats-breakdown=line", *more).out
    found = json.loads(Path("out.json").read_text())["ALL STATS"]
    assert [found[name]["Count"] for name in ("Gets", "Gets#2", "Existss")] == [10, 30, 10]
    rows = {line.split()[0]: line.split()[1:4] for line in out.splitlines() if line}
    assert rows["Gets"][1:] == [rows["Gets"][0], "0.00"]
    assert rows["Gets#2"][1:] == ["0.00", rows["Gets#2"][0]]
    assert rows["Existss"][1:] == ["---", "---"]


def test_a_uri_with_escapes_logs_in_and_over_500_threads_run(memtier_server, in_process):
    memtier_server.client.execute_command("ACL", "SETUSER", "a@b", "on", ">p/w:%", "~*", "+@all")
    uri = f"redis://a%40b:p%2Fw%3A%25@127.0.0.1:{memtier_server.port}"
    in_process("memtier", "-u", uri, *shlex.split("-t 501 -c 1 -n 2 -o out.txt --command 'INCR threads'"))
    assert memtier_server.client.get("threads") == b"1002"


def test_a_limited_scan_starts_again_from_cursor_0(memtier_server, in_process):
    memtier_server.client.sadd("members", *(f"m{number}" for number in range(1000)))
    flags = f"-s 127.0.0.1 -p {memtier_server.port} {ONE_CLIENT} -n 6 -o out.txt --scan-incremental-iteration"
    with memtier_server.client.monitor() as monitor:
        in_process("memtier", *flags.split(), "--scan-incremental-max-iterations=2", "--command", "SSCAN members 0")
        cursors = [monitor.next_command()["command"].split()[2] for _ in range(6)]
    assert [cursor == "0" for cursor in cursors] == [True, False, False] * 2


def layout(value):
    """The keys in order, and the types. What varies with the length of a run, or with a mix, is left out."""
    if not isinstance(value, dict):
        return type(value)
    varying = ("Time-Serie", "KB/sec", "respmeter_warnings")
    return [(key, key.startswith(varying) or layout(inner)) for key, inner in value.items() if key != varying[-1]]


@pytest.mark.parametrize(
    ("sample", "flags"),
    [
        ("memtier.json", "--test-time 1 --key-maximum 100 --rate-limiting 500"),
        ("memtier-3-runs.json", "-n 500 -x 3 --pipeline 4"),
    ],
)
def test_the_json_file_has_the_layout_of_memtiers_own(memtier_server, in_process, sample, flags):
    flags += f" -s 127.0.0.1 -p {memtier_server.port} -t 1 -c 2 --hide-histogram --json-out-file out.json"
    in_process("memtier", *flags.split())
    ours, theirs = (json.loads(path.read_text()) for path in (Path("out.json"), SAMPLES / sample))
    assert layout(ours) == layout(theirs)
    differing = {key for key, value in theirs["configuration"].items() if ours["configuration"][key] != value}
    assert differing <= {"port", "test_time"}


def test_memtiers_files_agree_with_the_server_and_can_be_imported(memtier_server, in_process):
    memtier_server.client.config_resetstat()
    flags = f"-u redis://default:hunter2@127.0.0.1:{memtier_server.port} -t 1 -c 2 -n 55 --expiry-range 9-9"
    flags += " --key-median 0"
    in_process("memtier", *flags.split(), "--json-out-file", "out.json", "--hdr-file-prefix", "h")
    calls = {name: counts["calls"] for name, counts in memtier_server.client.info("commandstats").items()}
    found = json.loads(Path("out.json").read_text())["ALL STATS"]
    assert found["Sets"]["Count"] == calls["cmdstat_setex"] == 10
    assert found["Gets"]["Count"] == calls["cmdstat_get"] == 100
    assert sum(second["Count"] for second in found["Totals"]["Time-Serie"].values()) == 110
    assert found["GET"][-1] == {"<=msec": found["Gets"]["Max Latency"], "percent": 100}
    assert "hunter2" not in Path("out.json").read_text()

    counts = {"FULL_RUN": 110, "SET_command_run": 10, "GET_command_run": 100}
    assert len(list(Path().glob("h_*"))) == 6
    for stem, count in counts.items():
        assert Path(f"h_{stem}_1.txt").read_text().splitlines()[-4].split()[1:] == ["1.000000", str(count), "inf"]
        assert HdrHistogram.decode(Path(f"h_{stem}_1.hgrm").read_text().split(",")[-1]).get_total_count() == count

    in_process("import", "out.json", "--out", "back")
    assert "SETEX+GET,1,110," in in_process("export", "back").out


@pytest.mark.parametrize("flag", ["--json-out-file", "--hdr-file-prefix"])
def test_a_file_that_cannot_be_written_is_refused_before_any_load(memtier_server, in_process, flag):
    memtier_server.client.flushall()
    flags = f"-s 127.0.0.1 -p {memtier_server.port} {ONE_CLIENT} -n 1 {flag} absent/out"
    assert f"{flag}: cannot write" in in_process("memtier", *flags.split(), status=2).err
    assert memtier_server.client.dbsize() == 0


def test_a_transactions_commands_share_the_key_that_the_first_of_them_chooses(memtier_server):
    commands = "--command 'WATCH __key__' --command-key-pattern S --command MULTI --command 'INCR __key__'"
    received = memtier_server.receives(f"{ONE_CLIENT} -n 8 --transaction {commands} --command EXEC")
    assert received == [
        command for key in ("memtier-0", "memtier-1") for command in (f"WATCH {key}", "MULTI", f"INCR {key}", "EXEC")
    ]


@pytest.fixture
def dump(tmp_path):
    """Three items, in memtier's layout."""
    (tmp_path / "dump.csv").write_text(
        "dumpflags, time, exptime, nbytes, nsuffix, it_flags, clsid, nkey, key, data\n"
        '0, 0, 60, 5, 0, 0, 1, 1, "a", "x,y"\n0, 0, 0, 3, 0, 0, 1, 1, b, 2\n0, 0, 0, 3, 0, 0, 1, 1, "c", "3"\n'
    )
    return f"{ONE_CLIENT} --data-import {tmp_path / 'dump.csv'}"


@pytest.mark.parametrize(
    ("flags", "commands"),
    [
        ("--ratio 1:0 -n 4", ["SET a x,y EX 60", "SET b 2", "SET c 3", "SET a x,y EX 60"]),
        ("--ratio 1:2 -n 4 --key-pattern R:S --no-expiry", ["SET a x,y", "GET a", "GET b", "SET b 2"]),
        ("--ratio 1:0 -n 2 --expiry-range 9-9", ["SETEX a 9 x,y", "SETEX b 9 2"]),
        ("--ratio 1:0 -n 2 --generate-keys --key-prefix k --key-pattern S:S", ["SET k0 x,y EX 60", "SET k1 2"]),
    ],
)
def test_imported_items_are_written_in_the_order_of_the_file(memtier_server, dump, flags, commands):
    assert memtier_server.receives(f"{dump} {flags}") == commands


@pytest.mark.parametrize(("keys", "second"), [("", "b"), ("--generate-keys --key-pattern S:S", "memtier-1")])
def test_verification_covers_what_the_sets_wrote_and_fails_on_a_change(memtier_server, dump, respmeter, keys, second):
    line = ["memtier", "-p", str(memtier_server.port), *shlex.split(f"{dump} {keys} --ratio 1:1 -n 3")]
    memtier_server.client.flushall()
    assert "2 keys verified, 0 missing" in respmeter(*line, "--data-verify").out
    memtier_server.client.set(second, "other")
    assert f"differs: {second}\n1 keys verified" in respmeter(*line, "--verify-only", status=1).out
