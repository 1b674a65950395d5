"""The manual's links lead somewhere, and its scenarios and commands work."""

import contextlib
import re
import socket
from pathlib import Path

import pytest

import manual
from bench_servers import Certificates, Server
from manual import PAGES
from manual_reader import INPUTS, Reader, check_flags
from respmeter.rig.host import probes, programs
from respmeter.rig.host.local import local_host
from respmeter.rig.preflight import footprint
from respmeter.rig.preflight.resources import gather

EXAMPLES = [text for page in PAGES for text in manual.fenced(page.read_text(), "toml")]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with contextlib.closing(Server(Certificates(tmp_path_factory.mktemp("certificates")))) as server:
        yield server


@pytest.fixture
def reader(server, in_process, monkeypatch):
    own_ports = [server.port, server.tls_port]

    def free_port(*where, find=probes.free_port):
        own_ports.append(find(*where))
        return own_ports[-1]

    def look_up(host, port, *rest, find=socket.getaddrinfo, **named):
        assert (host, port) in [(probes.LOOPBACK, own) for own in own_ports]
        return find(host, port, *rest, **named)

    installed = programs.locate_server("redis")
    monkeypatch.setattr(programs, "locate_server", lambda _wanted: installed)  # nothing is fetched or built
    monkeypatch.setattr(footprint, "check", lambda *_: None)  # a full size need not fit on this machine
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    monkeypatch.setattr(probes, "free_port", free_port)
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    for name, text in INPUTS.items():
        Path(name).write_text(text)
    return Reader(server, in_process)


@every_page
def test_every_command_works(reader, page):
    for name, text in re.findall(r"Save this as `(\S+)`:\s+```\w+\n(.*?)```", page.read_text(), re.DOTALL):
        Path(name).write_text(text)
    for shown in manual.commands(page.read_text()):
        reader.follow(shown)
    for shown in manual.mentions(page.read_text()):
        placeholders = {word for word in shown.words if re.match("[A-Z.<]", word)} - set(INPUTS)
        (reader.follow if set(INPUTS) & set(shown.words) and not placeholders else check_flags)(shown)
    for code in manual.fenced(page.read_text(), "python") if page.name != "python.md" else ():  # test_api.py runs that
        exec(code, {})


@pytest.mark.parametrize(
    "line",
    [
        "respmeter rnu tls-matrix",
        "respmeter run tls-matrix --workload none",
        "respmeter gate --tolerance much",
        "respmeter-bench -p 7000 -t gte",
        "respmeter-bench -h cache.example --no-such-flag",
        "respmeter --no-such-flag",
    ],
)
def test_a_wrong_command_would_be_noticed(reader, line):
    with pytest.raises(AssertionError):
        reader.follow(*manual.commands(f"    {line}"))


def test_commands_are_found_however_a_page_shows_them():
    page = """Try `respmeter export DIR [--out FILE]`, not `respmeter`:

    (echo go; sleep 1) | build/respmeter-bench --command 'A ; B' \\
        --driven   # respmeter list
    pip install respmeter

```sh
$ respmeter export result > runs.csv && respmeter list
```
"""
    assert [(shown.words, shown.output) for shown in manual.commands(page)] == [
        (["bench", "--command", "A ; B", "--driven"], None),
        (["export", "result"], "runs.csv"),
        (["list"], None),
    ]
    assert [shown.words for shown in manual.mentions(page)] == [["export", "DIR", "--out", "FILE"]]
    with pytest.raises(AssertionError, match="cannot tell what runs"):
        manual.commands("    taskset -c 1 respmeter list")


@pytest.mark.parametrize("text", EXAMPLES, ids=lambda text: text.split()[0])
def test_every_scenario_in_the_manual_is_accepted(plan_of, text):
    with local_host() as host:
        assert all(load.tests for load in gather(host, plan_of(text), ".").loads.values())


@every_page
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
