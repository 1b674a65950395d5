"""Runs the named studies, or all that are shipped, and replaces their folders under results/."""

import argparse
import subprocess
import sys
from pathlib import Path

from reference.compact import compact
from respmeter.results.reader import read_study
from respmeter.scenario import files

RESPMETER = Path(sys.executable).with_name("respmeter")
QUICK = "--quick --repeats 3 --precision 5%"
# By folder. The published method is kept but for its counts, which must still last seconds without TLS.
REFERENCES = {name: f"{name} {QUICK}" for name in files.shipped() if name != "gate"} | {
    "tls-matrix-whole-runs": "tls-matrix --workload unpipelined --axis requests=200000 --repeats 3 --precision 5%",
    "one-line": "--setup plain --setup native --precision 2% -- -t get -r 50000 -P 5",
}


def _is_partial(folder: Path) -> bool:
    """A time budget can end a study before its planned repeats."""
    study = read_study(folder)
    return len(study.runs) < len(study.manifest.plan.runs())


def measure(name: str, budget: str) -> None:
    whole, kept = Path("runs/reference", name), Path("results", name)
    flags = ["--time-budget", budget, "--out", str(whole), "--resume", *REFERENCES[name].split()]
    if subprocess.run([RESPMETER, "run", *flags], check=False).returncode or _is_partial(whole):
        sys.exit(f"{name} did not finish; run this again to make its missing runs, or remove {whole}")
    compact(whole, kept)
    subprocess.run([RESPMETER, "report", kept], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="STUDY", help=f"of {', '.join(REFERENCES)}")
    parser.add_argument("--time-budget", default="10m", help="for each study; a second call goes on from the first")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(REFERENCES):
        parser.error(f"there is no study {', '.join(sorted(unknown))}; choose from {', '.join(REFERENCES)}")
    for name in arguments.names or REFERENCES:
        measure(name, arguments.time_budget)


if __name__ == "__main__":
    main()
