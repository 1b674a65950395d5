"""`respmeter list` and `respmeter copy`."""

from pathlib import Path

from respmeter.errors import UsageError
from respmeter.results.writer import write_whole
from respmeter.scenario import files


def show() -> None:
    for name in files.shipped():
        scenario = files.load(str(files.shipped()[name])).scenario()
        print(f"{name:<13}{scenario.report.question or scenario.title}")


def copy(name: str, target: Path | None) -> None:
    file = files.load(name)
    own_name = file.path.with_suffix(".toml").name
    target = target / own_name if target and target.is_dir() else target or Path(own_name)
    if target.exists():
        raise UsageError(f"{target} exists; give another name")
    write_whole(target, file.text)
    print(f"Edit {target}, then: respmeter run {target} --dry-run")
