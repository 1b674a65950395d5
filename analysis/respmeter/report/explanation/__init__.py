"""What `--explain` adds to the page of a gate or a study."""
