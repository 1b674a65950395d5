"""The page that follows many results over time."""
