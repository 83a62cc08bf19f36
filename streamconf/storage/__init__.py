"""State in memory, as bytes and on disk."""
