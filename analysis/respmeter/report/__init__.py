"""Plots, HTML, Markdown and exports. Each is a pure function of a result folder: same folder, same bytes."""
