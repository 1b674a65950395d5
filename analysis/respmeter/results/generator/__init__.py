"""What respmeter-bench writes: its description of a command line, its records and their histograms."""
