"""Pure functions for bands, intervals, overheads and verdicts. The unit is always a run, never a request."""
