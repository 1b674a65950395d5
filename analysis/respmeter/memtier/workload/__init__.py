"""The flags that say what is sent: commands, keys and values."""
