"""Follows the guide "Measure your own service", and holds the replay against the application that was captured."""

import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import manual
import other_servers
from application import LIMITER, Application
from paths import ROOT
from processes import wait_for
from respmeter.results.reader import read_study
from respmeter.rig.host import probes
from respmeter.rig.measure import audit
from respmeter.rig.servers import info

GUIDE = (ROOT / "docs/guides/own-service.md").read_text()
COMMANDS = {"GET", "SET", "EVALSHA", "INCR", "EXPIRE", "XADD", "XREADGROUP", "XACK"}


def counters(server):
    return info.counters(info.parse_info(probes.ask(probes.Endpoint(server.port), ["INFO", "all"], 10)))


def hit_ratio(counts):
    return counts["keyspace_hits"] / (counts["keyspace_hits"] + counts["keyspace_misses"])


def run_while_monitored(server, application):
    """Then ends the capture, so that it holds all of the application however busy the machine is."""

    def monitors():
        return [client for client in server.client_list() if "O" in client["flags"]]

    [monitor] = wait_for(monitors)
    try:
        before = counters(server)
        application.run()
        changes = audit.changes(before, counters(server))
        wait_for(lambda: monitors()[0]["obl"] == monitors()[0]["oll"] == "0")
    finally:
        server.client_kill(monitor["addr"])
    return changes


def test_the_replay_has_the_commands_and_the_hit_ratio_of_the_original(in_process):
    Path("limiter.lua").write_text(LIMITER)
    Path("redis.conf").write_text("port 6379\ndaemonize yes\ndir /var/lib/redis\nappendonly yes\n")
    with other_servers.running("redis", "--repl-diskless-sync-delay", "0") as server, ThreadPoolExecutor() as pool:
        guide = GUIDE.replace("redis://cache.example:6379", server.uri).replace("--duration 10", "--duration 5m")
        capture, check, study, *_, ready = (shown.words for shown in manual.commands(guide))
        application = Application(server)
        subprocess.run(shlex.split(re.search(r"redis-cli .*", guide)[0]), check=True, capture_output=True)
        running = pool.submit(run_while_monitored, server, application)
        said = in_process(*capture).out
        original = running.result()
    assert "--script FILE" in said
    foreseen = in_process(*check).out
    assert "IDs that will be stale" in foreseen
    assert "NOGROUP" not in foreseen
    assert "lookups" not in foreseen
    in_process(*ready, "--dry-run")
    in_process(study[0], "--repeats", "1", *study[1:])

    runs = read_study(Path("tls")).runs
    assert len(runs) == 3
    assert 0.3 < hit_ratio(original) < 0.9
    for run in runs:
        replayed = run.windows[0].server_counts
        for name in COMMANDS:
            assert replayed[f"calls:{name}"] == original[f"calls:{name}"] > 0, name
        assert hit_ratio(replayed) == pytest.approx(hit_ratio(original), abs=0.02)
        assert not replayed["total_error_replies"]
