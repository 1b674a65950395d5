"""Benchmarks of respmeter itself, each figure beside its target. `make benchmark` runs them."""
