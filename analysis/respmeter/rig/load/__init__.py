"""What a run sends to its server: the generators, the prefill, and a workload's steps."""
