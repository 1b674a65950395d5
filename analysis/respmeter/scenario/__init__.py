"""Turns a scenario file into a validated, expanded plan of runs. It starts nothing."""
