"""The server's end of a run: one that the rig starts, or one that is already there."""
