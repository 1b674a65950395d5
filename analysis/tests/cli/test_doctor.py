import os
import shutil
import subprocess
import sys

import pytest

from respmeter import conda
from respmeter.cli import doctor
from respmeter.results.model import Machine
from respmeter.rig import checkup
from respmeter.rig.checkup import Activity, find_doubts

IDLE = Activity(busy_cores=0.02, stolen_share=0)
TUNED = {
    "CPU governor": "performance",
    "transparent huge pages": "madvise",
    "clock source": "tsc",
    "cgroup cpu.max": "max 100000",
    "open files": "524288",
}


def doubts_of(settings=None, cores=8, activity=IDLE, file_system="ext4"):
    machine = Machine(
        cpu="", cores=8, usable_cores=list(range(cores)), memory_bytes=1, system="", kernel="", settings=TUNED
    )
    machine.settings.update(settings or {})
    return [doubt.name for doubt in find_doubts(machine, activity, file_system)]


@pytest.fixture
def ask_doctor(capsys, monkeypatch):
    monkeypatch.setattr(checkup, "WATCH_SECONDS", 0.02)
    monkeypatch.setattr(conda, "install", lambda *_: pytest.fail("the doctor fetched something"))

    def ask():
        status = doctor.run()
        installed, missing = " ".join(capsys.readouterr().out.split()).split("Sources of noise")[0].split(" Missing ")
        return status, installed, missing

    return ask


def test_the_doctor_names_the_versions_that_the_programs_give(ask_doctor):
    status, installed, missing = ask_doctor()
    assert status == 0
    for program in ("redis-server", shutil.which("hitch", path=f"{os.environ['PATH']}:/usr/sbin")):
        assert subprocess.check_output([program, "--version"], text=True).strip() in installed
    assert "apt-get" not in missing


def test_a_missing_program_comes_with_its_remedy_and_is_not_fetched(ask_doctor, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    status, installed, missing = ask_doctor()
    assert status == 0
    assert "stunnel" not in installed
    for package in ("stunnel4", "linux-perf", "valgrind", "git"):
        assert f"sudo apt-get install {package}" in missing
    assert "redis-server, for most scenarios: it is not on PATH, so respmeter fetches it" in missing


def test_a_generator_that_cannot_start_fails_the_doctor(ask_doctor, respmeter, monkeypatch):
    generator = respmeter.stand_in("respmeter-bench", "echo 'libssl.so.3: no such file' >&2; exit 127")
    monkeypatch.setattr(sys, "argv", [str(generator.with_name("respmeter"))])
    status, _, missing = ask_doctor()
    assert status == 1
    assert "respmeter-bench, for every run: it does not start (libssl.so.3: no such file)" in missing


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"cores": 2}, ["few_cores"]),
        ({"settings": {"cgroup cpu.max": "150000 100000"}}, ["cpu_quota"]),
        ({"settings": {"cgroup cpu.max": "800000 100000"}}, []),
        ({"settings": {"CPU governor": "powersave"}}, ["governor"]),
        ({"settings": {"transparent huge pages": "always"}}, ["huge_pages"]),
        ({"settings": {"clock source": "hpet"}}, ["slow_clock"]),
        ({"settings": {"open files": "1024"}}, ["few_files"]),
        ({"settings": {"open files": "-1"}}, []),
        ({"activity": Activity(1, 0)}, ["busy"]),
        ({"activity": Activity(0, 0.1)}, ["stolen_time"]),
        ({"file_system": "tmpfs"}, ["no_disk"]),
    ],
    ids=str,
)
def test_each_source_of_noise_is_named_alone(change, expected):
    assert doubts_of(**change) == expected


def test_a_busy_core_is_seen():
    with subprocess.Popen(["timeout", "10", "sh", "-c", "while :; do :; done"]) as spinner:
        try:
            assert checkup.watch().busy_cores > checkup.BUSY_CORES
        finally:
            spinner.terminate()
