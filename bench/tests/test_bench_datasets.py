"""Commands whose arguments come from a file, and random floats and vectors."""

import base64
import csv
import io
import json
import os
import shlex
import statistics
import struct
import subprocess

import pytest

from bench_driving import threaded

ROWS = [("1", 'say "hi", twice'), ("2", "two\nlines; é"), ("3", ""), ("4", " __key__ ")]
STORE = "SET doc:__field:id__ __field:text__"


def table(delimiter=",", end="\n", rows=ROWS, **how):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=end, **how).writerows([("id", "text"), *rows])
    return text.getvalue()


def stored(server):
    return {key: server.client.get(key) for key in server.client.scan_iter(count=1000)}


@pytest.fixture
def dataset(tmp_path):
    def write(content):
        (tmp_path / "rows.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return f"--dataset {tmp_path / 'rows.csv'}"

    return write


def test_a_file_gives_the_same_commands_however_it_was_saved(bench, server, dataset):
    for content in (
        table(),
        table().rstrip("\n"),
        table(end="\r\n").encode("utf-8-sig"),
        table(end="\r", quoting=csv.QUOTE_ALL),
        "sep=;\n;;\n" + table(";", ";;\n") + ";;\n\n",
        table("\t", "\r\n").encode("utf-16"),
        table().replace("id,text", "ID ,Text"),
    ):
        server.reset()
        bench.run(server, f"-c 1 -n 4 {dataset(content)} {STORE}")
        assert stored(server) == {f"doc:{name}".encode(): text.encode() for name, text in ROWS}, content


@threaded
def test_the_threads_share_one_walk_through_the_first_rows(bench, server, dataset):
    flags = dataset(table(rows=[(n, n) for n in range(100)]))
    bench.run(server, f"--threads 2 -c 5 -P 3 -n 120 --maxdocs 60 {flags} INCRBY n:__field:id__ __field:text__")
    assert stored(server) == {b"n:%d" % n: b"%d" % (2 * n) for n in range(60)}


def test_rows_can_follow_the_keys(bench, server, dataset):
    flags = f"{dataset(table())} --rows-by-key --seed 1 -c 2 -n 300"
    bench.run(server, f"{flags} --key-min 10 --key-max 17 SET __key__ __field:id__")
    assert stored(server) == {b"key:%d" % (10 + n): b"%d" % (n % 4 + 1) for n in range(8)}
    bench.run(server, f"{flags} --key-pattern zipf --zipf-exponent 3 INCR n:__field:id__")
    assert int(server.client.get("n:1")) == pytest.approx(300 * 0.85, abs=25)


def test_a_row_can_bring_bytes_and_an_expiry(bench, server, dataset):
    values = [bytes(range(length)) for length in (0, 1, 2, 255)]
    lines = [f"k{n},{base64.b64encode(value).decode()},{('', 0, 500, 9000)[n]}" for n, value in enumerate(values)]
    flags = dataset("\n".join(["key,value,ttl", *lines]))
    bench.run(server, f"-c 1 -n 4 {flags} SET __field:key__ __field:value:base64__ __expiry:ttl__")
    assert [server.client.get(f"k{n}") for n in range(4)] == values
    assert [server.client.ttl(f"k{n}") for n in range(4)] == [-1, -1, *(pytest.approx(n, abs=60) for n in (500, 9000))]


def test_fill_sets_the_key_of_every_row(bench, server, dataset):
    bench.run(server, f"--fill {dataset(table())} --rows-by-key GET doc:__field:id__")
    assert sorted(server.client.keys()) == [b"doc:1", b"doc:2", b"doc:3", b"doc:4"]


def test_fill_gives_each_key_the_value_that_the_workload_would(bench, server, dataset):
    flags = ["--fill", *dataset(table()).split(), "--command"]
    bench.run(server, shlex.join([*flags, "GET doc:__field:id__", "--command", STORE]))
    assert stored(server) == {f"doc:{name}".encode(): text.encode() for name, text in ROWS}
    server.reset()
    bench.run(server, shlex.join([*flags, "SETEX __key__ 99 __field:id__", "--rows-by-key", "-r", "6"]))
    assert stored(server) == {b"key:%d" % n: b"%d" % (n % 4 + 1) for n in range(6)}


@pytest.mark.parametrize("rows", [3, 2500, 5000])
def test_maxdocs_reads_only_the_head_of_a_huge_file(bench, dataset, closed_port, tmp_path, rows):
    flags = dataset(table("\t", rows=[(n, "x\n" * 500 + "y" * n) for n in range(5001)]))
    os.truncate(tmp_path / "rows.csv", 3 << 30)
    plan = json.loads(bench.run(f"-p {closed_port}", f"--check --maxdocs {rows} {flags} {STORE}").stdout)
    assert (plan["writes"][0]["keys"], plan["value_min"], plan["value_max"]) == (rows, 1000, 999 + rows)


def test_the_value_size_is_that_of_the_largest_argument_that_is_no_key(bench, dataset, closed_port):
    for command, size in (
        ("-d 99 HSET h __field:id__ __data__", 99),
        ("-d 7 MGET a __field:text__", 7),
        ("HSET h a __data__ b __vector:8__", 32),
    ):
        flags = dataset(table()) * ("__field:" in command)
        assert json.loads(bench.run(f"-p {closed_port}", f"--check {flags} {command}").stdout)["value_max"] == size


def test_verify_names_the_keys_that_are_missing_or_differ(bench, server, dataset):
    flags = dataset(table(rows=[("big", "x" * 300_000), *((n, f"v{n}") for n in range(599))]))
    bench.run(server, f"-c 1 -P 50 -n 600 {flags} {STORE}")
    verify = ["--verify", *flags.split(), *STORE.split()]

    def verified():
        ended = subprocess.run([*bench.command, *server.flags.split(), *verify], capture_output=True, check=False)
        return ended.returncode, ended.stdout.decode().splitlines()

    assert verified() == (0, ["600 keys verified, 0 missing, 0 with another value"])
    server.client.setrange("doc:big", 299_999, "y")
    server.client.delete("doc:300", "doc:598")
    server.client.sadd("doc:598", "v598")
    named = ["differs: doc:big", "missing: doc:300", "differs: doc:598"]
    assert verified() == (1, [*named, "597 keys verified, 1 missing, 2 with another value"])


def test_check_names_the_file_and_the_sizes_of_its_values(bench, dataset, closed_port, tmp_path):
    plan = json.loads(bench.run(f"-p {closed_port}", f"--check {dataset(table())} {STORE}").stdout)
    assert [(file["role"], file["path"]) for file in plan["files"]] == [("dataset", str(tmp_path / "rows.csv"))]
    assert plan["sends"] == [["SET", "doc:<field id>", "<field text>"]]
    assert (plan["writes"][0]["keys"], plan["value_min"], plan["value_max"]) == (4, 0, 15)


def test_floats_are_uniform_in_their_range(bench, server):
    bench.run(server, "-c 2 -P 8 -n 2000 --seed 1 ZADD z __float:-20-0.5__ __float__")
    members, scores = zip(*server.client.zrange("z", 0, -1, withscores=True), strict=True)
    assert statistics.quantiles(map(float, members)) == pytest.approx([0.25, 0.5, 0.75], abs=0.05)
    assert len(members) == 2000
    assert -20 <= scores[0] < -19.9
    assert 0.4 < scores[-1] <= 0.5


def test_a_vector_is_new_little_endian_floats_each_time(bench, server):
    bench.run(server, "-c 2 -P 4 -n 20 --seed 1 SADD s __vector:100__ __vector:100__")
    components = [x for vector in server.client.smembers("s") for x in struct.unpack("<100f", vector)]
    assert len(components) == 4000
    assert max(map(abs, components)) < 1
    assert statistics.quantiles(components) == pytest.approx([-0.5, 0, 0.5], abs=0.06)


def test_a_bad_file_or_placeholder_is_refused_with_its_cause(bench, dataset, closed_port):
    for content, command, cause in (
        ("", STORE, "it is empty"),
        ("id,text\n", STORE, "no rows"),
        ('id,text\n1,"a\nb"\n2,b,c\n', STORE, "line 4 has 3 fields"),
        ('id,text\n1,"a\n', STORE, "line 2: a quoted field is never closed"),
        ("id,body\n1,a\n", STORE, "its first line names 'id', 'body'"),
        ("id,id\n1,a\n", STORE, "2 columns of that name"),
        ("PK\3\4", STORE, "save the sheet as CSV"),
        (table(), "SET a b", "needs a command with a field"),
        (table(), "__field:text__ a", "name cannot come from a data set"),
        (table(), "SET a __field:id:base64__", "row 1 has '1'"),
        (table(), "SET a b __expiry:text__", "expected whole seconds"),
        (table(), "SET a __float:2-1__", "the lower first"),
        (table(), "SET a __vector:0__", "dimensions"),
    ):
        assert cause in bench.run(f"-p {closed_port}", f"--check {dataset(content)} {command}", status=2).stderr
