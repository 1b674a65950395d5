"""What the rig knows of each kind of server: how to start one, or reach one that is running, and what to ask it."""
