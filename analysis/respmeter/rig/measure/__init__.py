"""Makes runs, alone or taking turns, and records what happened in each window."""
