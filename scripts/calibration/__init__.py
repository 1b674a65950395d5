"""Calibrates the gate on a real server with a known slowdown."""
