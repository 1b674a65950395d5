"""What the shell offers on Tab, beyond commands and flags."""

import glob
from pathlib import Path


def shipped_scenarios(incomplete: str) -> list[str]:
    from respmeter.scenario import files

    return [name for name in files.shipped() if name.startswith(incomplete)]


def scenarios(incomplete: str) -> list[str]:
    """Bash falls back on file names only if nothing is offered, so those that a shipped name would hide are added."""
    if not (shipped := shipped_scenarios(incomplete)):
        return []
    paths = sorted(Path().glob(f"{glob.escape(incomplete)}*"))
    own = [f"{path}/" if path.is_dir() else str(path) for path in paths if _may_lead_to_scenario(path)]
    return shipped + own


def _may_lead_to_scenario(path: Path) -> bool:
    return not path.name.startswith(".") and (path.is_dir() or path.suffix in (".toml", ".yml", ".yaml"))
