"""A document of plain blocks, and its rendering as HTML, Markdown, terminal text and images."""
