"""Runs the named studies, or all that are shipped, and replaces their folders under results/."""

import subprocess
import sys
from pathlib import Path

from reference.compact import compact
from respmeter.scenario import files

RESPMETER = Path(sys.executable).with_name("respmeter")
REPEATS = 6


def main(names: list[str]) -> None:
    for name in names or [name for name in files.shipped() if name != "gate"]:
        whole, kept = Path("runs/reference", name), Path("results", name)
        flags = ["--quick", "--repeats", str(REPEATS), "--out", str(whole), "--resume"]
        if subprocess.run([RESPMETER, "run", name, *flags], check=False).returncode:
            sys.exit(f"{name} did not finish; run this again to make its missing runs, or remove {whole}")
        compact(whole, kept)
        subprocess.run([RESPMETER, "report", kept], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
