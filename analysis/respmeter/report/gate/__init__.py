"""The page and the verdict files of a gate."""
