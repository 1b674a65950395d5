"""The generator's records in the layouts of memtier_benchmark's files, for the scripts that read those."""
