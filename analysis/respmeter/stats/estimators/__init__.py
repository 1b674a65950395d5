"""The mathematics, on plain numbers. It knows nothing of metrics or runs, so a report never calls it."""
