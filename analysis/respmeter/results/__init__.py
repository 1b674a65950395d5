"""Writes and reads the result folder, and gives its content as pandas frames. It does not know how runs are made."""
