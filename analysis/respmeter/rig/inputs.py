"""Keeps the files that a study reads with its result, so that it can be repeated once they have moved."""

from pathlib import Path

from respmeter.results.model import Input
from respmeter.results.writer import INPUTS
from respmeter.rig import environment
from respmeter.rig.host.programs import file_digest
from respmeter.rig.preflight.resources import Resources

LARGEST_SCRIPT = 1 << 20


def _may_keep(resources: Resources, role: str, origin: Path, keep_data: bool) -> bool:
    """Only a script is known to hold no user's data."""
    if not origin.is_file():
        return False
    if role != "script":
        return keep_data
    if origin.stat().st_size > LARGEST_SCRIPT and not keep_data:
        return False
    text = origin.read_text(encoding="utf-8", errors="replace")
    return resources.secrets.hide(text) == text


def describe(resources: Resources, keep_data: bool) -> list[Input]:
    found = []
    for number, (path, role) in enumerate(environment.named_files(resources).items(), 1):
        origin = Path(resources.folder, path).resolve()
        kept = f"{INPUTS}/{number}/{origin.name}" if _may_keep(resources, role, origin, keep_data) else None
        found.append(Input(role=role, path=path, origin=str(origin), digest=file_digest(str(origin)), kept=kept))
    return found
