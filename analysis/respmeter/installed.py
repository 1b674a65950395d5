"""Finds the generator that was installed with this package."""

import shutil
import sys
import sysconfig
from pathlib import Path

from respmeter.errors import UsageError

GENERATOR = "respmeter-bench"


def generator_path() -> str:
    beside = [str(Path(sys.argv[0]).resolve().parent), sysconfig.get_path("scripts")]
    found = shutil.which(GENERATOR, path=":".join(beside)) or shutil.which(GENERATOR)
    if not found:
        raise UsageError(f"{GENERATOR} is missing; run `make` in the checkout, or install respmeter again")
    return found
