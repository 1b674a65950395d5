"""The rig's only way to a machine, this one or another: its processes, files and programs, and what they use."""
