"""Servers that are built from a git repository. Nothing here changes that repository or its checkout."""
