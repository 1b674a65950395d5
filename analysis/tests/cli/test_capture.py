"""`respmeter capture`, on servers of the test's own."""

import stat
import tomllib

import pytest

import other_servers
from application import busy
from respmeter.rig.preflight.server_files import conf
from respmeter.scenario.tables.servers import Server

SCRIPT = "return 1"


@pytest.fixture
def server():
    with other_servers.running("redis", "--maxmemory", "50mb", "--masterauth", "primary-secret") as client:
        yield client


def test_it_only_reads_and_leaves_private_files_without_passwords(in_process, server, tmp_path):
    server.acl_setuser(
        "watcher", enabled=True, passwords="+watch-secret", commands=["+info", "+config|get", "+monitor"]
    )
    with busy(server, lambda client: (client.get("a\r\n+b"), client.auth("watch-secret", "default"))):
        uri = server.uri.replace("//", "//watcher:watch-secret@")
        done = in_process("capture", "--uri", uri, "--duration", "0.3", "--out", "own")
    assert "MONITOR slows the server" in done.err
    assert "real keys and values" in done.out
    assert server.acl_log() == []
    folder = tmp_path / "own"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    for file in folder.iterdir():
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert "secret" not in file.read_text()
    lines = (folder / "capture.txt").read_text().splitlines()
    assert f"Captured {len(lines):,} commands" in done.out
    assert {line.partition("] ")[2] for line in lines} == {r'"GET" "a\r\n+b"'}
    found = conf.read(Server(conf=str(folder / "redis.conf")))
    assert (found.config["maxmemory"], found.overridden) == (str(50 << 20), [])


def test_it_stops_at_its_size_and_does_without_config(in_process, server, tmp_path):
    server.execute_command("ACL", "SETUSER", "default", "-config")
    with busy(server):
        done = in_process("capture", "--uri", server.uri, "--duration", "5m", "--max-size", "1k", "--out", "own")
    assert "it reached --max-size" in done.out
    assert "refused CONFIG GET" in done.out
    assert f"maxmemory {50 << 20}\n" in (tmp_path / "own/redis.conf").read_text()


def test_it_keeps_what_it_has_when_the_server_hangs_up(in_process, server):
    def hang_up(client):
        for one in client.client_list():
            if "O" in one["flags"]:
                client.pipeline(transaction=False).get("a").execute()
                client.client_kill(one["addr"])

    with busy(server, hang_up):
        done = in_process("capture", "--uri", server.uri, "--duration", "5m")
    assert "the server closed the connection" in done.out


def test_it_fetches_scripts_from_a_server_that_shows_them(in_process, valkey, tmp_path):
    name = valkey.script_load(SCRIPT)
    with busy(valkey, lambda client: client.evalsha(name, 0)):
        in_process("capture", "--uri", valkey.uri, "--duration", "0.3", "--out", "own")
    scenario = tomllib.loads((tmp_path / "own/scenario.toml").read_text())
    assert scenario["servers"]["service"]["program"].startswith("valkey")
    assert f"--script {name}.lua" in scenario["workloads"]["full-speed"]["bench"]
    assert (tmp_path / f"own/{name}.lua").read_text() == SCRIPT


def test_an_idle_or_forbidding_server_leaves_no_folder(in_process, server, tmp_path):
    flags = ["capture", "--uri", server.uri, "--duration", "0.1", "--out", "own"]
    assert "no command came" in in_process(*flags, status=1).err
    server.execute_command("ACL", "SETUSER", "default", "-monitor")
    assert "refused MONITOR" in in_process(*flags, status=1).err
    assert not (tmp_path / "own").exists()


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--duration", "0"], "--duration"),
        (["--duration", "2h"], "the limit is 1h"),
        (["--max-size", "0"], "--max-size"),
        (["--uri", "http://:hunter2@127.0.0.1"], "--uri: expected redis://"),
        (["--out", "."], "already in use"),
    ],
)
def test_bad_flags_are_refused_before_monitor(in_process, server, flags, said):
    done = in_process("capture", "--uri", server.uri, *flags, status=2)
    assert said in done.err
    assert "hunter2" not in done.err
    assert "cmdstat_monitor" not in server.info("commandstats")
