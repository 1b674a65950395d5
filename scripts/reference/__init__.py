"""Measures the reference results under results/."""
