"""No failure of ours reads as a regression, and nothing that happens to the terminal loses a result."""

import json
import os
import select
import signal
import threading

import pytest

from respmeter.cli import gate, streams
from respmeter.results.reader import read_result

LOAD = '[workloads.w]\nbench = "-t get -r 100 -c 2 --rps 2000 --duration 0.1"\n'
GATE = ("gate", "study.toml", "--candidate-config", "hz=20", "--time-budget", "0.1s", "--out", "out")
NINES = "9" * 400


@pytest.fixture
def break_output(monkeypatch):
    """Gives both streams a pipe that has no reader, or a full device."""
    opened = []

    def apply(how):
        if how == "pipe":
            reader, number = os.pipe()
            os.close(reader)
        else:
            number = os.open("/dev/full", os.O_WRONLY)
        opened.append(stream := os.fdopen(number, "w"))
        monkeypatch.setattr("sys.stdout", stream)
        monkeypatch.setattr("sys.stderr", stream)

    yield apply
    monkeypatch.undo()
    for stream in opened:
        stream.close()


@pytest.mark.parametrize(("how", "status"), [("pipe", 0), ("full", 1)])
def test_a_study_ends_with_its_report_whatever_becomes_of_its_output(respmeter, in_process, break_output, how, status):
    respmeter.scenario(f"repeats = 2\n{LOAD}")
    break_output(how)
    in_process("run", "study.toml", "--out", "out", status=status)
    assert len(read_result(respmeter.folder / "out").measurements) == 2
    assert (respmeter.folder / "out/report.html").exists()


def test_a_gate_writes_its_other_files_when_one_and_the_terminal_fail(respmeter, in_process, break_output):
    respmeter.scenario(f'{LOAD}beside = ["-t set -r 100 -c 1 --rps 500 --duration 0.1"]')
    break_output("pipe")
    in_process(*GATE, "--json", "/dev/full", "--junit", "j.xml", status=4)
    assert "<testcase" in (respmeter.folder / "j.xml").read_text()
    assert (respmeter.folder / "out/report.html").exists()


def test_closed_descriptors_are_no_failure(respmeter):
    respmeter.wrapper = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"]
    respmeter("copy", "gate", "own.toml")
    assert "Edit own.toml" not in (respmeter.folder / "own.toml").read_text()


def test_a_full_pipe_that_does_not_block_is_waited_for(monkeypatch):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    found = []

    def read_once_full():
        while select.select([], [writer], [], 0)[1]:
            pass
        with os.fdopen(reader) as pipe:
            found.append(pipe.read())

    (thread := threading.Thread(target=read_once_full, daemon=True)).start()
    with os.fdopen(writer, "w") as stream:
        monkeypatch.setattr("sys.stdout", stream)
        with streams.guarded():
            print("x" * 1_000_000)
    thread.join()
    assert len(found[0]) == 1_000_001


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (ZeroDivisionError("oops"), "internal error (ZeroDivisionError: oops)"),
        (BrokenPipeError(32, "Broken pipe"), "internal error"),
        (EOFError(), "internal error"),
        (MemoryError(), "out of memory"),
        (PermissionError(13, "Permission denied", "out"), "out: Permission denied; check the permissions"),
    ],
)
def test_no_failure_of_a_gate_exits_as_a_regression(respmeter, in_process, monkeypatch, error, said):
    def fail(*_):
        raise error

    respmeter.scenario(LOAD)
    monkeypatch.setattr(gate, "run", fail)
    assert said in (err := in_process(*GATE, status=4).err)
    assert "Traceback" not in err
    monkeypatch.setenv("RESPMETER_DEBUG", "1")
    assert "Traceback" in in_process(*GATE, status=4).err


def test_a_hangup_is_an_interruption(respmeter, in_process, monkeypatch):
    respmeter.scenario(LOAD)
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    monkeypatch.setattr(gate, "run", lambda *_: signal.raise_signal(signal.SIGHUP))
    in_process(*GATE, status=130)
    signal.signal(signal.SIGHUP, before)


ALIASES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}, *a{n}]}}\n" for n in range(14))
AXIS = f"[axes]\na = {list(range(1000))}\n"
REFUSED = {
    "program.toml": (f'[servers.r]\nprogram = "~nosuchuser/redis-server"\n{LOAD}', "is not a program"),
    "long-program.toml": (f'[servers.r]\nprogram = "/{NINES}"\n{LOAD}', "is not a program"),
    "folder.toml": (f'[servers.r]\nfolder = "~nosuchuser/x"\n{LOAD}', "is not a folder"),
    "nul.toml": (f'[servers.r]\nfolder = "a\\u0000b"\n{LOAD}', "NUL"),
    "populate.toml": (f'{LOAD}steps = [{{command = "DEBUG POPULATE {NINES}"}}]', "memory"),
    "deep.toml": (f"[workloads.w{'.a' * 900}]", "levels deep"),
    "deeper.toml": (f"a{'.a' * 200_000} = 1", "levels deep"),
    "product.toml": (AXIS + "".join(f'[workloads.w{n}]\nbench = "-d ${{a}}"\n' for n in range(2000)), "2,000,000 runs"),
    "text.toml": (f'[axes]\na = "{"x" * 100_000}"\n[workloads.w]\nbench = "{"${a}" * 100_000}"', "MiB of text"),
    "number.toml": (f"[axes]\na = 0x{'f' * 5000}\n{LOAD}", "digits"),
    "tag.yml": ("name: !!bool x", "not valid YAML"),
    "time.yml": ("name: !!timestamp x", "not valid YAML"),
    "aliases.yml": (ALIASES, "aliases"),
    "circle.yml": ("dbconfig: &a [*a]", "levels deep"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_an_absurd_scenario_is_refused_with_its_cause(respmeter, in_process, name):
    text, cause = REFUSED[name]
    assert cause in in_process("run", respmeter.scenario(text, name), "--dry-run", status=2).err


def test_absurd_names_and_times_get_a_message(respmeter, in_process):
    assert "no scenario or file" in in_process("run", f"{NINES}.toml", status=2).err
    assert "too long" in in_process("report", NINES, status=None).err
    slow = respmeter.scenario('[workloads.w]\nbench = "-t get -n 1000000000000000 --rps 0.001"')
    assert "over a century" in in_process("run", slow, "--dry-run").out


def _without_tls(respmeter, words):
    """A server that counts its starts with TLS, and ends them as a build without it does."""
    script = f'if grep -qs -- ^tls-port "$1"; then echo >> {respmeter.folder}/starts; printf "{words}"; exit 1; fi'
    return respmeter.stand_in("no-tls-server", f'{script}\nexec redis-server "$@"')


def test_a_variant_that_cannot_start_is_tried_once_and_its_cause_said_once(respmeter, in_process):
    program = _without_tls(respmeter, "$$:M Out of luck\\n")
    respmeter.scenario(f'repeats = 3\nsetups = ["plain", "native", "native+mutual"]\n{LOAD}')
    assert in_process("run", "study.toml", "--server", program, "--out", "out", status=1).err.count("Out of luck") == 1
    assert (respmeter.folder / "starts").read_text().count("\n") == 2
    assert (respmeter.folder / "out/report.md").read_text().count("Out of luck") == 1
    runs = read_result(respmeter.folder / "out").runs
    assert [run.setup for run in runs if not run.failure] == ["plain-plain"] * 3


@pytest.mark.parametrize(
    "words",
    [">>> 'tls-port 7'\\nBad directive or wrong number of arguments\\n", "1:M # Failed finding TLS support.\\n"],
)
def test_a_gate_says_that_a_build_has_no_tls(respmeter, in_process, words):
    program = _without_tls(respmeter, words)
    respmeter.scenario(f'setups = ["native"]\n{LOAD}')
    ended = in_process(*GATE, "--baseline", "redis", "--candidate", program, "--json", "v.json", status=4)
    for text in (" ".join(ended.out.split()), json.dumps(json.loads((respmeter.folder / "v.json").read_text()))):
        assert "built without TLS" in text
        assert "--setup plain" in text
        assert "Last log lines" not in text


def test_a_study_gives_the_remedy_for_the_kind_of_error(respmeter, in_process):
    respmeter.scenario(f'repeats = 1\n[workloads.w]\nbench = "-n 5 -c 1 EVALSHA {"0" * 40} 0"')
    said = in_process("run", "study.toml", status=1).err
    assert "--script" in said
    assert "--allow-errors" not in said
