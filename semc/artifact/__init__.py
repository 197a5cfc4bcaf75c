"""The versioned file, and the cache of such files."""
