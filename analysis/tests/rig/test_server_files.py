"""A server started from the user's own redis.conf and snapshot."""

import hashlib
import socket
from pathlib import Path

import pytest

import other_servers
from respmeter.errors import UsageError
from respmeter.results.reader import read_gate, read_study
from respmeter.rig.host import machine
from respmeter.rig.host.local import local_host
from respmeter.rig.preflight import resources
from respmeter.rig.preflight.server_files import conf
from respmeter.scenario.tables.servers import Server, lines_of

KEYS, EXPIRED = 2000, 300
READS = "-r 2000 -n 500 -c 2 get user:__rand_int__"
HASH = hashlib.sha256(b"hashed-secret").hexdigest()


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snapshot")
    with other_servers.running("redis", "--dir", folder, "--enable-debug-command", "yes") as client:
        client.config_set("rdbcompression", "no")
        client.execute_command("DEBUG", "SET-ACTIVE-EXPIRE", 0)
        client.mset({f"user:{number:012}": "x" * 1000 for number in range(KEYS)})
        client.eval(f"for n = 1, {EXPIRED} do redis.call('SET', 'session:' .. n, 'x', 'PX', 1) end", 0)
        client.save()
    return folder / "dump.rdb"


@pytest.fixture
def read(tmp_path):
    def read(text, **keys):
        (tmp_path / "redis.conf").write_bytes(text if isinstance(text, bytes) else text.encode())
        return conf.read(Server(conf=str(tmp_path / "redis.conf"), **keys))

    return read


@pytest.fixture
def check(plan_of, tmp_path):
    def check(text="hz 10", **overrides):
        (tmp_path / "redis.conf").write_text(text)
        plan = plan_of(f'[workloads.w]\nbench = "{READS}"', conf=str(tmp_path / "redis.conf"), **overrides)
        with local_host() as host:
            return resources.gather(host, plan, ".")

    return check


def test_words_are_split_as_the_server_splits_them(read):
    config = read(r"""
        REQUIREPASS "a b\x41\"\n#"
        proc-title-template 'it\'s \n'
        notify-keyspace-events ""
        hz 10
        hz	20
        """).config
    assert config["requirepass"] == 'a bA"\n#'
    assert config["proc-title-template"] == r"it's \n"
    assert (config["notify-keyspace-events"], config["hz"]) == ("", "20")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_means_the_same(read, encoding):
    assert read("hz 20\r\nsave 60 1 \r\n".encode(encoding)).config == read("hz 20\nsave 60 1").config


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("save 900 1\nsave 60 5", [("900", "1"), ("60", "5")]),
        ('save 900 1\nsave ""\nsave 60 5', [("60", "5")]),
        ('save 900 1\nsave ""', [("",)]),
        ("hz 10", [("3600", "1"), ("300", "100"), ("60", "10000")]),
    ],
)
def test_save_points_add_up_from_the_servers_default(read, text, lines):
    assert lines_of(read(text).config["save"]) == lines


def test_includes_are_read_in_place_and_the_scenario_comes_last(read, tmp_path):
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "conf.d/2.conf").write_text("hz 30\ntimeout 5\nreplicaof primary.example 6379")
    (tmp_path / "conf.d/1.conf").write_text("hz 20\nmaxclients 50\nloadmodule mine.so fast")
    found = read("hz 10\ninclude conf.d/*.conf\ninclude none/*.conf\ntimeout 7", config={"maxclients": 60})
    assert [found.config[name] for name in ("hz", "timeout", "maxclients")] == ["30", "7", "60"]
    assert found.config["loadmodule"] == ((str(tmp_path / "mine.so"), "fast"),)
    assert [one.directive for one in found.overridden] == ["replicaof primary.example 6379"]


@pytest.mark.parametrize(
    "line",
    [
        "bind 0.0.0.0",
        "unixsocket redis.sock",
        "SlaveOf primary.example 6379",
        "cluster-enabled yes",
        "cluster-announce-ip 192.0.2.1",
        "tls-port 6380",
        "tls-client-key-file key.pem",
        "syslog-enabled yes",
        "server_cpulist 0-7",
        "min-replicas-to-write 1",
        "dbfilename ../dump.rdb",
        "storage-provider flash /mnt/flash",
        'rename-command INFO ""',
    ],
)
def test_what_reaches_beyond_the_copy_is_left_out_and_listed(read, line):
    found = read(f'save ""\n{line}')
    assert found.config == {"save": ""}
    assert [one.directive.lower() for one in found.overridden] == [line.lower()]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('hz 10\nrequirepass "hunter2', "line 2: a quote is not closed"),
        ("requirepass=hunter2", "line 1: expected a directive"),
        ("include redis.conf", "included again and again"),
        ("include other.conf", "other.conf, which is not there"),
        ("aclfile users.acl", "cannot read .*users.acl"),
        ("sentinel monitor main 192.0.2.1 6379 2", "Sentinel"),
        ("loadmodule mine.so LOG /var/log/mine", "might write there"),
        ("# nothing", "has no directive"),
        (b"REDIS0010\xfa\0\0\xff", "is not text"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_without_quoting_it(read, text, said):
    with pytest.raises(UsageError, match=said) as error:
        read(text)
    assert "hunter2" not in str(error.value)


def test_every_directive_that_the_server_refuses_is_named_at_once(check):
    with pytest.raises(UsageError, match=r"(?s)maxmemroy \(.*line 2\): Bad directive.*appendfsync \(.*line 3") as error:
        check("requirepass hunter2\nmaxmemroy 1gb\nappendfsync often\nuser app on >hunter3 +nothing%")
    assert "hunter" not in str(error.value)


def test_users_without_a_password_get_one_before_the_server_leaves_loopback(read):
    locked = resources._locked(Server(config=read("user app on nopass ~* +get").config))
    assert locked["user"] == (("app", "on", f">{locked['requirepass']}", "~*", "+get"),)


def test_a_production_conf_runs_apart_from_its_original_and_again_without_it(in_process, dump, tmp_path):
    theirs = tmp_path / "theirs"
    theirs.mkdir()
    (theirs / "users.acl").write_text(f"user default off\nuser app on >app-secret #{HASH} ~user:* +@read +ping\n")
    with socket.create_server(("127.0.0.1", 0)) as primary:
        port = primary.getsockname()[1]
        (theirs / "redis.conf").write_text(
            f'port {port}\ndaemonize yes\ndir "{theirs}"\nlogfile "{theirs}/log"\npidfile "{theirs}/pid"\n'
            f"replicaof 127.0.0.1 {port}\nmasterauth primary-secret\nrequirepass 'own secret'\naclfile users.acl\n"
            "appendonly yes\ndbfilename theirs.rdb\nrename-command CONFIG config-secret\n"
            "rename-command FLUSHALL flush-secret\nrename-command KEYS keys-secret\n"
        )
        (tmp_path / "w.toml").write_text(f'repeats = 1\n[workloads.w]\nbench = "--user app -a app-secret {READS}"')
        flags = ["--conf", theirs / "redis.conf", "--rdb", dump, "--setup", "native", "--setup", "haproxy"]
        done = in_process("run", "w.toml", *flags, "--out", "result")
        primary.setblocking(False)
        with pytest.raises(BlockingIOError):
            primary.accept()
    assert sorted(path.name for path in theirs.iterdir()) == ["redis.conf", "users.acl"]
    assert "started with 2,000 keys from the snapshot" in done.out
    report = (tmp_path / "result/report.md").read_text()
    assert f"replicaof 127.0.0.1 {port}" in report
    assert "300 of the snapshot's 2,300 keys have expired" in report
    for file in filter(Path.is_file, (tmp_path / "result").rglob("*")):
        assert not [word for word in ("-secret", "own secret", HASH) if word.encode() in file.read_bytes()], file

    (theirs / "redis.conf").unlink()
    in_process("rerun", "result", "--out", "again")
    for run in (*read_study(tmp_path / "result").runs, *read_study(tmp_path / "again").runs):
        assert (run.snapshot.keys, run.snapshot.expired) == (KEYS, EXPIRED)
        assert run.windows[0].server_counts["keyspace_hits"] == 500


def test_with_aof_on_the_snapshot_is_there_and_writes_survive_a_restart(plan_of, run_once, dump):
    plan = plan_of(f"""
        [servers.s]
        rdb = "{dump}"
        config = {{ appendonly = true }}
        [workloads.w]
        bench = "--rps 100 -c 1 --reconnect --allow-errors ping"
        init_commands = ["SET later 1"]
        steps = [{{ action = "restart" }}]
        """)
    assert run_once(plan).record.windows[0].steps[0].keys == (KEYS + 1, KEYS + 1)


def test_a_gate_gives_both_sides_the_files_and_does_not_overwrite_their_keys(in_process, dump, tmp_path):
    (tmp_path / "redis.conf").write_text('hz 20\nsave ""')
    flags = ["--conf", "redis.conf", "--rdb", dump, "--candidate-config", "hz=30", "--time-budget", "1s"]
    in_process("gate", *flags, "--out", "result", "--", *READS.split(), status=None)
    gate = read_gate(tmp_path / "result")
    assert [server.config["hz"] for server in gate.manifest.plan.servers.values()] == ["20", "30"]
    assert {(run.snapshot.keys, run.prefill_seconds) for run in gate.runs} == {(KEYS, 0)}


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda data: data[:-5000], "damaged or cut short"),
        (lambda data: data.replace(b"xxxx", b"xyxx", 1), "damaged or cut short"),
        (lambda data: b"REDIS0099" + data[9:], r"Redis \d.* wrote it, in a format that Redis .* cannot read"),
        (lambda data: b"\x1f\x8b" + data, "not an RDB file; unpack it"),
    ],
)
def test_a_snapshot_that_will_not_load_is_refused_beforehand(check, dump, tmp_path, spoil, said):
    (tmp_path / "bad.rdb").write_bytes(spoil(dump.read_bytes()))
    with pytest.raises(UsageError, match=said):
        check(rdb=str(tmp_path / "bad.rdb"))


def test_a_snapshot_that_will_not_fit_is_refused_beforehand(check, dump, monkeypatch):
    with pytest.raises(UsageError, match=r"does not fit.*raise maxmemory"):
        check("maxmemory 2mb", rdb=str(dump))
    monkeypatch.setattr(machine, "free_memory", lambda: 2_000_000)
    with pytest.raises(UsageError, match=r"dump\.rdb will not fit"):
        check('save ""', rdb=str(dump))


def test_a_cache_that_evicts_part_of_its_snapshot_is_warned_of(plan_of, run_once, dump):
    config = 'config = { maxmemory = "2mb", maxmemory-policy = "allkeys-lru" }'
    record = run_once(plan_of(f'[servers.s]\nrdb = "{dump}"\n{config}\n[workloads.w]\nbench = "{READS}"')).record
    assert "snapshot_evicted" in [warning.name for warning in record.windows[0].warnings]


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ({"uris": ["redis://127.0.0.1:1"]}, "not a URI"),
        ({"topology": "oss-cluster-3-primaries"}, "cannot fill a cluster"),
    ],
)
def test_a_snapshot_is_refused_where_it_would_be_ignored(plan_of, overrides, said):
    with pytest.raises(UsageError, match=said):
        plan_of('[workloads.w]\nbench = "-t get"', rdb="dump.rdb", **overrides)


def test_a_capture_may_not_send_the_copys_keys_to_another_server(plan_of, tmp_path, dump):
    (tmp_path / "capture.txt").write_text('1.0 [0 127.0.0.1:1] "migrate" "127.0.0.1" "1" "a" "0" "100"\n')
    plan = plan_of('[workloads.w]\nbench = "--replay capture.txt"', rdb=str(dump))
    with local_host() as host, pytest.raises(UsageError, match="MIGRATE would"):
        resources.gather(host, plan, str(tmp_path))


def test_a_dry_run_says_what_the_snapshot_lacks_of_a_capture(in_process, tmp_path, dump):
    commands = [*(f'"GET" "other:{n}"' for n in range(200)), '"XREADGROUP" "GROUP" "g" "c" "STREAMS" "jobs" ">"']
    (tmp_path / "capture.txt").write_text("".join(f"1.0 [0 127.0.0.1:1] {command}\n" for command in commands))
    said = in_process("run", "--rdb", dump, "--dry-run", "--", "--replay", "capture.txt").out
    assert " ".join(said.split()).count("The snapshot lacks them too") == 2
