"""Starts and watches one daemon, and makes the certificates that it needs."""
