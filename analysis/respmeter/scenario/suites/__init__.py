"""Reads the YAML suites of redis/redis-benchmarks-specification."""
