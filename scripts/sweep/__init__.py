"""Tries respmeter on a folder of Redis's benchmark suites."""
