"""Puts a run's daemons together: its server, and the terminators at each end."""
