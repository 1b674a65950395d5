import subprocess
import sys

from respmeter.results.writer import new_folder


def test_commands_started_in_the_same_second_get_a_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({new_folder("gate") for _ in range(20)}) == 20


def test_a_default_folder_stays_only_if_something_was_written_to_it(tmp_path):
    def left_by(code):
        opening = "from respmeter.results.writer import new_folder\n"
        subprocess.run([sys.executable, "-c", opening + code], cwd=tmp_path, check=True)
        return sorted(path.name.split("-")[0] for path in tmp_path.rglob("*"))

    assert left_by("new_folder('refused')") == []
    assert left_by("new_folder('refused'); (new_folder('gate') / 'file').touch()") == ["file", "gate", "runs"]
