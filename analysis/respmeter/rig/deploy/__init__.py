"""The daemons of a run: its server, its terminators and their certificates."""
