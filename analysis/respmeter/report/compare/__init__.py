"""The page that sets two stored results side by side."""
