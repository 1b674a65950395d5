"""Finds and reads scenario files."""

import difflib
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import tomli_w
import yaml
from pydantic import BaseModel, ValidationError

from respmeter.errors import UsageError
from respmeter.scenario import passwords
from respmeter.scenario.axes import apply_axes
from respmeter.scenario.suites.translation import Suite, as_scenario
from respmeter.scenario.tables import limits
from respmeter.scenario.tables.schema import Scenario
from respmeter.scenario.tables.section import UnknownKeyError
from respmeter.text import read_text

LARGEST_FILE = 4 << 20
SUITE_SUFFIXES = (".yml", ".yaml")

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class ScenarioFile:
    path: Path
    text: str  # TOML, for a suite too
    table: dict[str, Any]

    def scenario(self, quick: bool = False, axes: Sequence[str] = ()) -> Scenario:
        try:
            table = apply_axes(self.table, quick, axes)
        except UsageError as error:
            raise UsageError(f"{self.path}: {error}") from error
        return validate(table, str(self.path))


def shipped() -> dict[str, Path]:
    package = Path(__file__).resolve().parents[1]
    folder = package / "scenarios" if (package / "scenarios").is_dir() else package.parents[1] / "scenarios"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find(name: str) -> Path:
    known = shipped()
    if os.access(name, os.F_OK) and not Path(name).is_dir():  # exists() raises for a name that is too long
        return Path(name)
    if name.lower().removesuffix(".toml") in known:
        return known[name.lower().removesuffix(".toml")]
    close = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f"did you mean {close[0]}? " if close else ""
    raise UsageError(
        f"there is no scenario or file {name!r}; {hint}give a TOML file, a YAML suite or one of: {', '.join(known)}"
    )


def _explain(problem: Mapping[str, Any]) -> str:
    place = [str(part) for part in problem["loc"] if isinstance(part, str)]
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, UnknownKeyError):
        place.append(cause.key)
    if cause:
        text = str(cause)
    elif problem["type"] == "missing":
        text = "missing; expected at least one, as in [workloads.NAME]" if place == ["workloads"] else "missing"
    elif problem["type"] in ("model_type", "dict_type"):
        text = f"expected a table, as in [{'.'.join(place)}]"  # what was given instead may hold a password
    else:
        given = passwords.hide(set(passwords.within(problem["input"])) - {""}, repr(problem["input"]))
        text = f"{problem['msg'].replace('Input should be', 'expected')}, not {given:.60}"
    return f"{'.'.join(place) or 'the top level'}: {text}"


def _validate(model: type[Model], table: Mapping[str, Any], origin: str) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        raise UsageError("\n".join(f"{origin}: {_explain(problem)}" for problem in error.errors()[:10])) from error


def validate(table: Mapping[str, Any], origin: str) -> Scenario:
    return _validate(Scenario, table, origin)


def _syntax_hint(text: str, otherwise: str) -> str:
    if "\0" in text:
        return "it is not text; unpack it if it is compressed, or save it as UTF-8"
    if text.lstrip().startswith("```"):
        return "remove the ``` lines"
    return "replace the no-break spaces with plain ones" if "\xa0" in text else otherwise


def _load_suite(path: Path, text: str) -> ScenarioFile:
    try:
        limits.check_yaml(yaml.compose(text, yaml.SafeLoader))
        limits.check_table(document := yaml.safe_load(text))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    # PyYAML lets the last four escape where a value does not fit its tag, as in `!!bool x`.
    except (yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else " ".join(str(error).split())
        hint = _syntax_hint(text, "check the quotes, and indent with spaces")
        raise UsageError(f"{path}: not valid YAML: {cause}; {hint}") from error
    if not isinstance(document, dict):
        raise UsageError(f"{path}: expected a benchmark suite, with keys such as dbconfig and clientconfig")
    suite = _validate(Suite, document, str(path))
    try:
        table = as_scenario(suite, path.stem)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    return ScenarioFile(path, tomli_w.dumps(table), table)


def load(name: str) -> ScenarioFile:
    """`name` is a path, or the name of a shipped scenario."""
    path = find(name)
    text = read_text(path, LARGEST_FILE, "scenario")
    if path.suffix.lower() in SUITE_SUFFIXES:
        return _load_suite(path, text)
    try:
        limits.check_toml(text)
        limits.check_table(table := tomllib.loads(text))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        hint = _syntax_hint(text, 'text needs straight quotes, as in key = "30s"')
        raise UsageError(f"{path}: not valid TOML: {error}; {hint}") from error
    return ScenarioFile(path, text, table)
