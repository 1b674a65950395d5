"""Reads other tools' result files into a result folder.

Each format is a module with a `TOOL`, `recognises(text)` and `read(text)`. Nothing that a file lacks is filled in.
"""
