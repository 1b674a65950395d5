"""Benchmarks and performance analysis for Redis-protocol servers."""
