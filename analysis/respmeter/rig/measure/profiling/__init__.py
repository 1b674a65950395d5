"""Extra runs under perf or Valgrind, which tell where the server's work is."""
