from pathlib import Path

ROOT = Path(__file__).parents[3]
SAMPLES = ROOT / "analysis/tests/samples"
