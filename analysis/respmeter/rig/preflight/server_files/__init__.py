"""The redis.conf and the snapshot that a user brings for a server."""
