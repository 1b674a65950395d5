"""No password reaches a result or the terminal, wherever a user has put it."""

import tomllib

import pytest

from respmeter.scenario.secrets import Secrets

# Every password has "hush" in it.
EVERYWHERE = r'''
repeats = 1
# It once ran on redis://me:hush-comment@127.0.0.1

[servers.own.config]
requirepass = """
hush\
lines"""
masterauth = "hush\u0021escaped"
user = "ann on >hush-rule ~* +@all"

[servers.refusing.config]
requirepass = ["hush-first", "hush-second"]

[servers.templated]
command = "{program} --bind {host} --port {port} --dir {dir} --masterauth hush-flag"

[workloads.events]
bench = "--duration 0.2 -c 1 --rps 100 --allow-errors --command 'HELLO 2 AUTH ann hush-hello'"
quick = "-t get -a hush-other-size"
events = [
    { at = "10ms", command = "CONFIG SET masterauth hush-config" },
    { at = "20ms", command = ["ACL", "SETUSER", "bob", "on", ">hush-acl"] },
]

[workloads.positional]
bench = "-n 10 -c 1 --allow-errors auth ann hush-word"

[workloads.left-out]
memtier = "-ahush-glued --authenticate=ann:hush-pair"
'''
SHORT = '[workloads.w]\nbench = "-t get -n 100 -c 1"\n'


def leaks(folder, done):
    texts = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}
    assert {"manifest.json", "scenario.toml", "report.html", "runs/0001/server.log"} <= set(texts)
    texts["terminal"] = done.out + done.err
    return [(name, line) for name, text in texts.items() for line in text.splitlines() if "hush" in line]


def test_a_study_stores_and_prints_none_of_its_passwords(respmeter, in_process):
    chosen = ["--workload", "events", "--workload", "positional"]
    done = in_process("run", respmeter.scenario(EVERYWHERE), *chosen, "--out", "result", status=1)
    assert "2 of 6 runs failed" in done.out
    assert not leaks(respmeter.folder / "result", done)
    stored = tomllib.loads((respmeter.folder / "result/scenario.toml").read_text())
    assert stored["servers"]["own"]["config"]["requirepass"] == "<hidden>"


def test_nor_does_a_gate_that_has_them_in_its_flags(respmeter, in_process):
    flags = ["--baseline-config", "requirepass=hush-old", "--candidate-config", "requirepass=hush 'new'"]
    done = in_process("gate", respmeter.scenario(SHORT), *flags, "--time-budget", "1s", "--out", "result", status=None)
    assert not leaks(respmeter.folder / "result", done)


@pytest.mark.parametrize(
    "text",
    [
        'servers.s = "redis://:hush@127.0.0.1:1"',
        'servers.s.uri = "redis://me:hush/slash@127.0.0.1:1"',
        'servers.s.config = "requirepass hush"',
        'servers.s.uri = ["redis://:hush@127.0.0.1:1"]',
    ],
)
def test_a_refusal_does_not_quote_one(respmeter, in_process, text):
    assert "hush" not in in_process("run", respmeter.scenario(f"{text}\n{SHORT}"), "--dry-run", status=2).err


def test_a_password_that_is_a_common_word_garbles_no_longer_one(plan_of):
    secrets = Secrets(plan_of('servers.s.config.requirepass = "redis"\n' + SHORT))
    assert secrets.hide("redis-server /etc/redis redis.conf: redis.") == "redis-server /etc/redis redis.conf: <hidden>."


ELSEWHERE = """
repeats = 1
title = "With hush-a"
# An old setting:
# config = { requirepass = "hush-comment" }

# The password of staging is
# hush-prose

# This one is harmless.

[axes]
word = ["hush-replaced"]
rule = ["ann on >hush-ann", "bob on >hush-bob"]

[quick_axes]
word = "hush-quick"

[servers."locked ${word}".config]
requirepass = "${word}"  # it was hush-before

[servers.misspelt.config]
requirpass = "hush-misspelt"
usr = "${rule}"
"""


def test_nor_one_in_an_axis_a_comment_or_a_misspelt_directive(respmeter, in_process):
    scenario = respmeter.scenario(ELSEWHERE + SHORT)
    done = in_process("run", scenario, "--axis", "word=hush-a,hush-b", "--out", "result", status=None)
    assert "locked #2" in done.out
    assert not leaks(respmeter.folder / "result", done)
    assert "# This one is harmless." in (respmeter.folder / "result/scenario.toml").read_text()


def test_a_uri_is_named_and_stored_without_its_login_or_query(plan_of):
    uris = ["redis://:hush@127.0.0.1:1/0", "redis://127.0.0.1:1/1?password=hush-query"]
    plan = plan_of(text := f'axes.u = {uris}\nservers.s.uri = "${{u}}"\n{SHORT}')
    assert list(plan.servers) == ["s u=redis://127.0.0.1:1/0", "s u=redis://127.0.0.1:1/1"]
    secrets = Secrets(plan)
    stored = [secrets.hide_in_plan(plan), secrets.hide_in_source(text), secrets.hide_in_flags(["--uri", uris[1]], {})]
    assert "hush" not in str(stored)
