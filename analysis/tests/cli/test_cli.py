import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer.main
from typer.testing import CliRunner

from paths import ROOT
from respmeter.cli.commands import app
from respmeter.cli.commands.help_layout import OWN_FLAGS

COMMANDS = typer.main.get_command(app).commands
# These two print a help of their own.
OTHERS_FLAGS = {"bench", "memtier"}


def test_both_programs_give_the_version_of_the_project(respmeter):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert respmeter("--version").out == f"respmeter {version}\n"
    assert respmeter("bench", "--version").out == f"respmeter-bench {version}\n"


def examples_in(text):
    lines = re.sub(r"\\\n", "", text.partition("Example")[2]).splitlines()
    return [shlex.split(line.partition(" > ")[0], comments=True) for line in lines if line.startswith("  ")]


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - OTHERS_FLAGS))
def test_the_help_of_a_command_has_examples_that_it_accepts(name):
    examples = [
        words[2:]
        for words in examples_in(CliRunner().invoke(app, [name, "--help"]).output)
        if words[:2] == ["respmeter", name]
    ]
    assert examples
    for arguments in examples:
        COMMANDS[name].make_context(name, arguments)


@pytest.mark.parametrize("name", sorted(OWN_FLAGS))
def test_the_help_of_a_command_has_each_flag_once_and_the_common_ones_first(name):
    text = CliRunner().invoke(app, [name, "--help"]).output
    flags = [one.opts[0] for one in COMMANDS[name].params if one.param_type_name == "option" and not one.hidden]
    shown = re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)
    assert sorted(shown) == sorted([*flags, "--help"])
    assert re.search(r"^(.*):\n  --", text, re.MULTILINE)[1] == "Common options"
    own = " ".join(OWN_FLAGS[name].values()).split()
    assert shown[: len(own)] == own
    assert len(re.findall(r"^  --", text.partition("Other options:")[2], re.MULTILINE)) <= 3, "give them a heading"


def test_every_command_is_listed_under_a_heading():
    text = CliRunner().invoke(app, ["--help"]).output
    assert sorted(re.findall(r"^  (\w+)  ", text, re.MULTILINE)) == sorted(COMMANDS)
    assert "Other commands" not in text


def test_the_help_of_memtier_has_examples_that_it_translates(respmeter):
    from respmeter.memtier import translate

    examples = examples_in(respmeter("memtier", "--help").out)
    assert examples
    for words in examples:
        assert words[:2] == ["respmeter", "memtier"]
        assert translate(words[2:]).arguments


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("do", ["doctor"]),
        ("run tls-matrix --qu", ["--quick"]),
        ("run tls-", ["tls-matrix", "tls-threads", "tls-mine.toml"]),
        ("copy tls-m", ["tls-matrix"]),
        ("gate ./", []),  # bash then offers files itself
    ],
)
def test_bash_completes_commands_flags_and_scenarios(respmeter, completion_script, typed, offered):
    (respmeter.folder / "tls-mine.toml").touch()
    (respmeter.folder / "tls-notes.txt").touch()
    press_tab = """
        COMP_WORDS=(respmeter "$@") COMP_CWORD=$#
        [[ $(complete -p respmeter) =~ -F\\ ([^ ]+) ]] && "${BASH_REMATCH[1]}" respmeter && echo "${COMPREPLY[@]}"
    """
    assert bash(completion_script + press_tab, *typed.split(), cwd=respmeter.folder).split() == offered


@pytest.fixture(scope="module")
def completion_script():
    return bash("respmeter --show-completion; exit")  # the shell must stay, to be recognised


def bash(script, *arguments, cwd=None):
    script = f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH\n{script}"
    return subprocess.check_output(["bash", "-c", script, "bash", *arguments], cwd=cwd, text=True, timeout=60)
