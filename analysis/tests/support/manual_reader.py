"""Carries out the manual's commands, with a server of its own in the place of every one that they name."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import typer.main

from application import busy
from calibration.repository import make_repository
from paths import ROOT
from processes import RESPMETER
from respmeter.cli.commands import app

SAMPLE = ROOT / "analysis/tests/samples/format-1/study"
TOP = typer.main.get_command(app)
GENERATORS = {"bench": [RESPMETER.with_name("respmeter-bench")], "memtier": [RESPMETER, "memtier"]}

# The files that the examples take for granted.
INPUTS = {
    "count.lua": "return redis.call('INCR', KEYS[1])",
    "limiter.lua": "return 1",
    "items.csv": 'id,title\n1,"Tea, green"\n2,Coffee\n',
    "redis.conf": "appendonly yes\n",
    "capture.txt": '1.00 [0 127.0.0.1:1] "SET" "a:1" "1"\n1.01 [0 127.0.0.1:1] "GET" "a:1"\n',
    "SUITE.yml": "redis-topologies: [oss-standalone, oss-standalone-04-io-threads]\ndbconfig: {}\n"
    "clientconfig: {tool: memtier_benchmark, arguments: --test-time 10}",
}
OWN_SCENARIO = '[workloads.w]\nbench = "-t get"\n'
SHORTER = {"--duration": "0.2", "--test-time": "0.2"}
# Flags that lead to another kind of server than ours, or to other machines.
ELSEWHERE = re.compile(
    r"-[hsSu].*|-p.+|--(host|server|port|uri|unix-socket|tls|ssl|cluster.*|sentinel|statsd.*|prometheus.*)(=.*)?"
)
OTHER_MACHINES = re.compile(r"--(server-on|load-from|scheduler|ssh)(=.*)?")


def check_flags(shown):
    """For a command that is not complete: it exists, and has these flags."""
    name = shown.words[0]
    assert name.startswith("-") or name in TOP.commands, shown.line
    flags = {word.partition("=")[0] for word in shown.words if re.match("--?[a-zA-Z]", word)} - {"--help"}
    known = {flag for parameter in TOP.commands.get(name, TOP).params for flag in parameter.opts}
    if flags and name in GENERATORS:
        known = set(re.findall(r"--?[\w-]+", subprocess.check_output([*GENERATORS[name], "--help"], text=True)))
    assert flags <= known, shown.line


def _parse(name, arguments):
    return TOP.commands[name].make_context(name, list(arguments)).params


class Reader:
    def __init__(self, server, in_process):
        self._server, self._respmeter = server, in_process
        self._ways = (
            dict.fromkeys(("--help", "--version", "list", "copy", "doctor"), in_process)
            | dict.fromkeys(("report", "export", "compare", "history"), self._on_results)
            | dict.fromkeys(GENERATORS, self._load)
            | dict.fromkeys(("run", "gate"), self._prepare)
            | {"bisect": self._bisect, "capture": self._capture, "import": self._import, "rerun": self._rerun}
        )

    def follow(self, shown):
        name = shown.words[0]
        if name.startswith("-") and name not in self._ways:
            check_flags(shown)  # --install-completion would change the user's shell
            return
        assert name in self._ways, f"there is no way yet to check: {shown.line}"
        if "--verify" not in shown.words:  # which reads what the command before it wrote
            self._server.reset()
        done = self._ways[name](*(word.lstrip("~/") for word in shown.words))  # every path stays in our folder
        if shown.output and done:
            Path(Path(shown.output).name).write_text(done.out)

    def _on_results(self, name, *arguments):
        given = _parse(name, arguments)
        for folder in [*given.get("folders", ()), *(given[key] for key in ("folder", "a", "b") if key in given)]:
            if not Path(folder).exists():
                shutil.copytree(SAMPLE, folder)
        return self._respmeter(name, *arguments)

    def _capture(self, name, *arguments):
        """Also leaves the snapshot that is taken with it."""
        client = self._server.client
        client.save()
        shutil.copy(Path(client.config_get("dir")["dir"], client.config_get("dbfilename")["dbfilename"]), "dump.rdb")
        words = [re.sub(r"((?:redis|valkey)(s?))://.*", self._own_address, word) for word in arguments]
        with busy(client):
            return self._respmeter(name, *words, "--max-size", "100")

    def _rerun(self, name, *arguments):
        return self._on_results(name, "--dry-run", *arguments)

    def _import(self, name, *arguments):
        for file in (Path(file) for file in _parse(name, arguments)["files"]):
            if file.suffix == ".json":
                self._load("memtier", "-n", "10", "--json-out-file", file.name)
            else:
                file.write_text(self._load("bench", "-t", "set,get", "-n", "500", "--csv").out)
        return self._respmeter(name, *arguments)

    def _load(self, name, *arguments):
        """Shortened. One that is meant for elsewhere is checked, which makes no connection."""
        changes = SHORTER | {"-p": str(self._server.port)}
        words = [changes.get(flag, word) for flag, word in zip(["", *arguments], arguments, strict=False)]
        if any(map(ELSEWHERE.fullmatch, words)):
            words.insert(0, "--check" if name == "bench" else "--print-command")
        argv = [*GENERATORS[name], "-p", changes["-p"], *words]
        with (
            tempfile.TemporaryFile("w+") as output,
            subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=output) as done,
        ):
            try:
                # Its input stays open meanwhile, since closing that would end a driven run early.
                done.stdin.write(b"go for 50ms\nnext\n" * ("--driven" in words))
                done.stdin.flush()
                assert done.wait(120) == 0, argv
            finally:
                done.kill()
            output.seek(0)
            done.out = output.read()
        if not {"--check", "--print-command", "--help", "--version"} & {*words}:
            assert self._server.client.info("stats")["total_commands_processed"] > 2, argv
        return done

    def _bisect(self, name, *arguments):
        """In a repository that does not build, so it goes as far as its first build."""
        given = _parse(name, arguments)
        repository, hashes = make_repository(Path(tempfile.mkdtemp(dir=".")).absolute(), [None, None])
        changes = {given["good"]: hashes[0], given["bad"]: hashes[1], given["build"]: "sh build.sh"}
        if given["scenario"] and not Path(given["scenario"]).exists():
            Path(given["scenario"]).write_text(OWN_SCENARIO)
        done = self._respmeter(name, "--repo", repository, *(changes.get(word, word) for word in arguments), status=4)
        assert "a planted fault" in done.err

    def _own_address(self, uri):
        return f"{uri[1]}://127.0.0.1:{self._server.tls_port if uri[2] else self._server.port}"

    def _prepare(self, name, *arguments):
        """A study or a gate is long, so it gets a dry run. For other machines it is only parsed."""
        scenario = Path(_parse(name, arguments)["scenario"] or "")
        if any(map(OTHER_MACHINES.fullmatch, arguments)):
            return
        if scenario.suffix == ".toml" and not scenario.exists():
            scenario.write_text(OWN_SCENARIO)
        words = [re.sub(r"((?:redis|valkey)(s?))://.*", self._own_address, word) for word in arguments]
        if build := _parse(name, arguments)["build"]:
            repository, _ = make_repository(Path(tempfile.mkdtemp(dir=".")).absolute(), [0])
            stand_in = f"install -D /bin/true {_parse(name, arguments)['program']}"
            words = [stand_in if word == build else re.sub(r"^git:.*", "git:main", word) for word in words]
            words = ["--repo", str(repository), *words]
        words = [re.sub(r"^folder=.*", "folder=.", word) for word in words]
        trust = ["--cacert", self._server.certificates.ca] if "--uri" in words else []
        self._respmeter(name, *trust, "--dry-run", *words)
