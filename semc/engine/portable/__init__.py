"""The queries as plain array operations, for any device and for graphs that leave Python."""
