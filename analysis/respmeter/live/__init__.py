"""Follows the generators' slices while they come, for the terminal, Prometheus and StatsD. Nothing here is stored."""
