"""Finds the generator and the library that were installed with this package."""

import shutil
import sys
import sysconfig
from pathlib import Path

from respmeter.errors import UsageError

GENERATOR = "respmeter-bench"
FIXED_SEED = "librespmeter-fixed-seed.so"


def generator_path() -> str:
    beside = [str(Path(sys.argv[0]).resolve().parent), sysconfig.get_path("scripts")]
    found = shutil.which(GENERATOR, path=":".join(beside)) or shutil.which(GENERATOR)
    if not found:
        raise UsageError(f"{GENERATOR} is missing; run `make` in the checkout, or install respmeter again")
    return found


def fixed_seed_path() -> str:
    """It is beside the generator in a build folder, and under lib in an installation."""
    folder = Path(generator_path()).resolve().parent
    for path in (folder / FIXED_SEED, folder.parent / "lib" / "respmeter" / FIXED_SEED):
        if path.exists():
            return str(path)
    raise UsageError(f"{FIXED_SEED} is missing; run `make` in the checkout, or install respmeter again")
