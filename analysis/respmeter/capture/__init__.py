"""Records a running server's traffic and settings, as a scenario that replays them. It only reads."""
