"""The tables of a scenario file as they are written: their keys, and how large they may be."""
